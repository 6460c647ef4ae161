// The life of each key: staged, loaded into a slot, live, drained of cells, and overwritten.
//
// The keys themselves are in qt_key_store, which this commands.
(* keep_hierarchy = "yes" *)
module qt_key_table
  import qt_codes_pkg::*;
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,
    input logic scrub_i,  // mend every live key, and load it again

    input  logic         key_word_i,
    input  key_command_t command_i,   // install, test and erase are handled here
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
    output store_command_t   store_o,
    output key_delivery_t    delivery_o,
    output logic [Slots-1:0] holds_keys_o,
    output logic [Slots-1:0] timed_out_o
);

  // From delivery_o to the module's key_ready and back.
  localparam int unsigned RoundTripCycles = 4;

  typedef enum logic [1:0] {
    Install,
    Test,
    Wipe,
    Refresh
  } job_e;

  typedef enum logic [1:0] {
    Idle,
    Fetch,
    Offer,
    Expand
  } phase_e;

  key_state_e state_q[Keys];
  logic [Keys-1:0] slot_q, drained_q, stale_q;
  logic [3:0] variant_q[Keys];
  logic [6:0] cells_q[Keys];  // inside the cipher, or on their way to it

  logic [3:0] staged_words_q;
  /* verilator lint_off UNUSEDSIGNAL */
  key_command_t command_q, pending_q;
  /* verilator lint_on UNUSEDSIGNAL */

  phase_e phase_q;
  job_e job_q;
  logic expired_q, finished_q, timed_out_q, unstage_q, fetches_q, delivers_q, job_slot_q;
  logic [3:0] job_variant_q;
  key_index_t index_q, commanded;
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
    if (rst_i) {command_q.valid, allowed_o} <= '0;
  end

  for (genvar key = 0; key < Keys; key++) begin : gen_status
    assign states_o[key/Numbers][key%Numbers] = state_q[key];
    assign live_o[key/Numbers][key%Numbers] = state_q[key] == KeyStateLive;
  end

  logic stages;
  assign stages = command_q.valid && command_q.action inside {KeyActionInstall, KeyActionTest};

  logic from_staging;
  assign from_staging = job_q inside {Install, Test};

  assign store_o = '{
          may_stage: !pending_q.valid,
          unstage: unstage_q,
          forget: phase_q inside {Idle, Expand},
          fetch: '{
              valid: fetches_q,
              source: from_staging ? FromStaging : job_q == Refresh ? FromTable : FromZeros,
              keeps: job_q != Test,
              index: index_q
          }
      };
  assign delivery_o = '{valid: delivers_q, slot: job_slot_q, index: index_q, variant: job_variant_q};

  // The loader: one key at a time goes to a module. It is a staged one, the zeros that erase, or
  // the one that the module has already.
  always_ff @(posedge clk_i) begin
    expired_q <= phase_q inside {Offer, Expand} && 32'(waited_q) >= KeyCycles + 2 * RoundTripCycles;
    timed_out_q <= phase_q != Idle && !finished_q && expired_q;
    finished_q <= phase_q != Idle && !finished_q && (expired_q
        || (phase_q == Expand && 32'(waited_q) >= RoundTripCycles && key_ready_i[job_slot_q]));
    if (key_word_i && !pending_q.valid && 32'(staged_words_q) != KeyWords) begin
      staged_words_q <= staged_words_q + 1'b1;
    end
    if (stages && allowed_o) pending_q <= command_q;
    {fetches_q, delivers_q} <= '0;
    if (phase_q != Idle) waited_q <= waited_q + 1'b1;
    timed_out_o <= Slots'(timed_out_q) << job_slot_q;

    if (finished_q) begin
      phase_q <= Idle;
      if (from_staging) pending_q.valid <= 1'b0;
    end else if (phase_q == Idle) begin
      waited_q <= '0;
      if (pending_q.valid) begin
        job_q <= pending_q.action == KeyActionTest ? Test : Install;
        index_q <= {pending_q.direction, pending_q.action == KeyActionTest ? '0 : pending_q.number};
      end else begin
        job_q <= |drained_q ? Wipe : Refresh;
        for (int key = 0; key < Keys; key++) if (stale_q[key]) index_q <= key_index_t'(key);
        for (int key = 0; key < Keys; key++) if (drained_q[key]) index_q <= key_index_t'(key);
      end
      if (pending_q.valid || |drained_q || |stale_q) {phase_q, fetches_q} <= {Fetch, 1'b1};
    end else if (phase_q == Fetch) begin
      if (fetches_q) begin
        job_slot_q <= from_staging ? pending_q.slot : slot_q[index_q];
        job_variant_q <= from_staging ? pending_q.variant : job_q == Wipe ? '0 : variant_q[index_q];
      end
      if (waited_q[$clog2(FetchCycles)]) {phase_q, waited_q} <= {Offer, $bits(waited_q)'(0)};
    end else if (phase_q == Offer && key_ready_i[job_slot_q] && !expired_q) begin
      {phase_q, delivers_q, waited_q} <= {Expand, 1'b1, $bits(waited_q)'(0)};
      expired_q <= 1'b0;
    end

    // A staged key serves one command, even one that is refused.
    unstage_q <= rst_i || (finished_q && from_staging) || (stages && !allowed_o && !pending_q.valid);
    if (stages || unstage_q) staged_words_q <= '0;
    if (rst_i) begin
      {phase_q, job_q} <= {Idle, Wipe};
      {pending_q, index_q, job_slot_q, job_variant_q} <= '0;
      {fetches_q, delivers_q, finished_q, timed_out_q} <= '0;
    end
  end

  key_use_t [1:0] claim_q, release_q;
  logic [Keys-1:0] quiet_q;  // for a cycle; the sender may open one more cell in that time
  logic [Keys-1:0] doomed_q;  // retired while it was loading
  logic [Keys-1:0] erases_q;
  logic [Slots-1:0] slot_ready_q;
  logic [Keys-1:0] installing_q, wiping_q;  // the loader's job, decoded long before it finishes

  always_ff @(posedge clk_i) begin
    logic [Slots-1:0] holds_keys;
    claim_q <= claim_i;
    release_q <= release_i;
    erases_q <= Keys'(command_i.valid && command_i.action == KeyActionErase)
        << {command_i.direction, command_i.number};
    foreach (slot_ready_q[slot]) slot_ready_q[slot] <= slot_state_i[slot] == SlotStateReady;
    holds_keys = Slots'(phase_q != Idle) << job_slot_q | Slots'(pending_q.valid) << pending_q.slot;
    for (int key = 0; key < Keys; key++) begin : each_key
      logic claimed, released, commands, served, retires;
      claimed = claim_q[key/Numbers] == {1'b1, number_t'(key)};
      released = release_q[key/Numbers] == {1'b1, number_t'(key)};
      if (claimed != released) cells_q[key] <= cells_q[key] + (claimed ? 7'd1 : -7'd1);
      {quiet_q[key], drained_q[key]} <= '0;
      commands = command_q.valid && commanded == key_index_t'(key);
      served = index_q == key_index_t'(key);
      installing_q[key] <= served && job_q == Install;
      wiping_q[key] <= served && job_q == Wipe;
      stale_q[key] <= state_q[key] == KeyStateLive
          && (scrub_i || (stale_q[key] && !(served && fetches_q && job_q == Refresh)));
      if (state_q[key] == KeyStateFree) begin
        doomed_q[key] <= 1'b0;
        if (commands && command_q.action == KeyActionInstall && allowed_o) begin
          state_q[key] <= KeyStateLoading;
          slot_q[key] <= command_q.slot;
          variant_q[key] <= command_q.variant;
        end
      end else begin
        holds_keys[slot_q[key]] = 1'b1;
        retires = retire_i[key/Numbers][key%Numbers] || doomed_q[key] || erases_q[key]
            || !slot_ready_q[slot_q[key]];
        case (state_q[key])
          KeyStateLoading: begin
            doomed_q[key] <= retires;
            if (finished_q && installing_q[key]) begin
              state_q[key] <= retires || timed_out_q ? KeyStateDraining : KeyStateLive;
            end
          end
          KeyStateLive: if (retires) state_q[key] <= KeyStateDraining;
          default:
          if (finished_q && wiping_q[key]) state_q[key] <= KeyStateFree;
          else if (cells_q[key] == '0 && !claimed) begin
            {quiet_q[key], drained_q[key]} <= {1'b1, quiet_q[key]};
          end
        endcase
      end
      if (rst_i) begin
        state_q[key] <= KeyStateFree;
        {cells_q[key], slot_q[key], drained_q[key], stale_q[key]} <= '0;
      end
    end
    holds_keys_o <= holds_keys;
    if (rst_i) {claim_q, release_q} <= '0;
  end

endmodule
