"""`qtrunk opendaylight`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from qtrunk_lab.opendaylight.state import State

_config = click.option(
    "--config",
    "file",
    required=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="OpenDaylight's configuration file.",
)


@click.group("opendaylight")
def command() -> None:
    """Run an OpenDaylight that mounts controllers, and keep its tokens."""


@command.command()
@_config
def serve(file: Path) -> None:
    """Serve RESTCONF until SIGINT or SIGTERM. In a checkout, the first use builds it."""
    from qtrunk_lab.opendaylight import config, launch

    launch.serve(config.load(file))


@command.group()
def token() -> None:
    """Create, list and revoke tokens for RESTCONF. They take effect at once."""


def _state(file: Path) -> "State":
    from qtrunk_lab.opendaylight import config, state

    return state.State(config.load(file).state_dir)


@token.command(context_settings={"show_default": True})
@click.argument("name")
@click.option("--role", type=click.Choice(["read-only", "operator"], False), default="read-only")
@_config
def create(name: str, role: str, file: Path) -> None:
    """Print a new token. Only its hash is kept."""
    from qtrunk.control.tokens import Role

    click.echo(_state(file).add_token(name, Role(role)))


@token.command("list")
@_config
def list_tokens(file: Path) -> None:
    """List each token's name, role and time of creation."""
    for entry in sorted(_state(file).tokens().values(), key=lambda entry: entry.name):
        click.echo(f"{entry.name}\t{entry.role}\t{entry.created}")


@token.command()
@click.argument("name")
@_config
def revoke(name: str, file: Path) -> None:
    """Revoke a token."""
    _state(file).revoke_token(name)
