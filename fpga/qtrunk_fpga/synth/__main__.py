"""`make synth`, and the same flow on any block."""

from pathlib import Path

import click

from qtrunk.errors import QtrunkError
from qtrunk_fpga import shell
from qtrunk_fpga.module import MODULES, TOP, Module, shipped_folders
from qtrunk_fpga.paths import BUILD
from qtrunk_fpga.synth import MAX_LEVELS, Area, Netlist, synthesise
from qtrunk_fpga.verilate import BuildError

NETLISTS = BUILD / "synth"
SHELL = "shell"


def _describe(area: Area) -> str:
    return (
        f"{area.luts:,} LUTs ({area.ram_luts:,} as RAM), {area.flip_flops:,} flip-flops, "
        f"{area.block_rams:g} block RAMs, {area.dsps} DSPs"
    )


def _report(name: str, netlist: Netlist, blocks: bool) -> list[str]:
    """Prints the figures, and returns what is wrong with them."""
    click.echo(f"{name}: {_describe(netlist.area)}, {netlist.levels} levels")
    too_long = [path for path in netlist.paths if path.levels > MAX_LEVELS]
    for path in too_long[:40] or netlist.paths[: 8 if blocks else 1]:
        click.echo(f"  {path.levels} levels: {path.start} -> {path.end}")
    if blocks:
        for block, area in netlist.blocks.items():
            click.echo(f"  {area.luts:>7,} LUTs {area.flip_flops:>7,} flip-flops  {block}")
    return [f"{name} has more than {MAX_LEVELS} levels"] if too_long else []


def _whole(name: str) -> tuple[str, list[Path]]:
    if name == SHELL:
        return "qt_shell", shell.sources()
    return TOP, list(Module.read(MODULES / name).sources)


@click.command()
@click.argument("names", nargs=-1)
@click.option("--top", help="Map this module alone; NAMES are then its source files, in order.")
@click.option("--of", help="With --top: take the sources of the shell or of this cipher module.")
@click.option("-G", "overrides", multiple=True, metavar="NAME=VALUE", help="Set a parameter.")
@click.option("--block-ram", is_flag=True, help="Allow block RAM, as the shell always does.")
@click.option("--blocks", is_flag=True, help="Show the area of each block, and more paths.")
def main(
    names: tuple[str, ...],
    top: str | None,
    of: str | None,
    overrides: tuple[str, ...],
    block_ram: bool,
    blocks: bool,
) -> None:
    """Maps the shell and each cipher module, or those in NAMES, into build/synth/."""
    faults = []
    try:
        if top:
            designs = {top: (top, [*(_whole(of)[1] if of else ()), *map(Path, names)])}
        else:
            everything = [SHELL, *(folder.name for folder in shipped_folders())]
            designs = {name: _whole(name) for name in names or everything}
        for name, (module, sources) in designs.items():
            path = NETLISTS / f"{name}.json"
            synthesise(
                module,
                sources,
                path,
                parameters=dict(override.partition("=")[::2] for override in overrides),
                block_ram=block_ram or SHELL in (name, of),
            )
            faults += _report(name, Netlist(path), blocks)
    except (QtrunkError, BuildError, OSError) as error:
        raise click.ClickException(str(error)) from None
    if faults:
        raise click.ClickException("; ".join(faults))


main()
