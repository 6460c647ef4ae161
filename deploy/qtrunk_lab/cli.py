"""`qtrunk lab`."""

import math
from pathlib import Path

import click

from qtrunk_lab.options import ENGINES, NODES, Options


def _node(name: str) -> str:
    if name.lower() not in NODES:
        raise click.BadParameter(f"{name!r} is not one of {', '.join(NODES)}")
    return name.lower()


def _engines(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    common, own = ENGINES[0], {}
    for value in values:
        node, _equals, engine = value.lower().rpartition("=")
        if engine not in ENGINES:
            raise click.BadParameter(f"{engine!r} is not one of {', '.join(ENGINES)}")
        if node:
            own[_node(node)] = engine
        else:
            common = engine
    return dict.fromkeys(NODES, common) | own


def _nodes(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    names = [name.strip() for value in values for name in value.split(",")]
    return NODES if "all" in names else tuple(map(_node, names))


@click.command("lab")
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where lab.json and the lab's other files go.  [default: a temporary folder]",
)
@click.option(
    "--engine",
    "engines",
    multiple=True,
    callback=_engines,
    metavar="[NODE=]rtl|cpu",
    help="Simulated boards or the software engine, for all nodes or for one.  [default: rtl]",
)
@click.option(
    "--key-rate",
    type=click.FloatRange(0, 1e12),
    metavar="BITS_PER_S",
    help="Every span's secret key rate.  [default: by each span's loss]",
)
@click.option(
    "--hosts",
    is_flag=True,
    help="A network namespace on each node's client port 0; no frames are generated. Needs root.",
)
@click.option("--no-traffic", is_flag=True, help="Generate no frames.")
@click.option("--no-prometheus", is_flag=True, help="Start no Prometheus.")
@click.option(
    "--opendaylight",
    is_flag=True,
    help="Mount the controller in an OpenDaylight. The first use fetches Java and builds it.",
)
@click.option(
    "--allow-unprotected",
    "unprotected",
    multiple=True,
    callback=_nodes,
    metavar="NODE,...|all",
    help="Let these nodes use xor and plain, which protect nothing.",
)
def command(
    folder: Path | None,
    engines: dict[str, str],
    key_rate: float | None,
    hosts: bool,
    no_traffic: bool,
    no_prometheus: bool,
    opendaylight: bool,
    unprotected: tuple[str, ...],
) -> None:
    """Run three nodes, an emulated QKD ring, a controller and Prometheus, until Ctrl-C."""
    if key_rate is not None and math.isnan(key_rate):
        raise click.BadParameter("nan is not a number", param_hint="'--key-rate'")
    from qtrunk_lab import prometheus
    from qtrunk_lab.foreground import run

    options = Options(
        node_engines=engines,
        key_rate=key_rate,
        traffic=not no_traffic,
        hosts=hosts,
        prometheus=not no_prometheus and prometheus.find_program() is not None,
        opendaylight=opendaylight,
        unprotected=unprotected,
    )
    run(folder, options)
