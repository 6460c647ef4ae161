// A stream under the names that cocotbext-axi looks for. A beat is one lane, whatever it holds.
interface qt_stream #(
    parameter int unsigned Width = 8
);
  logic             tvalid  /*verilator public_flat_rw*/;
  logic             tready  /*verilator public_flat_rw*/;
  logic             tlast  /*verilator public_flat_rw*/;
  logic [Width-1:0] tdata  /*verilator public_flat_rw*/;
endinterface
