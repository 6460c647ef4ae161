// Memory for two frames. Four banks of bytes let a word begin at any address, which wraps within
// its half.
module qt_sdls_buffer
  import qt_sdls_frame_pkg::*;
(
    input logic clk_i,

    input logic [3:0]      write_i,  // by byte of data_i
    input logic            write_half_i,
    input address_t        write_at_i,
    input logic [3:0][7:0] data_i,

    input  logic            read_half_i,
    input  address_t        read_at_i,
    output logic [3:0][7:0] data_o      // the cycle after; not of bytes written in the same one
);

  logic [1:0] turn_q;
  logic [7:0] banks[4];

  always_ff @(posedge clk_i) turn_q <= read_at_i[1:0];

  for (genvar bank = 0; bank < 4; bank++) begin : gen_bank
    wire [1:0] lane = 2'(bank) - write_at_i[1:0];

    qt_ram #(.Depth(2 * MaxFrameBytes / 4)) u_ram (
        .write_clk_i(clk_i),
        .write_i    (write_i[lane]),
        .write_row_i({write_half_i, 9'((write_at_i + address_t'(3 - bank)) >> 2)}),
        .data_i     (data_i[lane]),
        .erase_i    (1'b0),
        .read_clk_i (clk_i),
        .read_i     (1'b1),
        .read_row_i ({read_half_i, 9'((read_at_i + address_t'(3 - bank)) >> 2)}),
        .clear_i    (1'b0),
        .data_o     (banks[bank])
    );

    assign data_o[bank] = banks[2'(bank)+turn_q];
  end

endmodule
