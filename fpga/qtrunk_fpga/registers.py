"""Generates the register block, its codes and its reference page from SystemRDL."""

from collections.abc import Iterator

from peakrdl_markdown import MarkdownExporter
from peakrdl_regblock import RegblockExporter
from peakrdl_regblock.cpuif.passthrough import PassthroughCpuif
from peakrdl_regblock.udps import ALL_UDPS
from systemrdl.node import AddrmapNode

from qtrunk_fpga import shell
from qtrunk_fpga.register_map import encodings, load


def enumerations(top: AddrmapNode) -> Iterator[str]:
    """PeakRDL's own package leaves out the codes of external registers."""
    for name, (width, codes) in encodings(top).items():
        members = [
            f"{name}_{code}".title().replace("_", "") + f" = {codes[code]}" for code in codes
        ]
        yield f"  typedef enum logic [{width - 1}:0] {{{', '.join(members)}}} {name}_e;"


def codes_package(top: AddrmapNode) -> Iterator[str]:
    yield "package qt_codes_pkg;"
    yield f"  localparam logic [63:0] BuildIdentity = 64'h{shell.build_identity()};"
    yield from enumerations(top)
    yield "endpackage\n"


def main() -> None:
    top = load(*ALL_UDPS)
    shell.GENERATED.mkdir(parents=True, exist_ok=True)
    RegblockExporter().export(
        top,
        str(shell.GENERATED),
        cpuif_cls=PassthroughCpuif,
        retime_read_fanin=True,
        retime_read_response=True,
    )
    MarkdownExporter().export(top, str(shell.GENERATED / "registers.md"))
    (shell.GENERATED / "qt_codes_pkg.sv").write_text("\n".join(codes_package(top)))


if __name__ == "__main__":
    main()
