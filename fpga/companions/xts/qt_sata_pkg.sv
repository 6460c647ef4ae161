// SATA's frames (FIS) and the ATA commands that the bridge knows.
package qt_sata_pkg;

  // Bits of a stream's user field, on a packet's last word.
  localparam int UserBroken = 0;  // a bad CRC, or a frame cut short
  localparam int UserReset = 1;  // no frame, but COMRESET or COMINIT

  localparam logic [7:0] TypeFromHost = 8'h27;
  localparam logic [7:0] TypeStatus = 8'h34;
  localparam logic [7:0] TypeActivate = 8'h39;
  localparam logic [7:0] TypeDmaSetup = 8'h41;
  localparam logic [7:0] TypeData = 8'h46;
  localparam logic [7:0] TypePioSetup = 8'h5f;
  localparam logic [7:0] TypeDeviceBits = 8'ha1;

  localparam logic [7:0] StatusError = 8'h01;
  localparam logic [7:0] StatusRequest = 8'h08;
  localparam logic [7:0] StatusFault = 8'h20;
  localparam logic [7:0] StatusReady = 8'h40;
  localparam logic [7:0] StatusBusy = 8'h80;
  localparam logic [7:0] ErrorAborted = 8'h04;
  localparam logic [7:0] ErrorInterface = 8'h80;
  localparam logic [7:0] FlagInterrupt = 8'h40;

  // The frames that are not data. Each has a fixed length, and comes from one side.
  typedef enum logic [2:0] {
    Unknown, FromHost, Status, Activate, DmaSetup, PioSetup, DeviceBits
  } kind_e;

  localparam int LongestFrame = 7;  // words
  typedef logic [5:0][31:0] fields_t;  // the seventh word is reserved

  function automatic kind_e frame_kind(logic from_host, logic [7:0] code);
    if (from_host) return code == TypeFromHost ? FromHost : Unknown;
    case (code)
      TypeStatus: return Status;
      TypeActivate: return Activate;
      TypeDmaSetup: return DmaSetup;
      TypePioSetup: return PioSetup;
      TypeDeviceBits: return DeviceBits;
      default: return Unknown;
    endcase
  endfunction

  function automatic logic [2:0] frame_words(kind_e kind);
    case (kind)
      FromHost, Status, PioSetup: return 3'd5;
      Activate: return 3'd1;
      DmaSetup: return 3'd7;
      DeviceBits: return 3'd2;
      default: return 3'd0;
    endcase
  endfunction

  typedef logic [47:0] sector_t;
  typedef logic [16:0] count_t;

  // What a command moves.
  typedef struct packed {
    logic known;
    logic sectors;
    logic to_disk;
    logic to_host;
    logic queued;
    logic short_address;  // 28 bits, and a count of 8
  } command_t;

  localparam command_t Refused = '0;
  localparam command_t NoData = '{known: 1, default: 0};
  localparam command_t OtherIn = '{known: 1, to_host: 1, default: 0};
  localparam command_t OtherOut = '{known: 1, to_disk: 1, default: 0};
  localparam command_t Read = '{known: 1, sectors: 1, to_host: 1, default: 0};
  localparam command_t Write = '{known: 1, sectors: 1, to_disk: 1, default: 0};
  localparam command_t Queued = '{queued: 1, default: 0};
  localparam command_t Short = '{short_address: 1, default: 0};

  // `log` is the address's low byte, and `subcommand` is in the count's high byte.
  function automatic command_t classify(logic [7:0] code, logic [7:0] feature, logic [7:0] log,
                                        logic [4:0] subcommand);
    // Logs E0 and E1 carry SCT commands, and SCT WRITE SAME puts its data into sectors.
    command_t write_log = log inside {8'he0, 8'he1} ? Refused : OtherOut;
    case (code)
      8'h20, 8'h21, 8'hc4, 8'hc8, 8'hc9: return Read | Short;  // SECTORS, MULTIPLE, DMA
      8'h24, 8'h25, 8'h29: return Read;  // the same, EXT
      8'h60: return Read | Queued;
      8'h30, 8'h31, 8'hc5, 8'hca, 8'hcb: return Write | Short;
      8'h34, 8'h35, 8'h39, 8'h3d, 8'hce: return Write;  // EXT, and with FUA
      8'h61: return Write | Queued;

      8'h00, 8'h0b, 8'h10, 8'h70: return NoData;  // NOP, REQUEST SENSE, RECALIBRATE, SEEK
      8'h27, 8'h37, 8'h78, 8'hf8, 8'hf9: return NoData;  // the highest address
      8'h40, 8'h41, 8'h42: return NoData;  // READ VERIFY
      8'h77, 8'h90, 8'h91: return NoData;  // date and time, diagnostic, parameters
      8'hc6, 8'hef: return NoData;  // SET MULTIPLE, SET FEATURES
      8'he0, 8'he1, 8'he2, 8'he3, 8'he5, 8'he6: return NoData;  // power
      8'he7, 8'hea: return NoData;  // FLUSH CACHE
      8'h5b, 8'hf3, 8'hf5: return NoData;  // TRUSTED and SECURITY
      8'ha1, 8'hec: return OtherIn;  // IDENTIFY
      8'h2f, 8'h47: return OtherIn;  // READ LOG
      8'h5c, 8'h5d: return OtherIn;  // TRUSTED RECEIVE
      8'h06: return OtherOut;  // TRIM
      8'h5e, 8'h5f, 8'hf1, 8'hf2, 8'hf4, 8'hf6: return OtherOut;  // TRUSTED SEND and SECURITY
      8'h92, 8'h93: return OtherOut;  // DOWNLOAD MICROCODE
      8'h3f, 8'h57: return write_log;
      8'h63: return feature[3:0] == 4'd5 ? NoData | Queued : Refused;  // SET FEATURES
      8'h64: return subcommand == 5'd0 ? OtherOut | Queued : Refused;  // TRIM
      8'h65: return subcommand == 5'd1 ? OtherIn | Queued : Refused;  // READ LOG
      8'hb0: begin  // SMART
        case (feature)
          8'hd0, 8'hd1, 8'hd5: return OtherIn;
          8'hd2, 8'hd3, 8'hd4, 8'hd8, 8'hd9, 8'hda, 8'hdb: return NoData;
          8'hd6: return write_log;
          default: return Refused;
        endcase
      end
      default: return Refused;
    endcase
  endfunction

endpackage
