# Stands in for Vivado: it runs a script, and records each command as a line of JSON in RECORD.
# Queries are answered from the elaborated top, whose names are in the Tcl file DESIGN.
# SLACK, as in "module hold -0.01", spoils one step's timing, and LICENCE is every core's.

source $env(DESIGN)
set record [open $env(RECORD) a]
fconfigure $record -buffering line
set script [lindex $argv [expr {[lsearch $argv -source] + 1}]]

proc note {command arguments} {
  set words {}
  foreach word [list [file tail [pwd]] $command {*}$arguments] {
    lappend words \"[string map {\\ \\\\ \" \\\" \n \\n} $word]\"
  }
  puts $::record \[[join $words ,]\]
}

proc option {arguments name} {
  set index [lsearch -exact $arguments $name]
  return [expr {$index < 0 ? "" : [lindex $arguments $index+1]}]
}

proc matching {names pattern} {
  lsearch -all -inline -glob $names [string map {[ \\[ ] \\]} $pattern]
}

proc filter {names expression} {
  if {[regexp {^NAME != (\S+)$} $expression -> name]} {
    return [lsearch -all -inline -not -exact $names $name]
  }
  if {![regexp {^(IS_SEQUENTIAL && )?NAME =~ (\S+)$} $expression -> - pattern]} {
    error "no such filter: $expression"
  }
  return [matching $names $pattern]
}

proc query {names arguments} {
  if {"-filter" in $arguments} {return [filter $names [option $arguments -filter]]}
  set found {}
  foreach pattern [lindex $arguments end] {
    if {![llength [set matches [matching $names $pattern]]]} {error "nothing is named $pattern"}
    lappend found {*}$matches
  }
  return $found
}

proc get_ports {args} {query $::ports $args}
proc get_pins {args} {query [dict keys $::clock_of] $args}
proc get_cells {args} {query [concat $::instances [dict keys $::clock_of]] $args}
proc get_clock_regions {names} {return $names}
proc current_design {} {return design}
proc get_ips {{name all}} {return $name}
proc get_timing_paths {check} {return [string range $check 1 end]}

proc get_clocks {args} {
  if {"-of_objects" ni $args} {return [query [lsort -unique [dict values $::clock_of]] $args]}
  set objects [option $args -of_objects]
  return [lsort -unique [lmap object $objects {dict get $::clock_of $object}]]
}

proc all_registers {- clocks} {
  dict keys [dict filter $::clock_of script {- clock} {expr {$clock in $clocks}}]
}

# Each clock region has ten by ten sites of each kind.
proc get_sites {args} {
  set sites {}
  foreach region [option $args -of_objects] {
    scan $region X%dY%d x y
    foreach kind {SLICE RAMB18 RAMB36 DSP48E2} {
      lappend sites ${kind}_X[expr {10 * $x + 9}]Y[expr {10 * $y + 9}]
      lappend sites ${kind}_X[expr {10 * $x}]Y[expr {10 * $y}]
    }
  }
  return [query $sites $args]
}

proc report_timing_summary {args} {
  set ::timed [uplevel 1 {set name}]
  note report_timing_summary $::timed
  if {$::env(SLACK) eq "$::timed pulse"} {return "Timing constraints are not met."}
  return "All user specified timing constraints are met."
}

proc get_property {name object} {
  switch $name {
    USED_LICENSE_KEYS {return "{xxv_eth_mac_pcs@2019.05 $::env(LICENCE)} {cmac@2020.05 bought}"}
    SLACK {
      lassign $::env(SLACK) step check slack
      return [expr {$step eq $::timed && $check eq $object ? $slack : 0.0}]
    }
    default {error "no such property: $name"}
  }
}

proc exists {files} {
  foreach file $files {if {![file exists $file]} {error "no such file: $file"}}
}

proc create {file {content ""}} {
  set channel [open $file wb]
  puts -nonewline $channel $content
  close $channel
}

# What a command does besides being recorded.
set effects {
  read_verilog {exists [lindex $args end]}
  read_checkpoint {exists [lrange $args end end]}
  open_checkpoint {exists $args}
  pr_verify {exists [list [option $args -initial] [option $args -additional]]}
  write_checkpoint {create [lindex $args end]}
  write_cfgmem {create [lindex $args end]}
  create_pblock {return [lindex $args 0]}
  read_xdc {
    if {"-mode" in $args} {set ::ports clk_i}
    uplevel #0 source [lindex $args end]
  }
  write_bitstream {
    create [lindex $args end]
    foreach kind {slot0_partial slot0_partial_clear slot1_partial slot1_partial_clear} {
      set name [file rootname [lindex $args end]]_$kind
      create $name.bin "\xaa\x99\x55\x66[format %-96s [file tail [pwd]]/$name]"
    }
  }
}
foreach command {
  add_cells_to_pblock close_project create_clock create_ip create_project generate_target
  lock_design opt_design phys_opt_design place_design report_cdc report_utilization reset_property
  resize_pblock route_design set_false_path set_max_delay set_property synth_design synth_ip
  update_design
} {dict set effects $command {}}
dict for {command effect} $effects {proc $command {args} "note $command \$args\n$effect"}

source $script
