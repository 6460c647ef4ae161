"""`qtrunk sdls`: files of TC or TM frames, through the SDLS design's RTL."""

from collections import Counter
from functools import cache
from pathlib import Path

import click

from qtrunk.errors import QtrunkError
from qtrunk_companions.sdls import files
from qtrunk_companions.sdls.association import Direction
from qtrunk_companions.sdls.design import sdls
from qtrunk_companions.sdls.sa_file import SaFile
from qtrunk_companions.simulator import Simulator

_SHOWN_REFUSALS = 20
_PATH = click.Path(path_type=Path, readable=False)


@click.group("sdls")
def command() -> None:
    """Protect and unprotect CCSDS frames in simulated logic."""


def _run(direction: Direction, sa: Path, source: Path, target: Path) -> None:
    @cache
    def on_wait() -> None:
        click.echo(f"qtrunk: waiting for another run that uses {sa}", err=True)

    verdicts: Counter[str] = Counter()
    refused = 0
    with source.open("rb") as frames, SaFile(sa, on_wait) as sa_file:
        files.check_paths(sa, source, target)
        board = Simulator(sdls("frames", sa_file.association.sa.cipher))
        for offset, verdict in files.convert(board, sa_file, direction, frames, target):
            verdicts[verdict] += 1
            if verdict not in files.ACCEPTED:
                refused += 1
                if refused <= _SHOWN_REFUSALS:
                    click.echo(f"frame {verdicts.total()}, at byte {offset}: {verdict}", err=True)
    summary = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.items())
    if refused:
        raise QtrunkError(
            f"{source}: refused {refused:,} of {verdicts.total():,} frames ({summary})"
        )
    click.echo(f"{source}: {summary or 'no frames'}", err=True)


def _add(direction: Direction, purpose: str) -> None:
    @command.command(
        direction,
        help=f"{purpose}\n\nIN holds frames back to back. A refused frame is named, left out of "
        "OUT, and makes the status 1.",
    )
    @click.option(
        "--sa",
        required=True,
        type=_PATH,
        metavar="FILE",
        help="The security association, as JSON. Its counters are kept in it.",
    )
    @click.argument("source", metavar="IN", type=_PATH)
    @click.argument("target", metavar="OUT", type=_PATH)
    def subcommand(sa: Path, source: Path, target: Path) -> None:
        _run(direction, sa, source, target)


_add("protect", "Add the security header and MAC to each frame, and encrypt its data.")
_add("unprotect", "Verify and decrypt each frame, and refuse forged and replayed ones.")
