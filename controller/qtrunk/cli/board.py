"""`qtrunk board`. The register driver does the work, as it does in the agent."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from qtrunk.errors import QtrunkError
from qtrunk.programs import find_program

_FRAMES = {"sim": 500, "vcu108": 10_000_000}
_device = click.argument("device", type=click.Path(path_type=Path))


@click.group("board", context_settings={"show_default": True})
def command() -> None:
    """Look at a board, and test it.

    DEVICE is a card's PCI address, its window (resource0 in sysfs, or /dev/xdma0_user), or the
    socket of a simulated board.
    """


def _run(device: Path, *options: str, modules: Sequence[Path] = ()) -> None:
    program = find_program("qtrunk-selftest")
    os.execv(program, [str(program), *options, "--", str(device), *map(str, modules)])


@command.command()
@_device
def status(device: Path) -> None:
    """Show a card's clocks and links. An agent may be using it."""
    if device.is_socket():
        raise QtrunkError("a simulated board has no clocks or links to show")
    _run(device)


@command.command()
@_device
@click.argument("folders", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--signer",
    "keys",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="Load only modules that this public key has signed.",
)
@click.option("--external", is_flag=True, help="The line is looped by a fibre or a plug.")
@click.option(
    "--frames",
    type=click.IntRange(1, 10**15),
    help="Under each key.  [default: 10,000,000, or 500 on a simulated board]",
)
@click.option(
    "--wait",
    type=click.IntRange(1, 3600),
    default=20,
    metavar="SECONDS",
    help="For the line, or for a frame.",
)
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="/var/lib/qtrunk",
    help="The agent's, which needs the clearing bitstreams that the test leaves there.",
)
@click.option("--force", is_flag=True, help="Test a board that holds keys, and erase them.")
def selftest(
    device: Path,
    folders: Sequence[Path],
    keys: Sequence[Path],
    external: bool,
    frames: int | None,
    wait: int,
    state_dir: Path,
    force: bool,
) -> None:
    """Load each module into each slot, and pass generated frames over a looped line.

    FOLDERS are built modules or libraries of them, by default the checkout's. The client ports show
    no link meanwhile. The exit status is 1 if anything fails.
    """
    from qtrunk.cli.library import built_modules
    from qtrunk.library import Bundle, signing
    from qtrunk_fpga.module_build import library_of

    modules = built_modules(folders or [library_of("sim" if device.is_socket() else "vcu108")])
    signers = [signer for path in keys for signer in signing.load_signers(path)]
    boards = set()
    for bundle in map(Bundle.read, modules):
        manifest = signing.verify(bundle, signers) if keys else bundle.check_image()
        boards.add(manifest.target.board)
    simulated = device.is_socket() and boards == {"sim"}
    if not simulated and boards != {"vcu108"}:
        raise QtrunkError(
            f"these modules are for {' and '.join(sorted(boards))}, and {device} is not"
        )

    flags = {"--external": external, "--force": force, "--simulated": simulated}
    _run(
        device,
        f"--frames={frames or _FRAMES[boards.pop()]}",
        f"--wait={wait}",
        f"--state-dir={state_dir}",
        *(flag for flag, given in flags.items() if given),
        modules=modules,
    )
