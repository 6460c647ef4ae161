"""`qtrunk controller`: runs a controller, and keeps its tokens."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from qtrunk.control.tokens import Tokens

_config = click.option(
    "--config",
    "config_file",
    required=True,
    envvar="QTRUNK_CONTROLLER_CONFIG",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The controller's configuration file.",
)


@click.group("controller")
def command() -> None:
    """Run a controller, and keep its tokens."""


@command.command()
@_config
def serve(config_file: Path) -> None:
    """Run a controller until SIGINT or SIGTERM."""
    import logging

    import uvloop

    from qtrunk.control import server
    from qtrunk.control.config import load_config

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("qtrunk").setLevel(logging.INFO)
    uvloop.run(server.serve(load_config(config_file)))


@command.group()
def token() -> None:
    """Create, list and revoke tokens. A running controller follows at once."""


@contextmanager
def _tokens(config_file: Path) -> Iterator["Tokens"]:
    from qtrunk.control.config import load_config
    from qtrunk.control.database import open_database
    from qtrunk.control.tokens import Tokens

    with closing(open_database(load_config(config_file).database)) as database:
        yield Tokens(database)


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice(["read-only", "operator"], case_sensitive=False),
    default="read-only",
    show_default=True,
)
@_config
def create(name: str, role: str, config_file: Path) -> None:
    """Print a new token. It cannot be shown again."""
    from qtrunk.control.tokens import Role

    with _tokens(config_file) as tokens:
        click.echo(tokens.create(name, Role(role)))


@token.command("list")
@_config
def list_tokens(config_file: Path) -> None:
    """List each token's name, role and time of creation."""
    with _tokens(config_file) as tokens:
        for row in tokens.describe():
            click.echo("\t".join(row))


@token.command()
@click.argument("name")
@_config
def revoke(name: str, config_file: Path) -> None:
    """Revoke a token, and end the streams that use it."""
    with _tokens(config_file) as tokens:
        tokens.revoke(name)
