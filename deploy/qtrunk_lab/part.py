"""One process of the lab. It cannot outlive the lab."""

import ctypes
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from qtrunk.errors import QtrunkError

START_TIMEOUT_S = 90.0
STOP_TIMEOUT_S = 5.0

_PR_SET_PDEATHSIG = 1
_LOG_TAIL_BYTES = 4096
_PROBE_INTERVAL_MS = 20
_prctl = ctypes.CDLL(None).prctl

# Otherwise gRPC restarts its threads in each child, which can abort it before its exec.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"


class Part:
    """A program that prints one line once it is ready. Its standard error goes to `log`."""

    def __init__(self, name: str, command: Sequence[str | Path], folder: Path) -> None:
        self.name = name
        self.command = command
        self.log = folder / f"{name}.log"
        self.once_ready: Callable[[], None] | None = None
        self.probe: Callable[[], bool] | None = None
        """Says whether it is ready, for a program that prints no such line."""
        self.start_timeout_s = START_TIMEOUT_S
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def launch(self) -> None:
        """Call this from the main thread: the kernel kills the part when the caller ends."""
        lab = os.getpid()

        def die_with_lab() -> None:
            _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            if os.getppid() != lab:
                os._exit(1)

        stop([self], signal.SIGKILL)
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self.command,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches the lab alone, which ends parts in order
                preexec_fn=die_with_lab,
            )

    def await_ready(self) -> str:
        assert self._process is not None and self._process.stdout is not None
        output = select.poll()
        output.register(self._process.stdout, select.POLLIN)
        deadline = time.monotonic() + self.start_timeout_s
        while not output.poll(_PROBE_INTERVAL_MS):
            if self.probe is not None and self.probe():
                return ""
            if time.monotonic() > deadline:
                raise QtrunkError(f"{self.name} did not start within {self.start_timeout_s:.0f} s")
        line = self._process.stdout.readline().decode()
        if not line:
            self._process.wait()
            raise QtrunkError(f"{self.name} failed to start: {self.last_words()}")
        if self.once_ready is not None:
            self.once_ready()
        return line

    def start(self) -> None:
        self.launch()
        self.await_ready()

    def stop(self) -> None:
        stop([self])

    def kill(self) -> None:
        stop([self], signal.SIGKILL)

    def send_signal(self, number: int) -> None:
        if self._process is not None:
            self._process.send_signal(number)

    def last_words(self) -> str:
        """Why a part that has ended did so."""
        assert self._process is not None
        status = self._process.returncode
        if status < 0:
            return f"ended by {signal.Signals(-status).name}"
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - _LOG_TAIL_BYTES))
            lines = log.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if status and lines else f"ended with status {status}"

    def _reap(self, deadline: float) -> None:
        if self._process is None:
            return
        try:
            self._process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        assert self._process.stdout is not None
        self._process.stdout.close()


def stop(parts: Iterable[Part], number: int = signal.SIGTERM) -> None:
    """Ends parts side by side, by force if they take too long."""
    parts = list(parts)
    for part in parts:
        part.send_signal(number)
        part.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + STOP_TIMEOUT_S
    for part in parts:
        part._reap(deadline)
