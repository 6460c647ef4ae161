// Types that pass between the shell's blocks.
package qt_shell_pkg;
  import qt_codes_pkg::*;
  import qt_line_pkg::*;

  localparam int unsigned Slots = 2;
  localparam int unsigned Numbers = 4;  // association numbers per direction
  localparam int unsigned Keys = 2 * Numbers;
  localparam int unsigned KeyWords = 8;
  localparam int unsigned FetchCycles = 16;  // for a key to be fetched, and damage to it acted on
  localparam int unsigned Counts = 32'(CountCycles) + 1;
  localparam int unsigned BeatWords = 16;
  localparam int unsigned IngressRows = 512;  // 32 KiB per port
  localparam int unsigned HangCycles = 16384;  // a module that has work and is silent this long hangs

  // No Header leaves a module. In its place, a slot ends a cell that must be thrown away.
  localparam qt_slot_pkg::kind_e Abort = qt_slot_pkg::Header;

  typedef logic [BeatWords-1:0][31:0] words_t;
  typedef logic [4:0] word_count_t;  // within a beat: 0 to 16
  typedef logic [11:0] cell_words_t;  // within a cell
  typedef logic [13:0] frame_bytes_t;

  // AXI-Stream of a 10G MAC. `keep` has no holes, and is all ones before `last`.
  typedef struct packed {
    logic        valid;
    logic        last;
    logic        error;  // with `last`: the frame is damaged, or an erasure has cut it short
    logic [7:0]  keep;
    logic [63:0] data;
  } client_beat_t;

  // The same for the 100G MAC.
  typedef struct packed {
    logic        valid;
    logic        last;
    logic        error;
    logic [63:0] keep;
    words_t      data;
  } line_beat_t;

  typedef enum logic [2:0] {
    Stored,
    Overflowed,
    WrongSize,
    Damaged,
    Erased
  } fate_e;

  // A frame that has ended at a client port.
  typedef struct packed {
    fate_e        fate;
    frame_bytes_t bytes;
  } arrival_t;

  // One row of an ingress buffer. A frame's first row keeps word 0 for its record header.
  typedef struct packed {
    port_t        port;
    logic         last;
    word_count_t  words;
    frame_bytes_t bytes_left;  // of the frame, from this row's word 0
  } row_t;

  // One cycle of a cell's assembly: append `count` words from lane `start` of a row.
  typedef struct packed {
    logic        valid;
    logic        opens;     // the cell's first step
    logic        closes;    // and its last
    logic        from_row;  // otherwise the words are zeros
    logic        with_head; // `head` replaces lane 0
    logic [31:0] head;
    port_t       port;
    logic [3:0]  start;
    word_count_t count;
    cell_id_t    id;
  } step_t;

  // What the sender needs to know of its key.
  typedef struct packed {
    logic     sending;
    logic     switch_pending;
    logic     switched;  // one cycle
    cell_id_t next;
  } send_key_t;

  // A cell enters or leaves the cipher under this key.
  typedef struct packed {
    logic    valid;
    number_t number;
  } key_use_t;

  // A beat of a verified cell's payload.
  typedef struct packed {
    logic        follows;     // the cell has the same key as the one before, and the next PN
    cell_words_t words_left;  // of the payload, from this beat's word 0
    words_t      data;
  } clear_beat_t;

  // The part of one record that lies in one beat.
  typedef struct packed {
    logic        valid;
    logic        has_header;    // the next five fields count only then
    record_t     header;
    logic        overruns;      // the record would end past the payload
    logic        opens_cell;
    logic        follows;
    logic        bad_version;
    logic        ends_record;
    logic [3:0]  start;
    word_count_t count;
    words_t      data;
  } segment_t;

  // A beat of a frame on its way to a client. A frame that never gets a `last` is abandoned.
  typedef struct packed {
    logic         valid;
    logic         first;
    logic         last;
    port_t        port;
    frame_bytes_t bytes;  // with `last`: of the whole frame
    words_t       data;
  } frame_beat_t;

  typedef struct packed {
    logic        valid;
    port_t       port;
    logic [31:0] amount;
  } count_t;

  // One cycle each. Several places can find a cell malformed or without a key.
  typedef struct packed {
    logic       overflow;
    logic [2:0] malformed;
    logic [1:0] no_key;
    logic       bad_tag;
    logic       replay;
    logic       bad_record;
    logic       orphan;
    logic       abandoned;
    logic       wrong_size;
  } receive_faults_t;

  // AXI4-Lite, whole words only.
  typedef logic [qt_regs_pkg::QT_REGS_MIN_ADDR_WIDTH-1:0] register_address_t;

  typedef struct packed {
    logic              awvalid;
    register_address_t awaddr;
    logic              wvalid;
    logic [31:0]       wdata;
    logic              bready;
    logic              arvalid;
    register_address_t araddr;
    logic              rready;
  } axil_req_t;

  typedef struct packed {
    logic        awready;
    logic        wready;
    logic        bvalid;
    logic [1:0]  bresp;
    logic        arready;
    logic        rvalid;
    logic [31:0] rdata;
    logic [1:0]  rresp;
  } axil_rsp_t;

  // A register write, for one cycle.
  typedef struct packed {
    logic        valid;
    logic [31:0] word;
  } word_write_t;

  typedef struct packed {
    logic        valid;
    key_action_e action;
    logic        direction;
    number_t     number;
    logic        slot;
    logic [3:0]  variant;
  } key_command_t;

  // Keys are indexed by direction, then number.
  typedef struct packed {
    logic [1:0][Numbers-1:0][1:0] states;
    logic [1:0][Numbers-1:0]      live;
    logic [1:0][Numbers-1:0]      slots;
    key_use_t                     sending;
    key_use_t                     receiving;
    logic [31:0]                  cells_sent;
    logic                         busy;
    logic                         refused;
  } key_status_t;

  typedef struct packed {
    logic         valid;
    slot_action_e action;
    logic         slot;
  } slot_command_t;

  typedef struct packed {
    logic               valid;
    qt_slot_pkg::kind_e kind;
    logic [6:0]         bytes;
    logic               direction;
    logic               slot;
  } test_offer_t;

  typedef struct packed {
    logic               waiting;
    logic               valid;
    qt_slot_pkg::kind_e kind;
    logic [6:0]         bytes;
    logic [31:0]        word;
  } test_result_t;

  typedef struct packed {
    logic [Ports-1:0] ports;
    frame_bytes_t     frame_bytes;
    logic [15:0]      burst_cycles;
    logic [15:0]      pause_ticks;
  } generator_t;

  // The checker's verdict on a frame.
  typedef struct packed {
    logic        corrupt;
    logic        reordered;
    logic [31:0] lost;       // before this one
  } finding_t;

  // Rows in use.
  typedef struct packed {
    logic [9:0]  ingress;
    logic [10:0] egress;
    logic [9:0]  to_send;
    logic [11:0] received;
    logic [9:0]  verified;
  } levels_t;

  // The stream to the device's configuration port.
  typedef struct packed {
    logic        start;   // one cycle; abandons a load that was under way
    logic        valid;
    logic        finish;  // one cycle; `done` or `error` must follow
    logic        slot;
    logic [31:0] data;
  } config_req_t;

  typedef struct packed {
    logic done;
    logic error;
  } config_rsp_t;

  typedef logic [$clog2(Keys)-1:0] key_index_t;  // direction, then number

  typedef enum logic [1:0] {
    FromZeros,
    FromStaging,
    FromTable
  } key_source_e;

  typedef struct packed {
    logic        valid;
    key_source_e source;
    logic        keeps;   // writes the table
    key_index_t  index;
  } key_fetch_t;

  typedef struct packed {
    logic       may_stage;
    logic       unstage;
    logic       forget;     // the fetched key
    key_fetch_t fetch;
  } store_command_t;

  // The fetched key goes to a module.
  typedef struct packed {
    logic       valid;
    logic       slot;
    key_index_t index;
    logic [3:0] variant;
  } key_delivery_t;

  // What the datapath and the slots tell the rules.
  typedef struct packed {
    logic             opens;
    logic             between_frames;
    key_use_t         sent;
    key_use_t         receive_claim;
    key_use_t         receive_release;
    logic             accepted;
    logic [Slots-1:0] key_ready;
    logic [Slots-1:0] hung;
  } path_report_t;

  typedef struct packed {
    logic          reset_keys;
    logic          reset_slots;
    logic          tick;
    logic          scrub;
    logic          key_word;
    key_command_t  key_command;
    logic [31:0]   lifetime_ticks;
    slot_command_t slot_command;
    word_write_t   image_word;
    path_report_t  path;
    config_rsp_t   configuration;
  } rules_in_t;

  typedef struct packed {
    key_status_t             keys;
    send_key_t               send_key;
    store_command_t          store;
    key_delivery_t           delivery;
    slot_state_e [Slots-1:0] slot_state;
    config_req_t             configuration;
  } rules_out_t;

  // See qt_guard.
  typedef struct packed {
    logic halt;     // also through every reset
    logic wipe;
    logic closed;   // from a wipe to the next key
    logic erasing;
    logic upset;
  } guard_t;

  // One cycle each.
  typedef struct packed {
    logic corrected;
    logic uncorrectable;
    logic illegal_state;
  } upsets_t;

  function automatic count_t count_of(logic valid, port_t port = '0, logic [31:0] amount = 1);
    return '{valid: valid, port: port, amount: amount};
  endfunction

  // Beat `index` of a generated frame (docs/line-format.md).
  function automatic logic [63:0] test_pattern(port_t port, frame_bytes_t bytes, logic [31:0] serial,
                                               logic [10:0] index);
    if (index == 11'd0) return {swap32({8'h00, 8'(port), 16'h0271}), swap32(32'h0271_7400)};
    if (index == 11'd1) return {swap32({16'h88B6, 16'(bytes)}), swap32({24'h7400_01, 8'(port)})};
    return {swap32(serial + 32'(index)), swap32(serial)};
  endfunction

  function automatic logic [63:0] keep_mask(logic [7:0] keep);
    logic [63:0] mask;
    for (int i = 0; i < 8; i++) mask[8*i+:8] = {8{keep[i]}};
    return mask;
  endfunction

  // The `keep` of a last beat, from the lane of the frame's last byte.
  function automatic logic [7:0] last_keep(logic [2:0] lane);
    return 8'hFF >> ~lane;
  endfunction

endpackage
