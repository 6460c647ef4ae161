"""Runs `qtrunk sim`, and holds its report to the project's targets."""

import json
import subprocess
from collections.abc import Iterator
from typing import Any

from qtrunk.programs import find_program

Report = dict[str, Any]

ONE_PORT_LATENCY_NS = 1000
FULL_LOAD_LATENCY_NS = 3200
MIXED_LATENCY_NS = 4000
# Cell boundaries drift against the frames, so a settled buffer's peak still wanders this much.
SETTLED_WITHIN_BYTES = 3072


def run(*arguments: object) -> subprocess.CompletedProcess[str]:
    command = [str(find_program("qtrunk-board")), "sim", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def report(*arguments: object) -> Report:
    result = run("--json", *arguments)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    parsed: Report = json.loads(result.stdout)
    return parsed


def growth(result: Report) -> int:
    """By how many bytes a buffer's peak in the second half of the run exceeds that in the first."""
    peaks: list[list[int]] = list(result["peak_buffer_bytes"].values())
    return max(max(quarters[2:4]) - max(quarters[:2]) for quarters in peaks)


def faults(result: Report, latency_ns: int | None = None) -> Iterator[str]:
    for count in ("lost_frames", "corrupt_frames", "reordered_frames", "drops"):
        if result[count]:
            yield f"{count}: {result[count]}"
    if not result["delivered_frames"]:
        yield "no frame was delivered"
    if latency_ns is not None and result["latency_ns"]["max"] > latency_ns:
        yield f"latency of {result['latency_ns']['max']} ns"
