// The cells and blocks side by side, so that one build serves all. Each rig has its own clock.
module qt_blocks_bench;

  qt_buffers_rig buffers ();
  qt_commit_rig commit ();
  qt_crossing_rig crossing ();
  qt_word_packer_rig word_packer ();
  qt_collector_rig collector ();
  qt_counters_rig counters ();

  qt_ingress_rig ingress ();
  qt_packer_rig packer ();
  qt_router_rig router ();
  qt_framer_rig framer ();

  qt_line_buffer_rig line_buffer ();
  qt_deframer_rig deframer ();
  qt_verifier_rig verifier ();
  qt_unpacker_rig unpacker ();
  qt_egress_rig egress ();

endmodule
