"""The entry point. A subcommand's module is imported only when it runs, to start quickly."""

import importlib
import os
import signal
import sys
from typing import NoReturn

import click

from qtrunk.errors import QtrunkError

# A module that exports its click command as `command`, or MODULE:NAME.
SUBCOMMANDS: dict[str, str] = {
    "audit": "qtrunk.cli.audit",
    "board": "qtrunk.cli.board",
    "ciphers": "qtrunk.cli.network:ciphers",
    "completion": "qtrunk.cli.completion",
    "controller": "qtrunk.cli.controller",
    "doctor": "qtrunk.cli.doctor",
    "emulator": "qtrunk_qkd.cli",
    "experiment": "qtrunk_experiment.cli",
    "init": "qtrunk.cli.init",
    "lab": "qtrunk_lab.cli",
    "library": "qtrunk.cli.library",
    "links": "qtrunk.cli.links:links",
    "modules": "qtrunk.cli.network:modules",
    "nodes": "qtrunk.cli.network:nodes",
    "opendaylight": "qtrunk_lab.opendaylight.cli",
    "pki": "qtrunk.cli.pki",
    "resume": "qtrunk.cli.links:resume",
    "rotate": "qtrunk.cli.links:rotate",
    "sdls": "qtrunk_companions.sdls.cli",
    "set": "qtrunk.cli.links:set_link",
    "sign": "qtrunk_companions.ecdsa.cli:sign",
    "sim": "qtrunk.cli.sim",
    "spans": "qtrunk.cli.network:spans",
    "status": "qtrunk.cli.network:status",
    "verify": "qtrunk_companions.ecdsa.cli:verify",
    "watch": "qtrunk.cli.network:watch",
    "xts": "qtrunk_companions.xts.cli",
    "zeroize": "qtrunk.cli.links:zeroize",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            return None
        module, _, name = SUBCOMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(module), name or "command")
        return command


@click.group("qtrunk", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="qtrunk")
def qtrunk() -> None:
    """An SDN-controlled network encryptor, keyed from QKD."""


def _fail(message: str, status: int = 1) -> NoReturn:
    click.echo(f"qtrunk: {' '.join(message.split())}", err=True)
    sys.exit(status)


def main() -> None:
    """Runs the command line, and reports each expected failure as one line on stderr."""
    try:
        sys.exit(qtrunk.main(prog_name="qtrunk", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        sys.exit(128 + signal.SIGINT)
    except QtrunkError as error:
        _fail(str(error))
    except OSError as error:
        if error.filename is None:
            _fail(str(error))
        _fail(f"{os.fsdecode(error.filename)}: {error.strerror}")
