// Finds a frame's security association, and makes every check that needs no key.
module qt_sdls_search
  import qt_sdls_regs_codes_pkg::*;
  import qt_sdls_frame_pkg::*;
#(
    parameter bit Triplicated = 0
) (
    input logic clk_i,

    input logic   held_i,
    input frame_t frame_i,

    output row_t        row_o,
    input  logic [31:0] table_i,
    input  logic [15:0] spi_i,    // the two bytes at match_o.head, a cycle late

    output logic   done_o,
    output match_t match_o
);

  typedef enum logic [2:0] {
    Screen,
    Channel,
    Shape,
    Security,
    Measure,
    Judge,
    Done
  } step_e;

  typedef struct packed {
    step_e         step;
    channel_word_t channel;
    match_t        match;  // until Done, its verdict is the one that stands if no association fits
    length_t       least;  // the head and the tail
  } state_t;

  state_t d, q;

  qt_sdls_state #(state_t, Triplicated) u_state (.clk_i, .next_i(d), .state_o(q));

  assign {done_o, match_o} = {q.step == Done, q.match};
  assign row_o = {
    q.match.association,
    6'(q.step == Shape ? ShapeWord : q.step == Security ? SecurityWord : ChannelWord)
  };

  /* verilator lint_off UNUSEDSIGNAL */  // the counts, and other fields that SDLS ignores
  command_t tc;
  telemetry_t tm;
  /* verilator lint_on UNUSEDSIGNAL */

  assign {tc, tm} = {2{frame_i.start}};

  wire telemetry = frame_i.telemetry;
  wire length_t bytes = frame_i.bytes;
  wire length_t added = length_t'(q.match.header) + length_t'(q.match.shape.mac_bytes);
  wire [2:0] fecf_bytes = {1'b0, q.channel.fecf, 1'b0};

  wire own_length = telemetry ? bytes > 6 && bytes <= length_t'(MaxFrameBytes)
                              : bytes > 4 && bytes == length_t'(tc.length) + 1'b1;
  wire same_spacecraft = q.channel.enabled && q.channel.receives == frame_i.receives
      && q.channel.telemetry == telemetry
      && q.channel.spacecraft == (telemetry ? tm.spacecraft : tc.spacecraft);
  wire same_channel = q.channel.virtual_channel
      == (telemetry ? 6'(tm.virtual_channel) : tc.virtual_channel);
  wire same_map = telemetry || !q.channel.one_map || q.channel.map == tc.rest[21:16];
  wire same_length = !telemetry || bytes == q.match.shape.frame_bytes;
  wire bad_fecf = frame_i.receives && q.channel.fecf && !q.channel.ignores_fecf
      && !frame_i.good_fecf;
  wire too_short = bytes < q.least + (frame_i.receives ? 2 : 0);  // even for an SPI
  wire too_long = bytes + added > length_t'(MaxCommandBytes);
  wire idle = telemetry && !tm.sync && tm.first_header == OnlyIdleData;
  wire same_layout = !telemetry || tm.ocf == q.channel.ocf
      && (tm.secondary ? 7'(tm.secondary_length) + 1'b1 : '0) == q.match.shape.secondary_bytes;

  // Control commands pass in clear, so only the two that exist may: anything else would be a way
  // round the cipher.
  wire known_command = tc.bypass
      && (bytes == 6 + length_t'(fecf_bytes) && tc.rest[23:16] == Unlock
       || bytes == 8 + length_t'(fecf_bytes) && tc.rest[23:8] == SetNumber);

  always_comb begin
    automatic logic settled = 1'b1;
    d = q;
    d.step = step_e'(q.step + 1'b1);
    case (q.step)
      Screen: begin
        {d.match.association, d.match.verdict} = {index_t'(0), VerdictWrongChannel};
        if (!own_length) {d.step, d.match.verdict} = {Done, VerdictWrongLength};
        else if (tc.version != '0) {d.step, d.match.verdict} = {Done, VerdictBadHeader};
      end
      Channel: d.channel = table_i;
      Shape: begin
        d.match.shape = table_i;
        if (d.match.shape.mac_bytes[4:3] != 2'b01) d.match.shape.mac_bytes = 5'd16;
      end
      Security: begin
        d.match.security = table_i;
        d.match.head = telemetry ? 7'd6 + q.match.shape.secondary_bytes
                                 : 7'd5 + 7'(q.channel.segment_header);
        d.match.tail = {telemetry && q.channel.ocf, 2'b00} + fecf_bytes;
      end
      Measure: begin
        d.match.header = 6'd2 + 6'(q.match.security.iv_field_bytes)
            + 6'(q.match.security.sn_field_bytes) + 6'(q.match.security.pad_field_bytes);
        d.least = length_t'(q.match.head) + length_t'(q.match.tail);
      end
      Judge: begin
        if (!same_spacecraft) begin
          settled = 1'b0;
        end else if (!same_channel) begin
          settled = 1'b0;
          if (q.match.verdict == VerdictWrongChannel && same_length) begin
            d.match.fecf = q.channel.fecf;
            if (bad_fecf) d.match.verdict = VerdictBadFecf;
            else if (idle) d.match.verdict = frame_i.receives ? VerdictIdle : VerdictClear;
          end
        end else begin
          d.match.fecf = q.channel.fecf;
          if (!same_length) d.match.verdict = VerdictWrongLength;
          else if (bad_fecf) d.match.verdict = VerdictBadFecf;
          else if (!telemetry && tc.control) begin
            d.match.verdict = known_command ? VerdictClear : VerdictBadHeader;
          end else if (!same_layout) d.match.verdict = VerdictBadHeader;
          else if (too_short) d.match.verdict = VerdictWrongLength;
          else if (!same_map) settled = 1'b0;
          else if (frame_i.receives && spi_i != q.match.security.spi) begin
            {settled, d.match.verdict} = {1'b0, VerdictUnknownSpi};
          end else if (telemetry || frame_i.receives) begin
            d.match.verdict = bytes < q.least + added ? VerdictWrongLength : VerdictOk;
          end else begin
            d.match.verdict = too_long ? VerdictTooLong : VerdictOk;
          end
        end
        if (!settled && q.match.association != index_t'(Associations - 1)) begin
          {d.step, d.match.association} = {Channel, q.match.association + 1'b1};
        end
      end
      default: d.step = Done;
    endcase
    if (!held_i) d.step = Screen;
  end

endmodule
