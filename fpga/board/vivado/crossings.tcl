# Every path between two clocks. Each is named by the registers where it ends, and bounded, never
# cut, so a crossing that is not listed here fails timing. Block RAM has no such path.

proc crossing {nanoseconds pattern} {
  set by_clock {}
  set cells [get_cells -hierarchical -filter "IS_SEQUENTIAL && NAME =~ $pattern"]
  foreach cell [required $pattern $cells] {
    dict lappend by_clock [get_clocks -of_objects $cell] $cell
  }
  dict for {clock ends} $by_clock {
    set others [get_clocks -filter "NAME != $clock"]
    set_max_delay -datapath_only -from $others -to [get_cells $ends] $nanoseconds
  }
}

# Every qt_sync. Within the shortest period, a Gray code never has two bits under way.
crossing 3.1 */meta_q_reg*

# The LUT RAM of each qt_cdc_fifo. A row is read three cycles or more after it was written.
crossing 6.2 */u_arrivals/u_ram/data_o_reg*
crossing 6.2 *.u_findings/u_ram/data_o_reg*
crossing 6.2 */u_icap/u_steps/u_ram/data_o_reg*
crossing 6.2 */u_icap/u_verdicts/u_ram/data_o_reg*

# qt_bus_crossing's data stands still for two cycles or more before it is sampled.
crossing 4.0 */u_host/*/taken_q_reg*
crossing 4.0 */u_host/*/result_q_reg*

# So does the generator's frame size.
crossing 6.4 *.u_generator/bytes_q_reg*
crossing 6.4 *.u_generator/left_q_reg*
crossing 6.4 *.u_generator/wire_q_reg*

# The MACs synchronise their own crossings, and leave it to the design to bound them.
proc crossings_inside {core} {
  set families [list [get_clocks system]]
  foreach output {TXOUTCLK RXOUTCLK} {
    set pattern $core/*CHANNEL_PRIM_INST/$output
    set pins [required $pattern [get_pins -hierarchical -filter "NAME =~ $pattern"]]
    lappend families [get_clocks -include_generated_clocks -of_objects $pins]
  }
  foreach {to one other} {0 1 2  1 0 2  2 0 1} {
    set ends [filter [all_registers -clock [lindex $families $to]] "NAME =~ $core/*"]
    foreach from [list $one $other] {
      set_max_delay -datapath_only -from [lindex $families $from] -to [required $core $ends] 3.1
    }
  }
}

crossings_inside u_clients/*.u_mac
crossings_inside u_line/u_mac
