"""What a running lab shows: a live table on a terminal, plain lines elsewhere."""

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from qtrunk.cli import tables
from qtrunk.rest_paths import console_link
from qtrunk_lab import prometheus
from qtrunk_lab.folder import DESCRIPTION
from qtrunk_lab.hosts import address_of
from qtrunk_lab.lab import Lab
from qtrunk_lab.opendaylight.restconf import mounted
from qtrunk_lab.options import FIRST_LINK, MOUNT, NODES

_PLAIN_INTERVAL_S = 5.0


def welcome(lab: Lab, qtrunk: str) -> str:
    """`qtrunk` is how the user's shell reaches the command."""
    described = lab.description
    nodes = ", ".join(f"{node} ({lab.options.engine_of(node)})" for node in NODES)
    steps = [
        (f"{qtrunk} set {FIRST_LINK} --cipher camellia-256-gcm", "change the cipher"),
        (f"{qtrunk} rotate {FIRST_LINK}", "take a new QKD key now"),
        (f"{qtrunk} spans stop L1", "send the keys round the ring"),
        (f"{qtrunk} links add alice carol", "secure another pair"),
        (f"{qtrunk} watch", "follow the events"),
    ]
    if lab.options.hosts:
        ping = f"ip netns exec {described['nodes']['alice']['host_netns']} ping {address_of('bob')}"
        steps.insert(0, (ping, "cross the link"))
    width = max(len(step) for step, _ in steps)
    curl = [
        "curl",
        "--cacert",
        described["ca"],
        "-H",
        f"Authorization: Bearer {described['token']}",
    ]
    urls = [f"{described['controller']}/v1/links"]
    if described["restconf"]:
        urls.append(f"{described['restconf']}/data/{mounted(MOUNT)}:links")
    lines = [
        f"The lab is ready: {nodes}.",
        f"Its addresses and token are in {lab.folder / DESCRIPTION}. Ctrl-C stops it.",
        "",
        f"Console:    {console_link(described['controller'], described['token'])}",
        "            (the browser warns once, as the certificate is this lab's own)",
        f"Prometheus: {described['prometheus'] or _why_no_prometheus()}",
        "",
        "Try, in another terminal:",
        *(f"  {step:{width}}  # {purpose}" for step, purpose in steps),
        *(f"  {shlex.join([*curl, url])}" for url in urls),
        "",
        "Rates are per second of wall time.",
    ]
    if lab.options.has_boards:
        lines[-1] += " A simulated board is far slower than a real one:"
        lines.append(f"`{qtrunk} sim` gives its rates in simulated time.")
    return "\n".join(lines) + "\n"


def _why_no_prometheus() -> str:
    return "not started" if prometheus.find_program() else "not installed"


class Display(Protocol):
    def show(self, links: list[Any]) -> None: ...

    def tell(self, news: str) -> None: ...


class _Terminal:
    def __init__(self, live: Live) -> None:
        self._live = live

    def show(self, links: list[Any]) -> None:
        self._live.update(Group(tables.links(links), *tables.reasons(links)), refresh=True)

    def tell(self, news: str) -> None:
        self._live.console.print(Text(tables.printable(news)))


class _Lines:
    """Prints when a link's state, cipher or path changes, and otherwise now and then."""

    def __init__(self) -> None:
        self._shown: list[tuple[object, ...]] = []
        self._due = 0.0

    def show(self, links: list[Any]) -> None:
        gist = [(link["id"], link["state"], link["cipher"], link["qkd_path"]) for link in links]
        if gist != self._shown or time.monotonic() >= self._due:
            self._shown, self._due = list(gist), time.monotonic() + _PLAIN_INTERVAL_S
            for link in links:
                self.tell(tables.link_line(link))

    def tell(self, news: str) -> None:
        print(time.strftime("%H:%M:%S"), tables.printable(news), flush=True)


@contextmanager
def display() -> Iterator[Display]:
    console = Console()
    if console.is_terminal and not console.is_dumb_terminal:
        with Live(console=console, auto_refresh=False) as live:
            yield _Terminal(live)
    else:
        yield _Lines()
