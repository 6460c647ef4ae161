"""The operators' commands for links."""

import math
import time
from collections.abc import Callable
from typing import Any

import click

from qtrunk.cli.connection import completion, connect, show, talks_to_controller
from qtrunk.rest_paths import path_of

_link = click.argument("link", shell_complete=completion("/v1/links", "id"))
_complete_node = completion("/v1/nodes", "name")


class _Number(click.ParamType[float | str]):
    """The controller judges the range. `words` are other values that it takes."""

    name = "number"

    def __init__(self, *words: str) -> None:
        self._words = words

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float | str:
        if str(value).lower() in self._words:
            return str(value).lower()
        try:
            if math.isfinite(number := float(value)):
                return number
        except ValueError:
            pass
        raise click.BadParameter(f"{value!r} is not {' or '.join(('a number', *self._words))}")


def _settings(command: Callable[..., None]) -> Callable[..., None]:
    def number(flag: str, name: str, metavar: str, text: str, *words: str) -> Any:
        return click.option(flag, name, type=_Number(*words), metavar=metavar, help=text)

    options = [
        click.option("--cipher", metavar="NAME", shell_complete=completion("/v1/ciphers", "name")),
        number(
            "--rekey-interval",
            "rekey_interval_s",
            "SECONDS|auto",
            "Between keys; 0 is off.",
            "auto",
        ),
        number("--rekey-bytes", "rekey_bytes", "BYTES", "Sent under one key; 0 is off."),
        number("--min-rekey-interval", "min_rekey_interval_s", "SECONDS", "A cap on key use."),
        number("--key-reserve", "key_reserve", "FRACTION", "The key rate that auto leaves unused."),
        number("--max-key-age", "max_key_age_s", "SECONDS", "How long a starved link goes on."),
        number("--min-strength", "min_strength_bits", "BITS", "Refuse weaker ciphers."),
        click.option(
            "--continue-without-qkd/--block-without-qkd",
            default=None,
            help="What a starved link does at that age.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _show_link(link: Any, *remarks: str) -> None:
    show(link, lambda tables, link: [tables.links([link]), *tables.reasons([link]), *remarks])


@click.group(invoke_without_command=True)
@talks_to_controller
@click.pass_context
def links(ctx: click.Context) -> None:
    """List the links, or show, add or delete one."""
    if ctx.invoked_subcommand is None:
        show(connect().get("/v1/links"), lambda t, rows: [t.links(rows), *t.reasons(rows)])


@links.command("show")
@_link
@talks_to_controller
def show_link(link: str) -> None:
    """Show all settings and counts of a link."""
    show(connect().get(path_of("links", link)), lambda tables, link: tables.details(link))


@links.command()
@click.argument("first", shell_complete=_complete_node)
@click.argument("second", shell_complete=_complete_node)
@click.option("--id", help="The link's name.  [default: FIRST-SECOND]")
@_settings
@talks_to_controller
def add(first: str, second: str, **settings: Any) -> None:
    """Secure the line between two nodes."""
    _show_link(connect().post("/v1/links", {"nodes": [first, second], **_given(settings)}))


@links.command()
@_link
@talks_to_controller
def delete(link: str) -> None:
    """Erase a link's keys, and forget it."""
    connect().delete(path_of("links", link))


@click.command("set")
@_link
@_settings
@talks_to_controller
def set_link(link: str, **settings: Any) -> None:
    """Change a link's cipher or key policy, at both ends."""
    if not _given(settings):
        raise click.UsageError("give a setting to change, such as --cipher")
    client, start = connect(), time.perf_counter()
    changed = client.patch(path_of("links", link), _given(settings))
    took_ms = 1000 * (time.perf_counter() - start)
    if settings["cipher"] and changed["state"] in ("secured", "starved"):
        cipher = settings["cipher"].lower()
        _show_link(changed, f"Both ends send with {cipher}, {took_ms:.0f} ms after the request.")
    else:
        _show_link(changed)


def _action(name: str, summary: str) -> click.Command:
    @click.command(name, help=summary)
    @_link
    @talks_to_controller
    def act(link: str) -> None:
        _show_link(connect().post(path_of("links", link, name)))

    return act


rotate = _action("rotate", "Move a link to a new QKD key now.")
zeroize = _action("zeroize", "Erase a link's keys, and block it until it is resumed.")
resume = _action("resume", "Let a zeroized link send again.")
