# One cipher module by itself: QT_SOURCES and QT_IDENTITY in, synthesised.dcp out.
source [file join [file dirname [info script]] common.tcl]

read_sources
read_xdc -mode out_of_context [list $scripts/region.xdc]
synth_design -mode out_of_context -part $part -top qt_region \
  -generic Identity=32'h$env(QT_IDENTITY)
write_checkpoint -force synthesised.dcp
