"""What the benchmarks share."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table

from qtrunk_lab.lab import Lab
from qtrunk_lab.options import Options


@contextmanager
def temporary_lab(options: Options) -> Iterator[Lab]:
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder), options) as lab:
        yield lab


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def core_percent(groups: Mapping[str, Iterable[int]], seconds: float) -> dict[str, float]:
    """How much of one core each group of processes uses over the next seconds."""
    before = {name: sum(map(cpu_s, pids)) for name, pids in groups.items()}
    time.sleep(seconds)
    return {
        name: 100 * (sum(map(cpu_s, pids)) - before[name]) / seconds
        for name, pids in groups.items()
    }


def resident_mib(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def report(title: str, headings: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    first, *others = headings
    table = Table(first, *(Column(name, justify="right") for name in others), box=None)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in row))
    Console(width=120, markup=False, highlight=False).print("", title, table, sep="\n")
