"""Two sites, each a network namespace, joined by a line and by a management link."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from qtrunk.errors import QtrunkError
from qtrunk_lab.part import Part

_ISOLATED = "QTRUNK_BENCH_ISOLATED"
_WAIT_S = 30


@dataclass(frozen=True)
class Site:
    name: str
    number: int

    @property
    def line(self) -> str:
        return f"10.0.0.{self.number}"

    @property
    def management(self) -> str:
        return f"10.0.1.{self.number}"

    def host(self, port: int) -> str:
        return f"10.1.{port}.{self.number}"

    def command(self, *words: str | Path) -> list[str]:
        return ["ip", "netns", "exec", self.name, *map(str, words)]

    def ip(self, *commands: str) -> None:
        run(["ip", "-netns", self.name, "-batch", "-"], "\n".join(commands))

    def add_host(self, device: str, port: int, mtu: int = 1500) -> None:
        self.ip(f"address add {self.host(port)}/24 dev {device}", f"link set {device} mtu {mtu} up")

    def has(self, device: str) -> bool:
        return f" {device}:" in run(["ip", "-netns", self.name, "link"])


A, B = Site("alice", 1), Site("bob", 2)
ENDS = ((A, B), (B, A))


def run(command: list[str], text: str = "") -> str:
    done = subprocess.run(command, input=text, text=True, capture_output=True, timeout=300)
    if done.returncode:
        raise QtrunkError(f"{' '.join(command)}: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _WAIT_S
    while not condition():
        if time.monotonic() > deadline:
            raise QtrunkError(f"waited {_WAIT_S} s for {what}")
        time.sleep(0.02)


@contextmanager
def running(part: Part) -> Iterator[Part]:
    part.launch()
    try:
        yield part
    finally:
        part.stop()


def isolate() -> None:
    """Starts this program again in site A, with a /run of its own. Both sites end with it."""
    if _ISOLATED not in os.environ:
        os.environ[_ISOLATED] = "1"
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        os.execvp("unshare", ["unshare", *user, "--net", "--mount", *sys.orig_argv])
    run(["mount", "--no-mtab", "-t", "tmpfs", "none", "/run"])
    run(["ip", "netns", "attach", A.name, str(os.getpid())])
    run(["ip", "netns", "add", B.name])
    A.ip(*(f"link add {name} type veth peer {name} netns {B.name}" for name in ("line", "manage")))
    for site in (A, B):
        site.ip(
            f"address add {site.line}/24 dev line",
            f"address add {site.management}/24 dev manage",
            *(f"link set {name} up" for name in ("lo", "line", "manage")),
        )


def set_line_mtu(mtu: int) -> None:
    for site in (A, B):
        site.ip(f"link set line mtu {mtu}")
