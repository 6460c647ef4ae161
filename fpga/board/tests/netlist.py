"""The elaborated board top: its ports, its registers as Vivado names them, and their clocks."""

import json
import re
import sys
from functools import cache

from qtrunk_fpga.vcu108 import design
from qtrunk_fpga.verilate import run_tool

# For each black box, the clock of the pins that match. Other inputs are asynchronous, or serial.
# A name that is no pin is a clock inside the core.
PIN_CLOCKS = {
    "qt_client_mac": {
        r"(rx|tx)_axis_.*|ctl_.*|[rt]x_reset_0": "tx_clk_out_0",
        r"stat_.*|gt_reset_rx_done.*|rx_serdes_reset_0": "rx_clk_out_0",
        r"gt_reset_tx_done.*": "reset_controller",
    },
    "qt_line_mac": {
        r"(rx|tx)_axis_.*|ctl_.*|usr_tx_reset": "gt_txusrclk2",
        r"stat_.*|usr_rx_reset": "gt_rxusrclk2",
    },
    "qt_xdma": {r"m_axil_.*|axi_aresetn": "axi_aclk"},
    "ICAPE3": {r"(?!CLK).*": "CLK"},
    "qt_region": {r"req_i|rsp_o": "clk_i"},
    **{primitive: {} for primitive in ("IBUFDS", "BUFG", "IBUFDS_GTE3", "GTHE3_COMMON")},
}
DEEPEST_LUT_RAM = 64
BITWISE = {"$mux", "$and", "$or", "$xor", "$not", "$bwmux"}
NONE = frozenset()


def vivado_name(path):
    """u_a.gen_b[1].u_c.d_q.field is u_a/gen_b[1].u_c/d_q_reg[field]."""
    scopes, register = re.fullmatch(r"\\?((?:(?:u|gen)_[^.]+(?:\.|$))*)(.*)", path).groups()
    scopes = re.sub(r"(\bu_[^.]+)\.", r"\1/", scopes)
    return scopes + re.sub(r"\.(\w+)", r"[\1]", re.sub(r"^\w+", r"\g<0>_reg", register))


class Top:
    def __init__(self, folder, sources=None):
        sources = sources or [*design.sources(), design.REGION]
        (folder / "files").write_text("".join(f'"{path}"\n' for path in sources + design.models()))
        boxes = " ".join(f"--blackboxed-module {name}" for name in PIN_CLOCKS)
        script = (
            f"read_slang -D QT_STATIC --ignore-assertions --unroll-limit 1000000 {boxes} "
            f"--top {design.TOP} -f {folder}/files; opt_clean -purge; write_json {folder}/top.json"
        )
        run_tool(["yosys", "-QT", "-p", script])
        top = json.loads((folder / "top.json").read_bytes())["modules"][design.TOP]
        self.cells, self.memories = top["cells"], top["memories"]
        self.ports = {
            name if len(port["bits"]) == 1 else f"{name}[{index}]": (port["direction"], bit)
            for name, port in top["ports"].items()
            for index, bit in enumerate(port["bits"])
        }
        self.drivers = {
            bit: (name, pin, index)
            for name in self.cells
            for pin, bits in self.pins(name, "output").items()
            for index, bit in enumerate(bits)
        }
        self.inputs = {bit: name for name, (way, bit) in self.ports.items() if way == "input"}
        self.sources, self.cell_sources = cache(self.sources), cache(self.cell_sources)
        sys.setrecursionlimit(20_000)

    def pins(self, name, direction):
        cell = self.cells[name]
        ways = cell["port_directions"]
        return {pin: bits for pin, bits in cell["connections"].items() if ways[pin] == direction}

    def clock(self, name, pin):
        """Named after the pin that drives it."""
        if pin in self.cells[name]["connections"]:
            name, pin, _ = self.drivers[self.cells[name]["connections"][pin][0]]
        return "system" if name == "u_system_clk" else f"{vivado_name(name)}/{pin}"

    def pin_clock(self, name, pin):
        for pattern, clock in PIN_CLOCKS[self.cells[name]["type"]].items():
            if re.fullmatch(pattern, pin):
                return self.clock(name, clock)
        return None

    def sources(self, bit):
        """The clocks, and the input ports, that reach a net within the cycle."""
        if bit not in self.drivers:
            return frozenset([self.inputs[bit]]) if bit in self.inputs else NONE
        name, pin, index = self.drivers[bit]
        kind, pins = self.cells[name]["type"], self.cells[name]["connections"]
        if kind in PIN_CLOCKS:
            return frozenset(filter(None, [self.pin_clock(name, pin)]))
        if kind in BITWISE:
            found = NONE
            for operand in ("A", "B", "S"):
                if bits := pins.get(operand):
                    found |= self.sources(bits[min(index, len(bits) - 1)])
            return found
        return self.cell_sources(name)

    def cell_sources(self, name):
        cell = self.cells[name]
        if cell["type"] == "$dff":
            return frozenset([self.clock(name, "CLK")])
        found = self.reaching(bit for bits in self.pins(name, "input").values() for bit in bits)
        if cell["type"] == "$memrd_v2":
            memory = cell["parameters"]["MEMID"]
            if self.memories[memory.lstrip("\\")]["size"] <= DEEPEST_LUT_RAM:
                found |= {
                    self.clock(other, "CLK")
                    for other, port in self.cells.items()
                    if port["type"] == "$memwr_v2" and port["parameters"]["MEMID"] == memory
                }
        return found

    def reaching(self, bits):
        return NONE.union(*map(self.sources, set(bits)))

    def ends(self):
        """Each register, RAM and clocked pin of a core: its name, clock and sampled nets."""
        for name, cell in self.cells.items():
            inputs = self.pins(name, "input")
            if cell["type"] == "$dff":
                register = vivado_name(name.removeprefix("$driver$"))
                yield register, self.clock(name, "CLK"), inputs["D"]
            elif cell["type"] == "$memwr_v2":
                bits = inputs["ADDR"] + inputs["DATA"] + inputs["EN"]
                yield vivado_name(cell["parameters"]["MEMID"]), self.clock(name, "CLK"), bits
            elif cell["type"] in PIN_CLOCKS:
                for pin, bits in inputs.items():
                    if clock := self.pin_clock(name, pin):
                        yield f"{vivado_name(name)}/{pin}", clock, bits
            else:
                assert "CLK" not in inputs or cell["type"] == "$memrd_v2", cell["type"]

    def crossings(self):
        """Each is a clock or an input port, and a register on another clock that it reaches."""
        ends = self.ends()
        return {
            (start, end) for end, clock, bits in ends for start in self.reaching(bits) - {clock}
        }

    def is_logic(self, bit):
        kind = self.cells[self.drivers[bit][0]]["type"] if bit in self.drivers else "$dff"
        return kind != "$dff" and kind not in PIN_CLOCKS
