// Lets `bench.snapshot` read every register and RAM of the design, named or not.
module qt_bench_state;

  import "DPI-C" context function void qt_bench_locate(output longint at, output longint size);

  longint address  /*verilator public_flat_rd*/;
  longint bytes  /*verilator public_flat_rd*/;

  initial qt_bench_locate(address, bytes);

endmodule
