"""Maps RTL to UltraScale cells with Yosys, and measures the netlist."""

from qtrunk_fpga.synth.budgets import MAX_LEVELS
from qtrunk_fpga.synth.cells import Area
from qtrunk_fpga.synth.flow import synthesise
from qtrunk_fpga.synth.netlist import Netlist

__all__ = ["MAX_LEVELS", "Area", "Netlist", "synthesise"]
