# One cipher module in both slots of the static design in the folder QT_STATIC.
source [file join [file dirname [info script]] common.tcl]

# The module that the static design was routed around has this already.
if {![file exists routed.dcp]} {
  open_checkpoint $env(QT_STATIC)/static.dcp
  fill_slots synthesised.dcp
  implement module
  write_checkpoint -force routed.dcp
  close_project
}

pr_verify -initial $env(QT_STATIC)/blank.dcp -additional routed.dcp
open_checkpoint routed.dcp
write_bitstreams module
