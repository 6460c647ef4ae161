// Takes a cell apart into Header, Payload and Trailer for the cipher, and sets its tag aside.
// A cell whose number holds no key is dropped here.
module qt_deframer
  import qt_slot_pkg::*;
  import qt_line_pkg::*;
  import qt_shell_pkg::*;
(
    input logic clk_i,
    input logic rst_i,

    input  logic        valid_i,
    output logic        ready_o,
    input  logic        last_i,
    input  logic        malformed_i,
    input  word_count_t words_i,
    input  words_t      data_i,

    input  logic [Numbers-1:0] live_i,
    output key_use_t           claim_o,
    output logic               no_key_o,
    output logic               unusable_o,  // dropped without a key, and malformed too

    output beat_t beat_o,
    input  logic  ready_i,

    // A cycle or more before the cell's Trailer goes out.
    output logic tag_valid_o,
    output tag_t tag_o,
    output logic malformed_o
);

  // The payload lags the line's beats by the header, so each of its beats takes this many words
  // from the line's beat before.
  localparam int unsigned CarriedWords = BeatWords - HeaderWords;
  // A last beat with more words than this has payload left over for one more beat.
  localparam int unsigned FinalWords = HeaderWords + TagWords;

  typedef enum logic [2:0] {
    Look,
    Start,
    Body,
    Tail,
    Finish,
    Drop
  } state_e;

  state_e state_q;
  logic [CarriedWords-1:0][31:0] carried_q;
  word_count_t tail_words_q, words;
  logic spills, live;
  number_t number;

  assign number = header_number(data_i[HeaderWords-1:0]);
  assign live = live_i[number];
  assign spills = 32'(words_i) > FinalWords;
  assign ready_o = state_q == Drop || (ready_i && state_q inside {Start, Body});
  // The claim keeps the key in its slot until the cell has come back.
  assign claim_o = '{valid: state_q == Look && valid_i && live, number: number};

  always_comb begin
    case (state_q)
      Start:   words = 5'(HeaderWords);
      Body:    words = last_i && !spills ? words_i + 5'(CarriedWords - TagWords) : 5'(BeatWords);
      default: words = tail_words_q;
    endcase
    beat_o.valid = state_q inside {Start, Tail, Finish} || (state_q == Body && valid_i);
    beat_o.kind  = state_q == Start ? Header : state_q == Finish ? Trailer : Payload;
    beat_o.bytes = {words, 2'b0};
    beat_o.data  = {data_i[HeaderWords-1:0], carried_q};
    if (state_q == Start) beat_o.data[$bits(header_t)-1:0] = data_i[HeaderWords-1:0];
  end

  always_ff @(posedge clk_i) begin
    no_key_o <= state_q == Drop && valid_i && last_i && !malformed_i;
    unusable_o <= state_q == Drop && valid_i && last_i && malformed_i;
    tag_valid_o <= 1'b0;
    if (valid_i && ready_o) carried_q <= data_i[BeatWords-1:HeaderWords];
    case (state_q)
      Look: if (valid_i) state_q <= live ? Start : Drop;
      Start: if (ready_i) state_q <= Body;
      Body:
      if (valid_i && ready_i && last_i) begin : cut_tag
        logic [BeatWords+TagWords-2:0][31:0] window;
        window = {data_i, carried_q[CarriedWords-1-:TagWords-1]};
        tag_o <= window[5'(4'(words_i - 1'b1))+:TagWords];
        tag_valid_o <= 1'b1;
        malformed_o <= malformed_i;
        tail_words_q <= words_i - 5'(FinalWords);
        state_q <= spills ? Tail : Finish;
      end
      Tail: if (ready_i) state_q <= Finish;
      Finish: if (ready_i) state_q <= Look;
      default: if (valid_i && last_i) state_q <= Look;
    endcase
    if (rst_i) begin
      state_q <= Look;
      tag_valid_o <= 1'b0;
    end
  end

endmodule
