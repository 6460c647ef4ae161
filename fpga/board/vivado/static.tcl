# The static design, from QT_SOURCES and QT_STAMP. It is routed around the module in the folder
# QT_FIRST, locked as static.dcp, and written as a full bitstream with both slots blank.
source [file join [file dirname [info script]] common.tcl]

create_project -in_memory -part $part
source $scripts/cores.tcl
read_sources
synth_design -part $part -top qt_vcu108 -verilog_define QT_STATIC -generic Stamp=64'h$env(QT_STAMP)

set lanes [get_cells -hierarchical -filter "NAME =~ u_clients/*CHANNEL_PRIM_INST"]
reset_property LOC [required "the clients' lanes" $lanes]
read_xdc [list $scripts/pins.xdc]
source $scripts/crossings.tcl

set_property HD.RECONFIGURABLE true [get_cells $slots]
source $scripts/floorplan.tcl
fill_slots $env(QT_FIRST)/synthesised.dcp
implement first
report_cdc -details -file crossings.txt
write_checkpoint -force $env(QT_FIRST)/routed.dcp

foreach slot $slots {update_design -cell $slot -black_box}
lock_design -level routing
write_checkpoint -force static.dcp

foreach slot $slots {update_design -cell $slot -buffer_ports}
place_design
route_design
require_timing blank
write_checkpoint -force blank.dcp
close_project

pr_verify -initial $env(QT_FIRST)/routed.dcp -additional blank.dcp
open_checkpoint blank.dcp
write_bitstreams qtrunk
write_cfgmem -force -format mcs -size 128 -interface BPIx16 -loadbit {up 0 qtrunk.bit} qtrunk.mcs
