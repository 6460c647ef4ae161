# Each slot has twelve of the device's 40 clock regions. The static design keeps the two middle rows,
# which hold the 100G MAC, and the right column, which holds PCIe, ICAP and the clients' lanes.

# Only logic, RAM and DSPs: the pins and clock buffers among them stay static.
proc make_slot {name cell rows} {
  set regions {}
  foreach row $rows {
    foreach column {0 1 2 3} {lappend regions X${column}Y$row}
  }
  set pblock [create_pblock $name]
  add_cells_to_pblock $pblock [required $cell [get_cells $cell]]
  foreach kind {SLICE RAMB18 RAMB36 DSP48E2} {
    set sites [get_sites -of_objects [get_clock_regions $regions] -filter "NAME =~ ${kind}_X*"]
    set xs {}
    set ys {}
    foreach site [required "$kind in $name" $sites] {
      regexp {_X(\d+)Y(\d+)$} $site -> x y
      lappend xs $x
      lappend ys $y
    }
    set xs [lsort -integer $xs]
    set ys [lsort -integer $ys]
    set first ${kind}_X[lindex $xs 0]Y[lindex $ys 0]
    set last ${kind}_X[lindex $xs end]Y[lindex $ys end]
    resize_pblock $pblock -add $first:$last
  }
  set_property SNAPPING_MODE ON $pblock
}

make_slot slot0 u_slot_0 {0 1 2}
make_slot slot1 u_slot_1 {5 6 7}
