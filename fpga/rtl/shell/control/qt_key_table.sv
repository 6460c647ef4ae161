// The life of each key: staged, loaded into a slot, live, drained of cells, and overwritten.
//
// The shell keeps no key. One passes through the staging register on its way to a module.
module qt_key_table
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  word_write_t  key_word_i,
    input  key_command_t command_i,   // send is not handled here
    output logic         busy_o,
    output logic         allowed_o,   // the cycle after command_i

    // By direction.
    input key_use_t [1:0]              claim_i,
    input key_use_t [1:0]              release_i,
    input logic     [1:0][Numbers-1:0] retire_i,

    output logic [1:0][Numbers-1:0][1:0] states_o,
    output logic [1:0][Numbers-1:0]      live_o,
    output logic [1:0][Numbers-1:0]      slots_o,

    input  slot_state_e      slot_state_i[Slots],
    input  logic [Slots-1:0] key_ready_i,
    output key_req_t         key_o,
    output logic             key_slot_o,
    output logic [Slots-1:0] holds_keys_o,
    output logic [Slots-1:0] timed_out_o
);

  localparam int unsigned Keys = 2 * Numbers;
  localparam int unsigned KeyWords = 8;
  // From key_o to the module's key_ready and back.
  localparam int unsigned RoundTripCycles = 4;

  typedef logic [2:0] index_t;  // direction, then number

  typedef enum logic [1:0] {
    Idle,
    Offer,
    Expand
  } phase_e;

  key_state_e state_q[Keys];
  logic [Keys-1:0] slot_q, drained_q;
  logic [6:0] cells_q[Keys];  // inside the cipher, or on their way to it

  logic [255:0] staged_q;
  logic [3:0] staged_words_q;
  /* verilator lint_off UNUSEDSIGNAL */
  key_command_t command_q, pending_q;
  /* verilator lint_on UNUSEDSIGNAL */

  phase_e phase_q;
  logic wiping_q, for_test_q, finished_q, timed_out_q, unstage_q;
  index_t job_q, commanded;
  logic [$clog2(KeyCycles):0] waited_q;

  assign commanded = {command_q.direction, command_q.number};
  assign busy_o = pending_q.valid;
  assign slots_o = slot_q;

  // A command is judged in one cycle and carried out in the next.
  always_ff @(posedge clk_i) begin
    command_q <= command_i;
    if (command_i.valid) begin : judge
      logic has_key;
      has_key = 32'(staged_words_q) == KeyWords && !pending_q.valid;
      case (command_i.action)
        KeyActionInstall:
        allowed_o <= has_key && state_q[{command_i.direction, command_i.number}] == KeyStateFree
            && slot_state_i[command_i.slot] == SlotStateReady;
        KeyActionTest: allowed_o <= has_key && slot_state_i[command_i.slot] == SlotStateTesting;
        default: allowed_o <= 1'b1;
      endcase
    end
    if (rst_i) command_q.valid <= 1'b0;
  end

  for (genvar key = 0; key < Keys; key++) begin : gen_status
    assign states_o[key/Numbers][key%Numbers] = state_q[key];
    assign live_o[key/Numbers][key%Numbers] = state_q[key] == KeyStateLive;
  end

  logic stages;
  assign stages = command_q.valid && command_q.action inside {KeyActionInstall, KeyActionTest};

  // The loader: one key at a time goes to a module, a staged one or the zeros that erase.
  always_ff @(posedge clk_i) begin
    logic expired;
    expired = 32'(waited_q) > KeyCycles + 2 * RoundTripCycles;
    timed_out_q <= phase_q != Idle && !finished_q && expired;
    finished_q <= phase_q != Idle && !finished_q && (expired
        || (phase_q == Expand && 32'(waited_q) >= RoundTripCycles && key_ready_i[key_slot_o]));
    if (key_word_i.valid && !pending_q.valid) begin
      staged_q <= {key_word_i.word, staged_q[255:32]};
      if (32'(staged_words_q) != KeyWords) staged_words_q <= staged_words_q + 1'b1;
    end
    if (stages && allowed_o) pending_q <= command_q;
    if (key_o.valid) key_o <= '0;
    if (phase_q != Idle) waited_q <= waited_q + 1'b1;
    timed_out_o <= Slots'(timed_out_q) << key_slot_o;

    if (finished_q) begin
      phase_q <= Idle;
      if (!wiping_q) pending_q.valid <= 1'b0;
    end else if (phase_q == Idle) begin
      waited_q <= '0;
      wiping_q <= !pending_q.valid;
      for_test_q <= pending_q.valid && pending_q.action == KeyActionTest;
      if (pending_q.valid) begin
        job_q <= {pending_q.direction, pending_q.action == KeyActionTest ? '0 : pending_q.number};
        key_slot_o <= pending_q.slot;
      end else begin
        for (int key = 0; key < Keys; key++) begin
          if (drained_q[key]) {job_q, key_slot_o} <= {index_t'(key), slot_q[key]};
        end
      end
      if (pending_q.valid || |drained_q) phase_q <= Offer;
    end else if (phase_q == Offer && key_ready_i[key_slot_o] && !expired) begin
      key_o <= '{
          valid: 1'b1,
          direction: direction_e'(job_q[2]),
          number: job_q[1:0],
          variant: wiping_q ? '0 : pending_q.variant,
          key: wiping_q ? '0 : staged_q
      };
      waited_q <= '0;
      phase_q <= Expand;
    end

    // A staged key serves one command, even one that is refused.
    unstage_q <= rst_i || (finished_q && !wiping_q) || (stages && !allowed_o && !pending_q.valid);
    if (stages || unstage_q) staged_words_q <= '0;
    if (unstage_q) staged_q <= '0;
    if (rst_i) begin
      phase_q <= Idle;
      {pending_q.valid, key_o, key_slot_o, finished_q, timed_out_q} <= '0;
    end
  end

  key_use_t [1:0] claim_q, release_q;
  logic [Keys-1:0] quiet_q;  // for a cycle; the sender may open one more cell in that time
  logic [Keys-1:0] doomed_q;  // retired while it was loading

  always_ff @(posedge clk_i) begin
    logic [Slots-1:0] holds_keys;
    claim_q <= claim_i;
    release_q <= release_i;
    holds_keys = Slots'(phase_q != Idle) << key_slot_o | Slots'(pending_q.valid) << pending_q.slot;
    for (int key = 0; key < Keys; key++) begin : each_key
      logic claimed, released, commands, retires, loaded;
      claimed = claim_q[key/Numbers] == {1'b1, number_t'(key)};
      released = release_q[key/Numbers] == {1'b1, number_t'(key)};
      if (claimed != released) cells_q[key] <= cells_q[key] + (claimed ? 7'd1 : -7'd1);
      {quiet_q[key], drained_q[key]} <= '0;
      commands = command_q.valid && commanded == index_t'(key);
      if (state_q[key] == KeyStateFree) begin
        doomed_q[key] <= 1'b0;
        if (commands && command_q.action == KeyActionInstall && allowed_o) begin
          state_q[key] <= KeyStateLoading;
          slot_q[key]  <= command_q.slot;
        end
      end else begin
        holds_keys[slot_q[key]] = 1'b1;
        retires = retire_i[key/Numbers][key%Numbers] || doomed_q[key]
            || (commands && command_q.action == KeyActionErase)
            || slot_state_i[slot_q[key]] != SlotStateReady;
        loaded = finished_q && job_q == index_t'(key) && !for_test_q;
        case (state_q[key])
          KeyStateLoading: begin
            doomed_q[key] <= retires;
            if (loaded) state_q[key] <= retires || timed_out_q ? KeyStateDraining : KeyStateLive;
          end
          KeyStateLive: if (retires) state_q[key] <= KeyStateDraining;
          default:
          if (loaded && wiping_q) state_q[key] <= KeyStateFree;
          else if (cells_q[key] == '0 && !claimed) begin
            {quiet_q[key], drained_q[key]} <= {1'b1, quiet_q[key]};
          end
        endcase
      end
      if (rst_i) begin
        state_q[key] <= KeyStateFree;
        {cells_q[key], slot_q[key], drained_q[key]} <= '0;
      end
    end
    holds_keys_o <= holds_keys;
    if (rst_i) {claim_q, release_q} <= '0;
  end

endmodule
