"""The card's own registers. Run as a program, it prints the driver's constants as Rust."""

import hashlib

from systemrdl.node import AddrmapNode
from systemrdl.udp import UDPDefinition

from qtrunk_fpga import register_map, shell
from qtrunk_fpga.vcu108.design import REGISTER_DESCRIPTION


def load(*properties: type[UDPDefinition]) -> AddrmapNode:
    return register_map.load(*properties, source=REGISTER_DESCRIPTION)


def layout(card: AddrmapNode) -> int:
    """Changes with whatever a driver has compiled in, and not with a comment."""
    constants = [*register_map.rust_module(register_map.load()), *register_map.rust_module(card)]
    return int(hashlib.sha256("\n".join(constants).encode()).hexdigest()[:8], 16)


def generate() -> None:
    from peakrdl_markdown import MarkdownExporter
    from peakrdl_regblock import RegblockExporter
    from peakrdl_regblock.cpuif.passthrough import PassthroughCpuif
    from peakrdl_regblock.udps import ALL_UDPS

    card = load(*ALL_UDPS)
    shell.GENERATED.mkdir(parents=True, exist_ok=True)
    RegblockExporter().export(
        card,
        str(shell.GENERATED),
        cpuif_cls=PassthroughCpuif,
        retime_read_fanin=True,
        retime_read_response=True,
    )
    MarkdownExporter().export(card, str(shell.GENERATED / "card-registers.md"))
    (shell.GENERATED / "qt_layout_pkg.sv").write_text(
        "package qt_layout_pkg;\n"
        f"  localparam logic [31:0] Layout = 32'h{layout(card):08x};\n"
        "endpackage\n"
    )


if __name__ == "__main__":
    top = load()
    print(*register_map.rust_module(top), f"pub const LAYOUT: u32 = {layout(top)};", sep="\n")
