"""What the shell and the cipher modules may cost."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from qtrunk_fpga.synth.cells import Area

SHELL = "shell"

MAX_LEVELS = 6  # LUTs between registers, which stand in for timing at 322 MHz
MAX_LUTS = {"aes-gcm": 13_600 * 8}  # per 128 bits per clock, at 512 in each direction
WITHOUT_BLOCK_RAM = {"aes-gcm", "camellia-gcm"}  # their LUT counts include all their memory
MAX_LUTS_PER_BIT = {"ascon": 75}  # per clock, sustained

# The VCU108's XCVU095 must hold the shell and two of the largest module, with room to route.
DEVICE = Area(luts=537_600, flip_flops=1_075_200, block_rams=1728, dsps=768)
MAX_SHARE = 0.55


@dataclass(frozen=True)
class Figures:
    area: Area
    levels: int
    bits_per_clock: float | None = None  # of payload, both directions added


def device_share(designs: Mapping[str, Figures]) -> tuple[float, float] | None:
    """Of the LUTs and of the block RAM, if the shell and a module are among `designs`."""
    modules = [figures.area for name, figures in designs.items() if name != SHELL]
    if SHELL not in designs or not modules:
        return None
    total = designs[SHELL].area + max(modules, key=lambda area: area.luts) * 2
    return total.luts / DEVICE.luts, total.block_rams / DEVICE.block_rams


def faults(designs: Mapping[str, Figures]) -> Iterator[str]:
    for name, figures in designs.items():
        if figures.levels > MAX_LEVELS:
            yield f"{name} has {figures.levels} levels, over {MAX_LEVELS}"
        limit: float | None = MAX_LUTS.get(name)
        if name in MAX_LUTS_PER_BIT and figures.bits_per_clock:
            limit = MAX_LUTS_PER_BIT[name] * figures.bits_per_clock
        if limit and figures.area.luts > limit:
            yield f"{name} has {figures.area.luts:,} LUTs, over {limit:,.0f}"
    if max(device_share(designs) or [0]) > MAX_SHARE:
        yield f"the shell and two modules take more than {MAX_SHARE:.0%} of the device"
