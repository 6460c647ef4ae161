// Stand-ins for the device's primitives, with only the pins and attributes that the board uses.

module IBUFDS (input logic I, IB, output logic O);
  assign O = I;
endmodule

module BUFG (input logic I, output logic O);
  assign O = I;
endmodule

module IBUFDS_GTE3 (input logic I, IB, CEB, output logic O, ODIV2);
  assign {O, ODIV2} = {2{I && !CEB}};
endmodule

// It passes the reference on, and has locked once that has had an edge since the last reset.
module GTHE3_COMMON #(
    parameter logic [15:0] BIAS_CFG3 = 0, POR_CFG = 0, QPLL0_INIT_CFG0 = 0, QPLL0_LOCK_CFG = 0,
    parameter logic [15:0] QPLL0_CFG0 = 0, QPLL0_CFG1 = 0, QPLL0_CFG2 = 0, QPLL0_CFG3 = 0,
    parameter logic [15:0] QPLL0_CFG4 = 0,
    parameter logic [9:0] QPLL0_CP = 0, QPLL0_LPF = 0,
    parameter logic [7:0] QPLL0_INIT_CFG1 = 0,
    parameter int QPLL0_FBDIV = 0, QPLL0_REFCLK_DIV = 0
) (
    input  logic       BGBYPASSB, BGMONITORENB, BGPDB, BGRCALOVRDENB, RCALENB, GTREFCLK00,
    input  logic [4:0] BGRCALOVRD,
    input  logic [2:0] QPLL0REFCLKSEL,
    input  logic       QPLL0PD, QPLL0LOCKEN, QPLL0RESET, QPLL1PD, QPLL1RESET,
    output logic       QPLL0LOCK, QPLL0OUTCLK, QPLL0OUTREFCLK
);
  assign {QPLL0OUTCLK, QPLL0OUTREFCLK} = {2{GTREFCLK00}};
  always @(posedge GTREFCLK00) QPLL0LOCK <= QPLL0LOCKEN && !QPLL0PD && !QPLL0RESET;
endmodule

// The bench watches these pins, and plays the configuration engine.
module ICAPE3 (
    input  logic        CLK, CSIB, RDWRB,
    input  logic [31:0] I,
    output logic [31:0] O,
    output logic        AVAIL, PRDONE, PRERROR
);
endmodule
