"""Maps RTL to UltraScale cells with Yosys, and measures the netlist."""

from qtrunk_fpga.synth.flow import synthesise
from qtrunk_fpga.synth.netlist import Area, Netlist

__all__ = ["MAX_LEVELS", "Area", "Netlist", "synthesise"]

MAX_LEVELS = 6  # LUTs between registers, which stand in for timing at 322 MHz
