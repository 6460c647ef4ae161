"""How long `qtrunk lab` takes to be ready, and what it then costs to keep."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qtrunk.errors import QtrunkError
from qtrunk_lab.bench.measure import core_percent, report
from qtrunk_lab.folder import DESCRIPTION
from qtrunk_lab.options import ENGINES

STARTS = 3
SETTLE_S = 2
WATCH_S = 15
_KINDS = ("board", "agent", "emulator", "controller", "prometheus", "lab")


@contextmanager
def _running(*options: str) -> Iterator[tuple[int, float]]:
    """The lab's process, and the seconds until its lab.json was there."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "qtrunk", "lab", "--dir", folder, *options]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as lab:
            try:
                while not Path(folder, DESCRIPTION).exists():
                    if lab.poll() is not None:
                        raise QtrunkError("the lab did not start")
                    time.sleep(0.01)
                yield lab.pid, time.perf_counter() - start
            finally:
                lab.terminate()


def _by_kind(lab: int) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = defaultdict(list, lab=[lab])
    for child in Path(f"/proc/{lab}/task/{lab}/children").read_text().split():
        program, *arguments = Path(f"/proc/{child}/cmdline").read_text().split("\0")
        kind = arguments[2] if arguments[0] == "-m" else Path(program).name.removeprefix("qtrunk-")
        groups[kind].append(int(child))
    return groups


def _row(*options: str) -> list[str | float]:
    ready = []
    for count in range(1, STARTS + 1):
        with _running(*options) as (pid, seconds):
            ready.append(seconds)
            if count == STARTS:
                time.sleep(SETTLE_S)
                load = core_percent(_by_kind(pid), WATCH_S)
    shares = [load.get(kind, 0.0) for kind in _KINDS]
    return [" ".join(options), statistics.median(ready), sum(load.values()), *shares]


def run() -> None:
    report(
        f"qtrunk lab, measured: the median of {STARTS} starts, then % of one core over {WATCH_S} s",
        ("options", "ready, s", "all, %", *_KINDS),
        [_row("--engine", e, *quiet) for e in ENGINES for quiet in (["--no-traffic"], [])],
    )
