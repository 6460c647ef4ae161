// Runs a module's compiled image, as the simulated board does, so that any module fits either slot
// and none is compiled twice. While it is decoupled, every output is noise.
module qt_partition
  import qt_slot_pkg::*;
(
    input  logic      clk_i,
    input  slot_req_t req_i,
    output slot_rsp_t rsp_o
);

  import "DPI-C" function void qt_partition_clock(
    input  longint                     clock_function,
    input  longint                     model,
    input  bit [$bits(slot_req_t)-1:0] request,
    output bit [$bits(slot_rsp_t)-1:0] response
  );

  longint clock_function  /*verilator public_flat_rw*/ = 0;
  longint model  /*verilator public_flat_rw*/ = 0;
  logic       deaf_to_keys  /*verilator public_flat_rw*/;
  logic       garbles_keys  /*verilator public_flat_rw*/;
  logic [1:0] stalled  /*verilator public_flat_rw*/;  // by direction: takes no beat
  logic [1:0] mute  /*verilator public_flat_rw*/;  // by direction: returns no beat

  logic         key_valid  /*verilator public_flat_rd*/;
  logic         key_direction  /*verilator public_flat_rd*/;
  logic [1:0]   key_number  /*verilator public_flat_rd*/;
  logic [3:0]   key_variant  /*verilator public_flat_rd*/;
  logic [255:0] key  /*verilator public_flat_rd*/;

  assign key_valid = req_i.key.valid;
  assign key_direction = req_i.key.direction;
  assign key_number = req_i.key.number;
  assign key_variant = req_i.key.variant;
  assign key = req_i.key.key;

  // Payload beats of zeros since the last key, by direction.
  int unsigned zero_beats[2]  /*verilator public_flat_rd*/;

  always_ff @(posedge clk_i) begin
    for (int way = 0; way < 2; way++) begin
      if (req_i.key.valid) zero_beats[way] <= 0;
      else if (req_i.stream[way].beat.valid && rsp_o.stream[way].ready && !req_i.reset
          && req_i.stream[way].beat.kind == Payload && req_i.stream[way].beat.data == '0) begin
        zero_beats[way] <= zero_beats[way] + 1;
      end
    end
  end

  slot_rsp_t response_q, noise_q;
  logic deaf_q;
  logic [1:0] stalled_q;

  always_ff @(posedge clk_i) begin : step
    slot_req_t request;
    slot_rsp_t response;
    request = req_i;
    request.key.key[0] ^= garbles_keys;
    if (deaf_q) request.key.valid = 1'b0;
    for (int way = 0; way < 2; way++) if (stalled_q[way]) request.stream[way].beat.valid = 1'b0;
    response = '0;
    if (model != 0) qt_partition_clock(clock_function, model, request, response);
    if (deaf_to_keys) response.key_ready = 1'b0;
    for (int way = 0; way < 2; way++) begin
      if (stalled[way]) response.stream[way].ready = 1'b0;
      if (mute[way]) response.stream[way].beat.valid = 1'b0;
    end
    {response_q, deaf_q, stalled_q} <= {response, deaf_to_keys, stalled};
    if (req_i.reset) noise_q <= {noise_q[$bits(slot_rsp_t)-33:0], $urandom};
  end

  assign rsp_o = req_i.reset ? noise_q : response_q;

endmodule
