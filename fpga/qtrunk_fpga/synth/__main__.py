"""`make synth`, and the same flow on any block."""

from collections.abc import Mapping
from pathlib import Path

import click

from qtrunk.errors import QtrunkError
from qtrunk_fpga import conformance, shell
from qtrunk_fpga.conformance.slot import Violation
from qtrunk_fpga.module import MODULES, TOP, Module, shipped_folders
from qtrunk_fpga.paths import BUILD
from qtrunk_fpga.synth import MAX_LEVELS, Netlist, budgets, synthesise
from qtrunk_fpga.synth.budgets import SHELL, Figures
from qtrunk_fpga.synth.verify import verify
from qtrunk_fpga.verilate import BuildError

NETLISTS = BUILD / "synth"


def _design(name: str) -> tuple[str, list[Path]]:
    if name == SHELL:
        return "qt_shell", shell.sources()
    return TOP, list(Module.read(MODULES / name).sources)


def _profile(netlist: Netlist, blocks: bool) -> None:
    too_long = [path for path in netlist.paths if path.levels > MAX_LEVELS]
    for path in too_long[:40] or netlist.paths[: 8 if blocks else 1]:
        click.echo(f"  {path.levels} levels: {path.start} -> {path.end}")
    if blocks:
        for block, area in netlist.blocks.items():
            click.echo(f"  {area.luts:>7,} LUTs {area.flip_flops:>7,} flip-flops  {block}")


def _simulate(name: str, netlist: Netlist) -> float:
    """Proves the netlist, and returns the bits per clock that the module's RTL sustains."""
    module = Module.read(MODULES / name)
    try:
        if netlist.area.block_rams or netlist.area.dsps:
            click.echo("  the netlist is not simulated: there is no model of block RAM or DSPs")
        else:
            click.echo(f"  the netlist passes {verify(module, netlist):,} vectors, and erases keys")
    except Violation as violation:
        raise QtrunkError(f"the netlist of {name}: {violation}") from None
    return 2 * conformance.check(module.folder, only="throughput").bits_per_clock


def _summarise(designs: Mapping[str, Figures]) -> None:
    row = f"{{:<{max(map(len, designs))}}}" + "{:>12}" * 8
    titles = "LUTs", "as RAM", "Flip-flops", "Block RAM", "DSPs", "Levels", "Bits/clock", "LUTs/bit"
    click.echo("\n" + row.format("", *titles))
    for name, figures in designs.items():
        area, bits = figures.area, figures.bits_per_clock
        counts = area.luts, area.ram_luts, area.flip_flops, area.block_rams, area.dsps
        rates = (f"{bits:,.0f}", f"{area.luts / bits:.1f}") if bits else ("-", "-")
        click.echo(row.format(name, *(f"{n:,.10g}" for n in (*counts, figures.levels)), *rates))
    if share := budgets.device_share(designs):
        click.echo(
            f"\nThe shell and two of the largest module take {share[0]:.1%} of an XCVU095's LUTs "
            f"and {share[1]:.1%} of its block RAM."
        )


@click.command()
@click.argument("names", nargs=-1)
@click.option("--simulate", is_flag=True, help="Run each module's netlist, and time its RTL.")
@click.option("--blocks", is_flag=True, help="Show the area of each block, and more paths.")
@click.option("--top", help="Map this block alone; NAMES are then source files, in order.")
@click.option("--of", help="With --top: take the sources of the shell or of this cipher module.")
@click.option("-G", "overrides", multiple=True, metavar="NAME=VALUE", help="Set a parameter.")
def main(
    names: tuple[str, ...],
    simulate: bool,
    blocks: bool,
    top: str | None,
    of: str | None,
    overrides: tuple[str, ...],
) -> None:
    """Maps the shell and each cipher module, or those in NAMES, into build/synth/."""
    if (of and not top) or (simulate and top):
        raise click.UsageError("--of needs --top, and --simulate needs a whole module")
    parameters = dict(override.partition("=")[::2] for override in overrides)
    figures = {}
    try:
        if top:
            designs = {top: (top, [*(_design(of)[1] if of else ()), *map(Path, names)])}
        else:
            everything = [SHELL, *(folder.name for folder in shipped_folders())]
            designs = {name: _design(name) for name in names or everything}
        for name, design in designs.items():
            path = NETLISTS / f"{name}.json"
            click.echo(f"synth: {name}")
            block_ram = (of or name) not in budgets.WITHOUT_BLOCK_RAM
            synthesise(*design, path, parameters=parameters, block_ram=block_ram)
            netlist = Netlist(path)
            _profile(netlist, blocks)
            bits = _simulate(name, netlist) if simulate and name != SHELL else None
            figures[name] = Figures(netlist.area, netlist.levels, bits)
    except (QtrunkError, BuildError, OSError) as error:
        raise click.ClickException(str(error)) from None
    _summarise(figures)
    if faults := list(budgets.faults(figures)):
        raise click.ClickException("; ".join(faults))


main()
