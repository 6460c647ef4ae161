import click

from qtrunk_lab.bench import changes, cluster, faces, fleet, flood, start

BENCHMARKS = {
    "start": start,
    "changes": changes,
    "faces": faces,
    "fleet": fleet,
    "flood": flood,
    "cluster": cluster,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(names: tuple[str, ...]) -> None:
    """Runs the named benchmarks, or all. They need a quiet machine."""
    for name in names or BENCHMARKS:
        BENCHMARKS[name].run()


main()
