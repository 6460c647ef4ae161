// Follows the commands to know which data is which sector's, and judges all other frames.
//
// A command that may not pass is aborted. If the disk is at work then, or a transfer goes wrong,
// host and disk no longer agree on their state. The bridge then halts: it reports an interface
// error, on which Linux resets the disk, and passes nothing until that reset.
module qt_xts_tracker
  import qt_sata_pkg::*;
  import qt_xts_pkg::*;
(
    input logic clk_i,
    input logic rst_i,  // a link's too
    input logic keyed_i,
    input logic holds_blocks_i,

    input  logic    judge_i,
    input  logic    whole_i,
    input  kind_e   kind_i,
    input  fields_t fields_i,  // but for a frame's last word, these come a cycle before judge_i
    output logic    judged_o,
    output logic    passes_o,

    output transfer_t transfer_o,
    input  logic      data_begins_i,
    input  logic      data_ended_i,
    input  logic      invites_i,
    input  logic      bad_data_i,
    input  logic      sector_ends_i,
    output logic      opens_o,  // a run of sectors
    output sector_t   sector_o,

    output logic halted_o,
    output logic fault_o,
    output logic refusal_o,
    output logic drop_o
);

  typedef struct packed {
    logic    sectors;
    logic    to_disk;
    logic    to_host;
    count_t  count;
    sector_t first;
  } request_t;

  logic resetting_q;  // between the two frames of a software reset
  logic busy_q;  // the disk has not answered the last command
  logic queued_q;  // that command, and so the transfer, is a queued one
  logic sector_work_q;  // a read or write may be among those outstanding
  logic [31:0] tags_q;
  logic [4:0] transfer_tag_q;
  count_t remaining_q;
  logic last_sector_q, pio_in_q, pio_ends_q, pio_fails_q;

  // ---- The fields of each kind of frame

  wire [3:0] port = fields_i[0][11:8];
  wire to_host = fields_i[0][13];
  wire is_command = fields_i[0][15];
  wire activates = fields_i[0][15];
  wire [7:0] status = fields_i[0][23:16];
  wire [7:0] feature = fields_i[0][31:24];
  wire linear = fields_i[1][30];
  wire [4:0] setup_tag = fields_i[1][4:0];
  wire [31:0] completed = fields_i[1];
  wire [4:0] command_tag = fields_i[3][7:3];
  wire software_reset = fields_i[3][26];
  wire [7:0] ending_status = fields_i[3][31:24];
  wire [31:0] offset = fields_i[4];
  wire [31:0] length = fields_i[5];

  function automatic logic failed(logic [7:0] value);
    return (value & (StatusError | StatusFault)) != '0;
  endfunction

  function automatic logic working(logic [7:0] value);
    return (value & (StatusBusy | StatusRequest)) != '0;
  endfunction

  command_t command_q;
  request_t asked, stored;
  logic idle_q, tag_taken_q, fits_q;
  logic [15:0] count;

  always_comb begin
    count = command_q.queued ? {fields_i[2][31:24], feature} : fields_i[3][15:0];
    asked = {command_q.sectors, command_q.to_disk, command_q.to_host, count == '0, count,
             fields_i[2][23:0], fields_i[1][23:0]};
    if (command_q.short_address) begin
      asked.count = count_t'({count[7:0] == '0, count[7:0]});
      asked.first[47:24] = 24'(fields_i[1][27:24]);
    end
  end

  always_ff @(posedge clk_i) begin
    if (kind_i == FromHost) begin
      command_q <= classify(fields_i[0][23:16], feature, fields_i[1][7:0], fields_i[3][12:8]);
    end
    idle_q <= tags_q == '0;
    tag_taken_q <= tags_q[kind_i == FromHost ? command_tag : setup_tag];
    fits_q <= {offset[31:26], offset[8:0], length[31:26], length[8:0]} == '0 && length[25:9] != '0
           && 18'(offset[25:9]) + 18'(length[25:9]) <= 18'(stored.count);
  end

  // ---- The verdict

  typedef enum logic [3:0] {
    None, Drop, Refuse, Fault, Pass, Begin, Reset, Resume, Answer, Failure, QueueFailure,
    Completion, Setup, Invite, InvitePio
  } verdict_e;

  verdict_e verdict, verdict_q;

  wire unfinished = transfer_o.open && transfer_o.sectors;
  wire allowed = command_q.known && port == '0 && (!command_q.sectors || (keyed_i && linear));
  wire fits_in = !busy_q && (command_q.queued ? !tag_taken_q : idle_q);

  always_comb begin
    verdict = Drop;
    if (!judge_i || rst_i) begin
      verdict = None;
    end else if (!whole_i || fault_o) begin
      verdict = Drop;
    end else if (kind_i == FromHost) begin
      if (!is_command) verdict = software_reset ? Reset : Resume;
      else if (halted_o || resetting_q) verdict = Refuse;
      else if (allowed && fits_in) verdict = Begin;
      else verdict = idle_q && !busy_q ? Refuse : Fault;
    end else if (!halted_o && !resetting_q) begin
      case (kind_i)
        Status: begin
          if (working(status)) verdict = Pass;
          else if (failed(status)) verdict = Failure;
          else verdict = unfinished && !queued_q ? Fault : Answer;
        end
        DeviceBits: begin
          if (failed(status)) verdict = QueueFailure;
          else verdict = unfinished && queued_q && completed[transfer_tag_q] ? Fault : Completion;
        end
        DmaSetup: begin
          verdict = tag_taken_q && !unfinished && (to_host ? stored.to_host : stored.to_disk)
                 && (fits_q || !stored.sectors) ? Setup : Fault;
        end
        Activate: verdict = transfer_o.open && transfer_o.to_disk ? Invite : Fault;
        PioSetup: begin
          verdict = transfer_o.open && !queued_q && transfer_o.to_disk != to_host
                  ? InvitePio : Fault;
        end
        default: ;
      endcase
    end
  end

  always_ff @(posedge clk_i) begin
    judged_o <= judge_i && !rst_i;
    verdict_q <= verdict;
  end

  assign passes_o = !(verdict_q inside {Drop, Refuse, Fault});
  assign refusal_o = verdict_q == Refuse;
  assign drop_o = verdict_q == Drop;

  // ---- What follows from it

  qt_crypto_ram #(.Width($bits(request_t)), .AddressBits(5)) u_queue (
      .clk_i,
      .write_i        (verdict_q == Begin && command_q.queued),
      .write_address_i(command_tag),
      .write_data_i   (asked),
      .read_i         (kind_i == DmaSetup),
      .read_address_i (setup_tag),
      .read_data_o    (stored)
  );

  wire loses_key = !keyed_i && (sector_work_q || holds_blocks_i);
  wire faults = !halted_o && (verdict_q == Fault || (bad_data_i && !resetting_q) || loses_key);
  wire pio_complete = transfer_o.sectors ? !transfer_o.open || pio_fails_q : pio_ends_q;

  always_ff @(posedge clk_i) begin
    opens_o <= 1'b0;
    last_sector_q <= remaining_q == 1;
    if (!busy_q && idle_q) sector_work_q <= 1'b0;

    if (data_begins_i) transfer_o.invited <= 1'b0;
    if (invites_i) transfer_o.invited <= 1'b1;
    if (sector_ends_i) begin
      remaining_q <= remaining_q - 1'b1;
      if (last_sector_q) transfer_o.open <= 1'b0;
    end
    // No status follows the data of a PIO read.
    if (data_ended_i && pio_in_q && pio_complete) {busy_q, pio_in_q, transfer_o.open} <= '0;

    case (verdict_q)
      Begin: begin
        {busy_q, queued_q, pio_in_q} <= {1'b1, command_q.queued, 1'b0};
        if (asked.sectors) sector_work_q <= 1'b1;
        if (command_q.queued) begin
          tags_q <= tags_q | 32'b1 << command_tag;
        end else begin
          transfer_o <= {asked.to_disk || asked.to_host, asked.to_disk, asked.sectors, 1'b0};
          {opens_o, sector_o, remaining_q} <= {asked.sectors, asked.first, asked.count};
        end
      end
      Setup: begin
        transfer_o <= {1'b1, stored.to_disk, stored.sectors, activates};
        transfer_tag_q <= setup_tag;
        {opens_o, remaining_q} <= {stored.sectors, length[25:9]};
        sector_o <= stored.first + sector_t'(offset[25:9]);
      end
      Invite: transfer_o.invited <= 1'b1;
      InvitePio: begin
        {transfer_o.invited, pio_in_q} <= {1'b1, to_host};
        {pio_ends_q, pio_fails_q} <= {!working(ending_status), failed(ending_status)};
      end
      Answer: begin
        busy_q <= 1'b0;
        if (!queued_q) transfer_o.open <= 1'b0;
      end
      Completion: begin
        tags_q <= tags_q & ~completed;
        if (queued_q && completed[transfer_tag_q]) transfer_o.open <= 1'b0;
      end
      QueueFailure: begin
        tags_q <= '0;
        if (queued_q) transfer_o.open <= 1'b0;
      end
      Reset: if (!fault_o) {halted_o, resetting_q} <= 2'b01;
      Resume: resetting_q <= 1'b0;
      default: ;
    endcase

    fault_o <= faults;
    if (faults) {halted_o, resetting_q} <= 2'b10;
    if (rst_i || fault_o || verdict_q inside {Failure, Reset}) begin
      {busy_q, sector_work_q, tags_q, pio_in_q, transfer_o.open} <= '0;
    end
    if (rst_i) {halted_o, resetting_q, fault_o} <= '0;
  end

endmodule
