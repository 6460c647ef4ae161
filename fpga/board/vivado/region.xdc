# A module's clock while it is synthesised by itself: 322.265625 MHz.
create_clock -name core -period 3.103 [get_ports {clk_i}]
