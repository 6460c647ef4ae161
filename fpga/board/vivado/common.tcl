# What the steps share. Each runs in its own folder, and takes its settings from the environment.

set part xcvu095-ffva2104-2-e
set scripts [file dirname [file normalize [info script]]]
set slots {u_slot_0 u_slot_1}

# Vivado only warns of a name that matches nothing, and would go on without the constraint.
proc required {what objects} {
  if {[llength $objects] == 0} {error "nothing in the design matches $what"}
  return $objects
}

proc read_sources {} {
  read_verilog -sv [split $::env(QT_SOURCES) "\n"]
}

proc fill_slots {checkpoint} {
  foreach slot $::slots {read_checkpoint -cell $slot $checkpoint}
}

proc require_timing {name} {
  set summary [report_timing_summary -max_paths 20 -return_string]
  set report [open $name.timing.txt w]
  puts $report $summary
  close $report
  foreach check {setup hold} {
    set slack [get_property SLACK [required "a $check path" [get_timing_paths -$check]]]
    if {$slack < 0} {error "$name misses timing: $check slack is $slack ns; see $name.timing.txt"}
  }
  # Pulse widths and skews have no paths.
  if {![string match "*All user specified timing constraints are met*" $summary]} {
    error "$name misses timing; see $name.timing.txt"
  }
}

proc implement {name} {
  opt_design
  place_design
  phys_opt_design
  route_design
  report_utilization -hierarchical -hierarchical_depth 2 -file $name.area.txt
  require_timing $name
}

# Writes NAME.bit, and for each slot NAME_slotN_partial.bin and NAME_slotN_partial_clear.bin.
proc write_bitstreams {name} {
  set_property -dict {
    BITSTREAM.GENERAL.COMPRESS true
    BITSTREAM.CONFIG.EXTMASTERCCLK_EN DIV-1
    BITSTREAM.CONFIG.BPI_SYNC_MODE Type1
    BITSTREAM.READBACK.SECURITY Level1
  } [current_design]
  write_bitstream -force -bin_file $name.bit
}
