# The vendor's cores. fpga/board/models/ has a stand-in for each.

proc make_core {kind name settings} {
  create_ip -vendor xilinx.com -library ip -name $kind -module_name $name -dir cores
  set core [get_ips $name]
  set properties {}
  dict for {key value} $settings {lappend properties CONFIG.$key $value}
  set_property -dict $properties $core
  generate_target all $core
}

# Without this, a missing licence shows only at write_bitstream, hours later.
proc require_licence {name feature} {
  set keys [get_property USED_LICENSE_KEYS [get_ips $name]]
  if {[regexp -nocase "${feature}@\\S+ design_linking" $keys]} {
    error "Vivado has no licence for $feature that allows a bitstream"
  }
}

file mkdir cores

# One core serves all ten ports. static.tcl moves its copies from this lane to their own.
make_core xxv_ethernet qt_client_mac {
  CORE {Ethernet MAC+PCS/PMA 64-bit}
  LINE_RATE 10
  BASE_R_KR BASE-R
  NUM_OF_CORES 1
  DATA_PATH_INTERFACE {AXI Stream}
  INCLUDE_AXI4_INTERFACE 0
  INCLUDE_SHARED_LOGIC 0
  GT_TYPE GTH
  GT_REF_CLK_FREQ 156.25
  GT_DRP_CLK 125
  GT_GROUP_SELECT Quad_X0Y6
  LANE1_GT_LOC X0Y24
}

make_core cmac qt_line_mac {
  CMAC_CAUI4_MODE 1
  NUM_LANES 4
  GT_TYPE GTY
  CMAC_CORE_SELECT CMAC_SITE_X0Y1
  GT_GROUP_SELECT X0Y12~X0Y15
  GT_REF_CLK_FREQ 156.25
  GT_DRP_CLK 125
  USER_INTERFACE AXIS
  ENABLE_AXI_INTERFACE 0
  ENABLE_PIPELINE_REG 1
  INCLUDE_RS_FEC 0
  TX_FLOW_CONTROL 0
  RX_FLOW_CONTROL 0
}

make_core xdma qt_xdma {
  mode_selection Advanced
  pcie_blk_locn X0Y0
  en_gt_selection true
  select_quad GTH_Quad_225
  pl_link_cap_max_link_width X1
  pl_link_cap_max_link_speed 8.0_GT/s
  axisten_freq 250
  dedicate_perst false
  cfg_mgmt_if false
  xdma_axi_intf_mm AXI_Stream
  axilite_master_en true
  axilite_master_size 1
  axilite_master_scale Megabytes
  pciebar2axibar_axil_master 0x00000000
  pf0_device_id 8031
}

require_licence qt_client_mac xxv_eth_mac_pcs
require_licence qt_line_mac cmac
synth_ip [get_ips]
