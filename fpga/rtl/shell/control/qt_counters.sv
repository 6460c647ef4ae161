// All counters. A read copies one whole, so that its two halves agree.
module qt_counters
  import qt_codes_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic   clk_i,
    input logic   rst_i,
    input count_t counts_i[Counts],

    input  logic        read_i,
    input  count_e      counter_i,  // held until read_o, as is port_i
    input  port_t       port_i,
    output logic        read_o,
    output logic [63:0] value_o
);

  logic [63:0] values[Counts];
  logic read_q;

  for (genvar counter = 0; counter < Counts; counter++) begin : gen_bank
    qt_counter_bank #(.Counters(counter < 32'(CountSentCells) ? Ports : 1)) u_bank (
        .clk_i,
        .rst_i,
        .add_i       (counts_i[counter].valid),
        .index_i     (counts_i[counter].port),
        .amount_i    (counts_i[counter].amount),
        .read_i,
        .read_index_i(port_i),
        .value_o     (values[counter])
    );
  end

  always_ff @(posedge clk_i) begin
    read_q <= read_i && !rst_i;
    read_o <= read_q && !rst_i;
    if (read_q) value_o <= 32'(counter_i) < Counts ? values[counter_i] : '0;
  end

endmodule
