// AES-128-GCM, AES-192-GCM and AES-256-GCM, as variants 0, 1 and 2.
module qt_cipher
  import qt_slot_pkg::*;
#(
  parameter logic [31:0] Identity = 32'd1
) (
  input  logic      clk_i,
  input  slot_req_t req_i,
  output slot_rsp_t rsp_o
);

  direction_e key_direction;
  logic [1:0] key_number, skipped_pairs;
  logic key_expanded;
  logic [qt_aes_pkg::Rounds:0] write;
  qt_gcm_pkg::block_t round_key;
  qt_gcm_pkg::counters_t counters[2];
  qt_gcm_pkg::blocks_t keystream[2];

  qt_gcm #(
    .Identity    (Identity),
    .CipherCycles(qt_aes_pkg::PipelineCycles)
  ) u_gcm (
    .clk_i,
    .req_i,
    .rsp_o,
    .key_direction_o(key_direction),
    .key_number_o   (key_number),
    .key_expanded_i (key_expanded),
    .counters_o     (counters),
    .keystream_i    (keystream)
  );

  qt_aes_key_expand u_key_expand (
    .clk_i,
    .reset_i        (req_i.reset),
    .start_i        (req_i.key.valid),
    .variant_i      (req_i.key.variant),
    .key_i          (req_i.key.key),
    .write_o        (write),
    .round_key_o    (round_key),
    .skipped_pairs_o(skipped_pairs),
    .done_o         (key_expanded)
  );

  for (genvar d = 0; d < 2; d++) begin : gen_direction
    qt_aes_pipeline u_pipeline (
      .clk_i,
      .reset_i              (req_i.reset),
      .write_i              (key_direction == direction_e'(d) ? write : '0),
      .write_number_i       (key_number),
      .write_key_i          (round_key),
      .write_skipped_pairs_i(skipped_pairs),
      .counters_i           (counters[d]),
      .keystream_o          (keystream[d])
    );
  end

endmodule
