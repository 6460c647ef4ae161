"""The operators' commands for all but links: nodes, ciphers, modules, spans and events."""

import json
from pathlib import Path
from typing import Any

import click

from qtrunk.cli.connection import completion, connect, show, talks_to_controller, wants_json
from qtrunk.errors import QtrunkError
from qtrunk.rest_paths import path_of

_node = click.argument("name", shell_complete=completion("/v1/nodes", "name"))
_span = click.argument("span", shell_complete=completion("/v1/qkd/spans", "id"))


@click.command()
@talks_to_controller
def status() -> None:
    """Show the links, the nodes and the QKD spans."""
    from qtrunk.client import ApiError

    client = connect()
    whole = {"links": client.get("/v1/links"), "nodes": client.get("/v1/nodes"), "spans": None}
    no_spans = ""
    try:
        whole["spans"] = client.get("/v1/qkd/spans")
    except ApiError as error:
        no_spans = f"spans: {error}"

    def layout(tables: Any, whole: Any) -> list[object]:
        return [
            *(tables.links(whole["links"]), *tables.reasons(whole["links"]), ""),
            *(tables.nodes(whole["nodes"]), *tables.reasons(whole["nodes"]), ""),
            tables.printable(no_spans) or tables.spans(whole["spans"]),
        ]

    show(whole, layout)


def _listing(name: str, path: str, summary: str) -> click.Group:
    """A group that prints the controller's list unless it is given a subcommand."""

    @click.group(name, help=summary, invoke_without_command=True)
    @talks_to_controller
    @click.pass_context
    def group(ctx: click.Context) -> None:
        if ctx.invoked_subcommand is None:
            _show(name, connect().get(path))

    return group


def _show(name: str, reply: Any) -> None:
    rows = reply if isinstance(reply, list) else [reply]
    explained = [row for row in rows if "reason" in row]
    show(reply, lambda tables, _: [getattr(tables, name)(rows), *tables.reasons(explained)])


@click.command()
@talks_to_controller
def ciphers() -> None:
    """List the ciphers that a link can be set to."""
    _show("ciphers", connect().get("/v1/ciphers"))


nodes = _listing("nodes", "/v1/nodes", "List the nodes, or enrol, move or remove one.")
modules = _listing("modules", "/v1/modules", "List the controller's modules, or add or remove one.")
spans = _listing("spans", "/v1/qkd/spans", "List the QKD spans, or start or stop one.")


@nodes.command()
@click.argument("name")
@click.argument("address")
@talks_to_controller
def enrol(name: str, address: str) -> None:
    """Enrol the agent NAME, whose API listens at ADDRESS (HOST:PORT)."""
    _show("nodes", connect().post("/v1/nodes", {"name": name, "address": address}))


@nodes.command()
@_node
@click.argument("address")
@talks_to_controller
def move(name: str, address: str) -> None:
    """Give a node another ADDRESS. Its links go on."""
    _show("nodes", connect().patch(path_of("nodes", name), {"address": address}))


@nodes.command("remove")
@_node
@talks_to_controller
def remove_node(name: str) -> None:
    """Forget a node that has no links."""
    connect().delete(path_of("nodes", name))


@modules.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@talks_to_controller
def add(folder: Path) -> None:
    """Add the built and signed module in FOLDER."""
    from qtrunk.library import Bundle

    _show("modules", connect().add_module(Bundle.read(folder)))


@modules.command("remove")
@click.argument("module", shell_complete=completion("/v1/modules", "id"))
@talks_to_controller
def remove_module(module: str) -> None:
    """Remove a module. Agents that hold it keep it."""
    connect().delete(path_of("modules", module))


@spans.command()
@_span
@talks_to_controller
def start(span: str) -> None:
    """Start key generation on a span."""
    _show("spans", connect().post(path_of("qkd", "spans", span, "start")))


@spans.command()
@_span
@talks_to_controller
def stop(span: str) -> None:
    """Stop key generation on a span. Links move to their best other path."""
    _show("spans", connect().post(path_of("qkd", "spans", span, "stop")))


@click.command()
@click.option("--history", is_flag=True, help="Start with the events that the controller has kept.")
@talks_to_controller
def watch(history: bool) -> None:
    """Print events as they happen, one a line."""
    from qtrunk.cli.tables import event_line

    for event in connect().events(after=0 if history else None):
        click.echo(json.dumps(event) if wants_json() else event_line(event))
    raise QtrunkError("the controller ended the stream: it is stopping, or the token was revoked")
