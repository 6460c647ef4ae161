// A cipher module as a reconfigurable partition. Its ports are plain vectors, so that their names
// are the same in the static design's black box and in every module, each synthesised apart.
`ifdef QT_STATIC
(* black_box *)
`endif
module qt_region #(
    parameter logic [31:0] Identity = 32'd1
) (
    input  logic                                      clk_i,
    input  logic [$bits(qt_slot_pkg::slot_req_t)-1:0] req_i,
    output logic [$bits(qt_slot_pkg::slot_rsp_t)-1:0] rsp_o
);

`ifndef QT_STATIC
  qt_cipher #(.Identity(Identity)) u_cipher (.*);
`endif

endmodule
