"""`qtrunk xts`: a disk image behind the XTS bridge's RTL."""

import os

import click

from qtrunk.programs import find_program
from qtrunk_companions import model
from qtrunk_companions.xts.design import XTS


@click.group("xts")
def command() -> None:
    """Encrypt a disk image in simulated logic."""


@command.command()
@click.argument("image", type=click.Path(exists=True, dir_okay=False))
@click.option(
    "--key-file",
    required=True,
    type=click.Path(exists=True, dir_okay=False),
    help="64 raw bytes: the data key, then the tweak key.",
)
@click.option("--socket", required=True, metavar="PATH", help="The Unix socket to listen on.")
@click.option("--read-only", is_flag=True, help="Refuse writes.")
def serve(image: str, key_file: str, socket: str, read_only: bool) -> None:
    """Serve IMAGE in clear over NBD, until interrupted.

    IMAGE has the layout of dm-crypt's aes-xts-plain64, with 512-byte sectors and no header.
    """
    program = find_program("qtrunk-xts")
    options = [f"--key-file={key_file}", f"--socket={socket}", *["--read-only"] * read_only]
    built = [f"--model={model.library(XTS)}", f"--layout={XTS.generated() / 'layout.json'}"]
    os.execv(program, [str(program), *options, *built, "--", image])
