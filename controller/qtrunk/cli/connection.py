"""What the operators' commands share: finding the controller, and printing its replies."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from qtrunk.errors import QtrunkError

if TYPE_CHECKING:
    from qtrunk.client import Client

_Command = TypeVar("_Command", bound=Callable[..., Any])
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _remember(ctx: click.Context, parameter: click.Parameter, value: object) -> None:
    # A group and its subcommand share `meta`, so these options work on either side of its name.
    if value:
        ctx.meta[f"qtrunk.{parameter.name}"] = value


def _given(name: str, ctx: click.Context | None = None) -> Any:
    return (ctx or click.get_current_context()).meta.get(f"qtrunk.{name}")


def talks_to_controller(command: _Command) -> _Command:
    options: list[tuple[str, dict[str, Any]]] = [
        ("--json", {"is_flag": True, "help": "Print JSON."}),
        ("--lab", {"type": click.Path(path_type=Path), "help": "A lab's folder, if several run."}),
        ("--ca", {"type": _FILE, "help": "The controller's CA, or QTRUNK_CA."}),
        ("--token-file", {"type": _FILE, "help": "Or QTRUNK_TOKEN, or QTRUNK_TOKEN_FILE."}),
        (
            "--controller",
            {"metavar": "URL", "help": "Or QTRUNK_CONTROLLER.  [default: the running lab's]"},
        ),
    ]
    for name, settings in options:
        command = click.option(name, expose_value=False, callback=_remember, **settings)(command)
    return command


def _read_token(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()


def connect(ctx: click.Context | None = None) -> "Client":
    from qtrunk.client import Client

    ctx = ctx or click.get_current_context()
    url, lab = _given("controller", ctx), _given("lab", ctx)
    if url and lab:
        raise click.UsageError("give --controller or --lab, not both")
    if not lab:
        url = url or os.environ.get("QTRUNK_CONTROLLER")
    token, ca = None, _given("ca", ctx)
    if token_file := _given("token_file", ctx):
        token = _read_token(token_file)
    if not url:
        from qtrunk_lab.folder import find_description

        found = find_description(lab)
        token = found["token"] if token is None else token
        return ctx.with_resource(Client(found["controller"], token, ca or Path(found["ca"])))
    token = os.environ.get("QTRUNK_TOKEN") if token is None else token
    if token is None and os.environ.get("QTRUNK_TOKEN_FILE"):
        token = _read_token(Path(os.environ["QTRUNK_TOKEN_FILE"]))
    if token is None:
        raise QtrunkError("the controller needs a token: set QTRUNK_TOKEN, or give --token-file")
    if ca is None and os.environ.get("QTRUNK_CA"):
        ca = Path(os.environ["QTRUNK_CA"])
    return ctx.with_resource(Client(url, token, ca))


def wants_json() -> bool:
    return bool(_given("json"))


def show(reply: Any, layout: Callable[[Any, Any], object]) -> None:
    """Prints the reply as JSON, or as `layout(tables, reply)`: one thing to print, or a list."""
    if wants_json():
        click.echo(json.dumps(reply, indent=2))
        return
    from rich.console import Console

    from qtrunk.cli import tables

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # a row stays one line, for grep
    parts = layout(tables, reply)
    for part in parts if isinstance(parts, list) else [parts]:
        console.print(part, soft_wrap=isinstance(part, str))


def completion(path: str, member: str) -> Callable[[click.Context, Any, str], list[str]]:
    """Completes an argument from one of the controller's lists."""

    def complete(ctx: click.Context, _: Any, typed: str) -> list[str]:
        try:
            client = connect(ctx)
            client.set_timeout(2)
            return [row[member] for row in client.get(path) if row[member].startswith(typed)]
        except (QtrunkError, OSError, click.UsageError):
            return []

    return complete
