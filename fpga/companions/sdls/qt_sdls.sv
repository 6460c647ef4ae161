// Space Data Link Security in three builds: an AEAD coprocessor with one key, the same with sixteen
// guarded keys, and the whole protocol on TC and TM frames.
module qt_sdls
  import qt_companion_pkg::*;
  import qt_sdls_regs_codes_pkg::*;
  import qt_sdls_pkg::*;
#(
    parameter int Build = int'(BuildKindFrames),
    parameter int Cipher = int'(CipherKindAes256Gcm),
    parameter int Triplicated = 0  // the frames build's control state
) (
    input logic clk_i,
    input logic rst_i,

    input  axil_req_t axil_i,
    output axil_rsp_t axil_o,

    input  stream_t in_i       [1],
    output logic    in_ready_o [1],
    output stream_t out_o      [1],
    input  logic    out_ready_i[1]
);

  localparam bit Frames = Build == int'(BuildKindFrames);
  localparam bit Guarded = Build != int'(BuildKindCoprocessor);
  localparam bit Ascon = Cipher == int'(CipherKindAsconAead128);
  localparam bit Three = Triplicated != 0;
  localparam int Keys = Guarded ? 16 : 1;
  localparam int Copies = Guarded ? 3 : 1;

  if (Three && !Frames) begin : gen_bad_option
    $error("Only the frames build can be triplicated");
  end

  qt_sdls_regs_pkg::qt_sdls_regs__in_t in;
  /* verilator lint_off UNUSEDSIGNAL */  // byte enables and reserved bits
  qt_sdls_regs_pkg::qt_sdls_regs__out_t out;
  /* verilator lint_on UNUSEDSIGNAL */

  qt_sdls_regs_port u_registers (.hwif_i(in), .hwif_o(out), .*);

  assign in.build.kind.next = 2'(Build);
  assign in.build.cipher.next = Ascon;
  assign in.build.triplicated.next = Three;
  assign in.build.keys.next = 5'(Keys);
  assign in.build.associations.next = Frames ? 3'(qt_sdls_frame_pkg::Associations) : '0;

  logic [3:0] latest_q;

  always_ff @(posedge clk_i) begin
    if (out_o[0].valid && out_o[0].last) latest_q <= out_o[0].user[3:0];
    if (rst_i) latest_q <= VerdictOk;
  end

  assign in.latest.verdict.next = latest_q;

  // ---- Keys and cipher

  key_request_t key_request;
  key_answer_t key_answer;
  key_word_t key_word;
  cipher_req_t request;
  word_t result;
  logic idle, ready, is_tag;

  qt_sdls_keys #(Keys, Ascon ? 4 : 8, Guarded, Three) u_keys (
      .clk_i,
      .rst_i,
      .erase_i      (out.key_erase.req),
      .id_i         (out.key_erase.wr_data.id),
      .refill_i     (out.key_erase.wr_data.refill),
      .write_i      (out.key_data.req),
      .word_i       (out.key_data.wr_data.word),
      .erased_o     (in.key_erase.wr_ack),
      .written_o    (in.key_data.wr_ack),
      .usable_o     (in.key_status.usable.next),
      .corrected_o  (in.key_status.corrected.next),
      .erasing_o    (in.key_status.erasing.next),
      .request_i    (key_request),
      .answer_o     (key_answer),
      .cipher_idle_i(idle),
      .key_o        (key_word)
  );

  if (Ascon) begin : gen_ascon
    qt_sdls_ascon #(Copies, Three) u_cipher (
        .key_i     (key_word),
        .idle_o    (idle),
        .req_i     (request),
        .in_ready_o(ready),
        .out_o     (result),
        .out_tag_o (is_tag),
        .*
    );
  end else begin : gen_gcm
    qt_sdls_gcm #(Copies, Three) u_cipher (
        .key_i     (key_word),
        .idle_o    (idle),
        .req_i     (request),
        .in_ready_o(ready),
        .out_o     (result),
        .out_tag_o (is_tag),
        .*
    );
  end

  // ---- Streams

  logic table_done;

  assign in.sas.wr_ack = table_done && out.sas.req_is_wr;
  assign in.sas.rd_ack = table_done && !out.sas.req_is_wr;

  if (Frames) begin : gen_frames
    qt_sdls_frames #(Three) u_frames (
        .clk_i,
        .rst_i,
        .in_i           (in_i[0]),
        .in_ready_o     (in_ready_o[0]),
        .out_o          (out_o[0]),
        .out_ready_i    (out_ready_i[0]),
        .access_i       (out.sas.req),
        .access_writes_i(out.sas.req_is_wr),
        .access_row_i   (out.sas.addr[9:2]),
        .access_data_i  (out.sas.wr_data),
        .access_done_o  (table_done),
        .access_data_o  (in.sas.rd_data),
        .key_o          (key_request),
        .key_i          (key_answer),
        .cipher_o       (request),
        .cipher_ready_i (ready),
        .cipher_i       (result),
        .cipher_tag_i   (is_tag)
    );
  end else begin : gen_messages
    assign {table_done, in.sas.rd_data} = {out.sas.req, 32'd0};

    qt_sdls_messages #(.TakesShortNonce(!Ascon)) u_messages (
        .clk_i,
        .rst_i,
        .in_i          (in_i[0]),
        .in_ready_o    (in_ready_o[0]),
        .out_o         (out_o[0]),
        .out_ready_i   (out_ready_i[0]),
        .key_o         (key_request),
        .key_i         (key_answer),
        .cipher_o      (request),
        .cipher_ready_i(ready),
        .cipher_i      (result),
        .cipher_tag_i  (is_tag)
    );
  end

endmodule
