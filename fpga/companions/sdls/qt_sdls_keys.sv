// Keeps the keys, which no register shows, and gives the cipher the one that is asked for.
//
// Guarded, each word has a SECDED code, and is scrubbed whenever there is nothing else to do. The
// cipher then keeps three copies of its working key, each from a read of its own, so that an upset
// on the way spoils only one. They are written anew every RefreshCycles.
module qt_sdls_keys
  import qt_sdls_pkg::*;
  import qt_secded_pkg::*;
#(
    parameter int Keys = 1,
    parameter int Words = 8,
    parameter bit Guarded = 0,
    parameter bit Triplicated = 0
) (
    input logic clk_i,
    input logic rst_i,

    // A command is one cycle long, and its fields stay until its answer.
    input  logic        erase_i,
    input  key_id_t     id_i,
    input  logic        refill_i,
    input  logic        write_i,
    input  logic [31:0] word_i,
    output logic        erased_o,
    output logic        written_o,

    output logic [15:0] usable_o,
    output logic [7:0]  corrected_o,
    output logic        erasing_o,

    input  key_request_t request_i,
    output key_answer_t  answer_o,
    input  logic         cipher_idle_i,
    output key_word_t    key_o
);

  localparam int Copies = Guarded ? 3 : 1;
  localparam int RefreshCycles = 2 ** 20;
  localparam int ColumnBits = $clog2(Words);
  localparam int RowBits = $clog2(Keys * Words);

  typedef logic [ColumnBits-1:0] column_t;

  typedef struct packed {
    key_id_t id;
    column_t column;
  } place_t;

  typedef enum logic [1:0] {
    Idle,
    Clear,  // every key, after a reset
    Erase,
    Load
  } step_e;

  typedef struct packed {
    step_e       step;
    column_t     column;
    logic [1:0]  copy;
    logic        erase_asked;
    logic        write_asked;
    logic        open;         // the key `target` awaits words
    key_id_t     target;
    column_t     filled;
    logic [15:0] usable;
    key_id_t     working;
    logic        loaded;       // the cipher has the key `working`, freshly enough
    logic        doomed;       // the cipher has a key that was erased
    logic        wipes;        // it is being given zeros, or still expanding them
    place_t      fetched;      // the word that was read a cycle ago
    logic        feeds;        // it is for the cipher
    logic [1:0]  fed_copy;
    logic        mended;       // so the word now fetched may be the same one, as it was before
    logic [7:0]  corrected;
    logic [$clog2(RefreshCycles)-1:0] clock;  // its low bits are the scrubber's row
  } state_t;

  state_t d, q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  wire last_column = &q.column;
  wire exists = 32'(q.target) < Keys;
  wire erases = q.step inside {Clear, Erase} && exists;
  wire fills = written_o && q.open && exists;
  wire cipher_free = cipher_idle_i && !(q.feeds && &q.fetched.column);
  wire loads = q.step == Load && cipher_free;

  assign erased_o = q.step == Erase && last_column;
  assign written_o = q.write_asked && q.step == Idle;
  assign {usable_o, corrected_o} = {q.usable, q.corrected};
  assign erasing_o = erases || q.doomed || q.wipes;

  // ---- The memory

  typedef logic [(Guarded ? $bits(codeword_t) : 32)-1:0] stored_t;

  /* verilator lint_off UNUSEDSIGNAL */  // the ID, where there is only one key
  place_t write_place;
  /* verilator lint_on UNUSEDSIGNAL */
  place_t read_place;
  stored_t stored, fetched_q, written;
  logic [31:0] word;
  logic mends, damaged;

  wire writes = erases || fills;
  wire [31:0] new_word = erases ? '0 : word_i;

  assign read_place = loads ? {q.working, q.column} : place_t'(q.clock[RowBits-1:0]);
  assign write_place = erases ? {q.target, q.column} : fills ? {q.target, q.filled} : q.fetched;

  qt_sdls_rows #($bits(stored_t), Keys * Words) u_rows (
      .clk_i,
      .write_i    (writes || mends),
      .write_row_i(RowBits'(write_place)),
      .data_i     (written),
      .read_row_i (RowBits'(read_place)),
      .data_o     (stored)
  );

  // A word that is read in a cycle with a write may be stale, and must not be written back.
  always_ff @(posedge clk_i) begin
    fetched_q <= !rst_i && (loads || Guarded && !writes) ? stored : '0;
  end

  if (Guarded) begin : gen_guarded
    codeword_t mended;
    wire syndrome_t syndrome = secded_syndrome(fetched_q);

    assign word = mended.data;
    assign written = writes ? secded_encode(new_word) : mended;

    always_comb begin
      {mended, mends, damaged} = {fetched_q, 2'b00};
      if (syndrome != '0) begin
        mended = fetched_q ^ secded_error(syndrome);
        damaged = secded_uncorrectable(syndrome);
        mends = !damaged && !writes && !q.mended;
      end
    end
  end else begin : gen_bare
    assign {word, written, mends, damaged} = {fetched_q, new_word, 2'b00};
  end

  // ---- The cipher's key

  wire usable = q.usable[request_i.id];
  wire loaded = q.loaded && q.working == request_i.id;

  assign key_o = '{
          valid: q.feeds,
          copy: q.fed_copy,
          column: 3'(q.fetched.column),
          word: q.feeds && !q.wipes ? word : '0
      };
  assign answer_o = '{ready: usable && loaded && !q.doomed && cipher_free, missing: !usable};

  always_comb begin
    d = q;
    d.clock = Guarded ? q.clock + 1'b1 : '0;
    {d.fetched, d.feeds, d.fed_copy} = {read_place, loads, q.copy};
    {d.mended, d.corrected} = {mends, q.corrected + 8'(mends)};
    d.erase_asked = erase_i || q.erase_asked && !erased_o;
    d.write_asked = write_i || q.write_asked && !written_o;
    if (q.step inside {Clear, Erase} || loads) d.column = q.column + 1'b1;
    if (&q.clock) d.loaded = 1'b0;
    if (q.step == Idle && cipher_free) d.wipes = 1'b0;

    case (q.step)
      Idle:
      if (q.erase_asked) begin
        d.step = Erase;
        {d.target, d.open, d.filled} = {id_i, refill_i, column_t'(0)};
        d.usable[id_i] = 1'b0;
        if (id_i == q.working) d.doomed = 1'b1;
      end else if (q.write_asked) begin
        if (fills) {d.open, d.filled} = {!(&q.filled), q.filled + 1'b1};
        if (fills && &q.filled) d.usable[q.target] = 1'b1;
      end else if (cipher_free && (q.doomed || request_i.valid && usable && !loaded)) begin
        {d.step, d.wipes, d.loaded, d.doomed} = {Load, q.doomed, 2'b00};
        if (!q.doomed) d.working = request_i.id;
      end
      Clear:
      if (last_column) begin
        d.target = q.target + 1'b1;
        if (q.target == key_id_t'(Keys - 1)) d.step = Idle;
      end
      Erase: if (last_column) d.step = Idle;
      Load:
      if (loads && last_column) begin
        d.copy = q.copy + 1'b1;
        if (q.copy == 2'(Copies - 1)) {d.step, d.copy, d.loaded} = {Idle, 2'd0, !q.wipes};
      end
    endcase

    if (damaged) d.usable[q.fetched.id] = 1'b0;
    d.usable &= 16'(2 ** Keys - 1);
    if (rst_i) d = '{step: Clear, doomed: 1'b1, default: '0};
  end

endmodule
