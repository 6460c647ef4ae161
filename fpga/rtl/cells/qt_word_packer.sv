// Joins runs of 32-bit words into full beats. Each cycle it takes `count` words from lane `start`.
//
// A packet's final beat leaves one cycle late, in the cycle that the next packet's first run leaves
// free. So a first run must be shorter than a beat, and in return there is no back-pressure. The
// final beat may hold no word. A packet that gets no `last` just stops. Unused lanes are arbitrary.
module qt_word_packer #(
    parameter type meta_t = logic
) (
    input logic clk_i,
    input logic rst_i,

    input logic              valid_i,
    input logic              first_i,
    input logic              last_i,
    input logic [3:0]        start_i,
    input logic [4:0]        count_i,
    input logic [15:0][31:0] data_i,
    input meta_t             meta_i,

    output logic              valid_o,
    output logic              first_o,
    output logic              last_o,
    output logic [4:0]        count_o,
    output logic [15:0][31:0] data_o,
    output meta_t             meta_o    // of the run that completed the beat
);

  localparam int unsigned Lanes = 16;

  typedef struct packed {
    logic             first;
    logic             last;
    logic             completes;  // fills a beat that is not the final one
    logic [Lanes-1:0] held;       // lanes that earlier runs filled
    logic [4:0]       remainder;  // words held afterwards
    meta_t            meta;
  } plan_t;

  // Stage 1: where the run lands.
  logic planned_q;
  plan_t plan_q;
  logic [3:0] rotation_q;
  logic [Lanes-1:0][31:0] run_q;

  always_ff @(posedge clk_i) begin
    planned_q <= valid_i && !rst_i;
    if (valid_i) begin : plan
      logic [3:0] fill;
      logic [4:0] total;
      logic completes;
      fill = first_i ? '0 : plan_q.remainder[3:0];
      total = 5'(fill) + count_i;
      completes = total[4] && !(last_i && total[3:0] == '0);
      plan_q <= '{
          first: first_i,
          last: last_i,
          completes: completes,
          held: ~({Lanes{1'b1}} << fill),
          remainder: {total[4] && !completes, total[3:0]},
          meta: meta_i
      };
      rotation_q <= start_i - fill;
      run_q <= data_i;
    end
    if (rst_i) run_q <= '0;
  end

  // Stage 2: rotate it there, as two levels of four-way multiplexers.
  logic rotated_q;
  plan_t step_q;
  logic [Lanes-1:0][31:0] coarse, placed_q;

  always_comb begin
    coarse = 'x;
    if (planned_q) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        coarse[lane] = run_q[{2'(lane / 4) + rotation_q[3:2], 2'(lane)}];
      end
    end
  end

  always_ff @(posedge clk_i) begin
    rotated_q <= planned_q && !rst_i;
    if (planned_q) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        unique case (rotation_q[1:0])
          2'd0: placed_q[lane] <= coarse[lane];
          2'd1: placed_q[lane] <= coarse[(lane+1)%Lanes];
          2'd2: placed_q[lane] <= coarse[(lane+2)%Lanes];
          2'd3: placed_q[lane] <= coarse[(lane+3)%Lanes];
        endcase
      end
      step_q <= plan_q;
    end
    if (rst_i) placed_q <= '0;
  end

  // Stage 3: merge it with the words held.
  logic [Lanes-1:0][31:0] held_q;
  logic flush_q, fresh_q;
  logic [4:0] final_count_q;
  meta_t final_meta_q;
  logic emit;

  assign emit = flush_q || (rotated_q && step_q.completes);

  always_ff @(posedge clk_i) begin
    valid_o <= emit && !rst_i;
    flush_q <= rotated_q && step_q.last && !rst_i;
    if (emit) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        data_o[lane] <= flush_q || step_q.held[lane] ? held_q[lane] : placed_q[lane];
      end
      first_o <= fresh_q;
      last_o  <= flush_q;
      count_o <= flush_q ? final_count_q : 5'(Lanes);
      meta_o  <= flush_q ? final_meta_q : step_q.meta;
      fresh_q <= 1'b0;
    end
    if (rotated_q) begin
      for (int lane = 0; lane < Lanes; lane++) begin
        if (step_q.completes || !step_q.held[lane]) held_q[lane] <= placed_q[lane];
      end
      final_count_q <= step_q.remainder;
      final_meta_q  <= step_q.meta;
      if (step_q.first) fresh_q <= 1'b1;
    end
    if (rst_i) begin
      held_q <= '0;
      data_o <= '0;
    end
  end

endmodule
