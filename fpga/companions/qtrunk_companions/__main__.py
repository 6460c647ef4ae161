"""Lints, maps and times the companion designs: `python -m qtrunk_companions`."""

import importlib
from collections.abc import Iterator

import click

from qtrunk_companions import model
from qtrunk_companions.design import Budget, Design, all_designs, families
from qtrunk_fpga.paths import BUILD
from qtrunk_fpga.synth import Netlist, synthesise
from qtrunk_fpga.verilate import BuildError


def _chosen(names: tuple[str, ...]) -> list[Design]:
    designs = all_designs()
    if unknown := set(names) - set(designs):
        raise click.UsageError(f"{min(unknown)} is not one of {', '.join(designs)}")
    return [designs[name] for name in names or designs]


def excesses(netlist: Netlist, budget: Budget) -> Iterator[str]:
    for what, used, limit in (
        ("LUTs", netlist.area.luts, budget.luts),
        ("levels", netlist.levels, budget.levels),
        ("block RAMs", netlist.area.block_rams, budget.block_rams),
        ("DSPs", netlist.area.dsps, budget.dsps),
    ):
        if used > limit:
            yield f"{used:,} {what}, over {limit:,}"


@click.group()
def main() -> None:
    """Each command takes the names of designs, and by default works on all."""


@main.command()
@click.argument("names", nargs=-1)
def lint(names: tuple[str, ...]) -> None:
    """Run Verilator's -Wall."""
    for design in _chosen(names):
        model.lint(design)


@main.command()
@click.argument("names", nargs=-1)
@click.option("--blocks", is_flag=True, help="Show the area of each block, and the longest paths.")
def synth(names: tuple[str, ...], blocks: bool) -> None:
    """Map into build/synth/companions/, and fail over budget."""
    row = "{:<24}" + "{:>12}" * 7
    titles = "LUTs", "Budget", "as RAM", "Flip-flops", "Block RAM", "DSPs", "Levels"
    click.echo(row.format("", *titles))
    faults = []
    for design in _chosen(names):
        path, budget = BUILD / f"synth/companions/{design.name}.json", design.budget
        synthesise(
            design.top,
            design.sources(),
            path,
            parameters=design.parameters,
            block_ram=budget.block_rams > 0,
        )
        netlist = Netlist(path)
        area = netlist.area
        counts = area.luts, budget.luts, area.ram_luts, area.flip_flops, area.block_rams, area.dsps
        click.echo(row.format(design.name, *(f"{n:,.10g}" for n in (*counts, netlist.levels))))
        if blocks:
            for longest in netlist.paths[:8]:
                click.echo(f"  {longest.levels} levels: {longest.start} -> {longest.end}")
            for block, part in netlist.blocks.items():
                click.echo(f"  {part.luts:>7,} LUTs {part.flip_flops:>7,} flip-flops  {block}")
        faults += [f"{design.name} has {excess}" for excess in excesses(netlist, budget)]
    if faults:
        raise click.ClickException("; ".join(faults))


@main.command()
@click.argument("names", nargs=-1)
def bench(names: tuple[str, ...]) -> None:
    """Print the figures of each family in NAMES: its bench.py has a main()."""
    for module in families("bench"):
        if not names or module.split(".")[1] in names:
            importlib.import_module(module).main()


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        raise SystemExit(str(error)) from None
