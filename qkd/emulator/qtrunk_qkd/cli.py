"""`qtrunk emulator`: runs the emulated QKD network, and disturbs it."""

import ipaddress
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from qtrunk.qkd import Span

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Number(click.FloatRange):
    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number: float = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("nan is not a number", param, ctx)
        return number


_KEY_RATE = _Number(0, 1e12)
_KEY_COUNT = click.IntRange(0, 10**9)
_folder_option = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The emulator's folder, for its certificates and emulator.json.",
)


@click.group("emulator")
def command() -> None:
    """Run an emulated QKD network, and disturb it."""


@command.command(context_settings={"show_default": True})
@_folder_option
@click.option("--topology", "topology_file", type=_FILE, help="A network other than the ring.")
@click.option("--key-rate", type=_KEY_RATE, metavar="BITS_PER_S", help="Every span's key rate.")
@click.option("--initial-keys", type=_KEY_COUNT, default=100, help="Keys in each pool at start.")
@click.option("--pool-keys", type=_KEY_COUNT, default=10_000, help="Keys that a pool can hold.")
@click.option("--bind", default="127.0.0.1", metavar="IP", help="The address to listen on.")
@click.option("--advertise", metavar="HOST", help="The address for clients, if that differs.")
@click.option("--port", type=click.IntRange(1, 65535), help="The first port; else free ones.")
@click.option("--issued", is_flag=True, help="Make no certificate or file; needs --port.")
@click.option("--quirk", multiple=True, metavar="NAME[=VALUE]", help="Misbehave; repeatable.")
def run(
    folder: Path,
    topology_file: Path | None,
    key_rate: float | None,
    initial_keys: int,
    pool_keys: int,
    bind: str,
    advertise: str | None,
    port: int | None,
    issued: bool,
    quirk: tuple[str, ...],
) -> None:
    """Serve one ETSI GS QKD 014 KME per node, and print their addresses as JSON."""
    import uvloop

    from qtrunk_qkd import emulator, topology
    from qtrunk_qkd.network import Network
    from qtrunk_qkd.quirks import Quirks

    try:
        bound = ipaddress.ip_address(bind)
    except ValueError:
        raise click.BadParameter(f"{bind!r} is not an IP address", param_hint="--bind") from None
    if bound.is_unspecified and advertise is None:
        raise click.UsageError(f"--bind {bind} needs --advertise, the address that clients use")
    if issued and port is None:
        raise click.UsageError("--issued needs --port, the one that the certificates were made for")
    quirks = Quirks.parse(quirk)
    described = topology.load(topology_file or topology.RING)
    if key_rate is not None:
        for span in described.spans:
            span.key_rate_bps = key_rate
    network = Network(described, initial_keys, pool_keys)
    address = emulator.Address(bind, advertise or str(bound), port)
    uvloop.run(emulator.run(folder, described, network, quirks, address, issued))


def _describe(span: "Span") -> str:
    return f"{span.id} {span.status}: {span.key_rate_bps:g} b/s, QBER {span.qber_percent:g}%"


@command.command()
@_folder_option
@click.argument("span_id", metavar="SPAN")
@click.option("--cut/--mend", default=None, help="Cut the fibre, or mend it.")
@click.option("--qber", type=_Number(0, 50), metavar="PERCENT", help="From 11 on, no key is left.")
@click.option("--usual-qber", is_flag=True, help="Undo --qber.")
@click.option("--key-rate", type=_KEY_RATE, metavar="BITS_PER_S", help="A new key rate.")
def span(
    folder: Path,
    span_id: str,
    cut: bool | None,
    qber: float | None,
    usual_qber: bool,
    key_rate: float | None,
) -> None:
    """Change a span of a running emulator, and show it."""
    import asyncio

    from qtrunk_qkd import remote
    from qtrunk_qkd.etsi015 import LinkChange

    if usual_qber and qber is not None:
        raise click.UsageError("give --qber or --usual-qber, not both")
    change = LinkChange(
        qtrunk_cut=cut, qtrunk_qber_percent="usual" if usual_qber else qber, skr=key_rate
    )
    click.echo(_describe(asyncio.run(remote.change(folder, span_id, change))))


@command.command()
@_folder_option
@click.argument("csv_file", type=_FILE)
@click.option("--speed", type=_Number(1e-3), default=1, help="How many times faster to replay.")
def replay(folder: Path, csv_file: Path, speed: float) -> None:
    """Replay measured key rates into a running emulator.

    CSV_FILE has the columns time_s, span, key_rate_bps and, optionally, qber_percent.
    """
    import asyncio

    from qtrunk_qkd import remote

    def report(elapsed_s: float, span: "Span") -> None:
        click.echo(f"{elapsed_s:10.3f} s  {_describe(span)}")

    asyncio.run(remote.replay(folder, csv_file, speed, report))
