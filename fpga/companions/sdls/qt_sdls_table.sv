// The security associations. The logic has them while it works on a frame, and software otherwise.
// Triplicated, the rows are scrubbed in the cycles that neither needs.
module qt_sdls_table
  import qt_sdls_frame_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,

    input  logic        access_i,  // for one cycle; the rest stays until done_o
    input  logic        access_writes_i,
    input  row_t        access_row_i,
    input  logic [31:0] access_data_i,
    output logic        done_o,

    output logic        ready_o,  // it has been cleared since the reset
    input  logic        busy_i,
    input  logic        write_i,
    input  row_t        row_i,
    input  logic [31:0] data_i,

    output logic [31:0] data_o
);

  localparam int Copies = Triplicated ? 3 : 1;

  typedef struct packed {
    logic ready;
    logic asked;
    row_t next;   // to clear or scrub
  } state_t;

  state_t d, q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  wire tends = !q.ready || Triplicated && !busy_i && !q.asked;
  wire row_t row = busy_i ? row_i : tends ? q.next : access_row_i;
  wire write = busy_i ? write_i : tends || q.asked && access_writes_i;

  assign done_o = q.asked && q.ready && !busy_i;
  assign ready_o = q.ready;
  assign d = rst_i ? '0 : '{q.ready || &q.next, access_i || q.asked && !done_o, q.next + 8'(tends)};

  qt_sdls_store #(.Depth(2 ** $bits(row_t)), .Copies(Copies)) u_store (
      .clk_i,
      .write_i    ({Copies{write}}),
      .write_row_i(row),
      .data_i     (!q.ready ? '0 : busy_i ? data_i : tends ? data_o : access_data_i),
      .read_row_i (row),
      .data_o
  );

endmodule
