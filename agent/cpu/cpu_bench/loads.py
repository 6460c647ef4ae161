"""Traffic from site A's hosts to site B's, and what it costs."""

import json
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cpu_bench.sites import A, B, run, running, wait_until
from qtrunk_lab.part import Part

_IDLE_S = 0.5
_IPERF_PORT = 5201
_SMALLEST_UDP_BYTES = 18  # makes a 64-byte frame


@dataclass(frozen=True)
class Rate:
    per_s: float
    cpu_ns: float
    """The time that both encryptors took for each unit delivered."""


@dataclass(frozen=True)
class Loads:
    pids: list[int]
    ports: int
    seconds: int
    folder: Path

    def await_hosts(self) -> None:
        def answers() -> bool:
            command = A.command("ping", "-c", "1", "-W", "0.2", B.host(0))
            return subprocess.run(command, capture_output=True).returncode == 0

        wait_until(answers, "the far host")

    def tcp_bytes(self, *options: str) -> Rate:
        return self._received(1, *options)

    def smallest_frames(self) -> Rate:
        return self._received(_SMALLEST_UDP_BYTES, "-u", "-b", "0", "-l", str(_SMALLEST_UDP_BYTES))

    def ping_us(self) -> float:
        """The median, with time between the pings for every thread to fall asleep."""
        output = run(A.command("ping", "-c", "51", "-i", "0.01", B.host(0)))
        return 1000 * statistics.median(map(float, re.findall(r"time=([\d.]+)", output)))

    def idle_percent(self) -> float:
        """Of one core, for each encryptor."""
        before = self._cpu_ns()
        time.sleep(_IDLE_S)
        return (self._cpu_ns() - before) / 1e7 / _IDLE_S / len(self.pids)

    def _cpu_ns(self) -> int:
        threads = (t for pid in self.pids for t in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    def _received(self, unit_bytes: int, *options: str) -> Rate:
        def flow(port: int) -> Any:
            command = A.command("iperf3", "-c", B.host(port), "-p", str(_IPERF_PORT), "--json")
            report = json.loads(run([*command, "-t", str(self.seconds), *options]))
            return report["end"]["sum_received"]

        with ExitStack() as stack:
            for port in range(self.ports):
                command = B.command("iperf3", "-s", "-1", "-i", "0", "-B", B.host(port))
                # It prints its first line once it listens.
                server = Part(f"iperf-{port}", [*command, "--forceflush"], self.folder)
                stack.enter_context(running(server)).await_ready()
            before = self._cpu_ns()
            with ThreadPoolExecutor(self.ports) as pool:
                flows = list(pool.map(flow, range(self.ports)))
            spent = self._cpu_ns() - before
        units = sum(flow["bytes"] for flow in flows) / unit_bytes
        return Rate(units / max(flow["seconds"] for flow in flows), spent / units)
