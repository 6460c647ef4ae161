// Camellia-256-GCM. It has one variant, and takes any number for it.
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
  logic [1:0] key_number;
  logic key_expanded;
  qt_camellia_pkg::half_t keys[qt_camellia_pkg::StageKeys];
  qt_gcm_pkg::counters_t counters[2];
  qt_gcm_pkg::blocks_t keystream[2];

  qt_gcm #(
    .Identity    (Identity),
    .CipherCycles(qt_camellia_pkg::PipelineCycles)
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

  qt_camellia_key_expand u_key_expand (
    .clk_i,
    .reset_i(req_i.reset),
    .start_i(req_i.key.valid),
    .key_i  (req_i.key.key),
    .done_o (key_expanded),
    .keys_o (keys)
  );

  for (genvar d = 0; d < 2; d++) begin : gen_direction
    qt_camellia_pipeline u_pipeline (
      .clk_i,
      .reset_i       (req_i.reset),
      .write_i       (key_expanded && key_direction == direction_e'(d)),
      .write_number_i(key_number),
      .write_keys_i  (keys),
      .counters_i    (counters[d]),
      .keystream_o   (keystream[d])
    );
  end

endmodule
