"""Appends to a signed audit log (docs/audit.md), through the program that implements it."""

import json
import logging
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, Full, Queue
from typing import Self

from qtrunk.errors import QtrunkError
from qtrunk.pki import Credentials
from qtrunk.programs import find_program

DEFAULT_MAX_BYTES = 1 << 30
_WAITING_ENTRIES = 16384
# Of a line to the writer, which cuts a long entry shorter still.
_LINE_BYTES = 32 * 1024
_FLUSH_S = 3.0
# The writer of a killed process holds the log until it has signed that one's last entries.
_HANDOVER_S = 5.0

_log = logging.getLogger("qtrunk.audit")


@dataclass(frozen=True)
class Health:
    """`entries` are signed and on the disk; `error` says why others are not."""

    entries: int
    lost: int
    bytes: int
    error: str | None


class AuditLog:
    """A thread feeds the writer, and starts it again if it dies. Any thread may call."""

    def __init__(
        self, folder: Path, credentials: Credentials, max_bytes: int = DEFAULT_MAX_BYTES
    ) -> None:
        files = (folder, credentials.certificate, credentials.key, credentials.ca)
        program = find_program("qtrunk-audit")
        self._command = [str(part) for part in (program, "append", "--", *files, max_bytes)]
        self._waiting: Queue[bytes | Queue[Health] | None] = Queue(_WAITING_ENTRIES)
        self._lost = 0
        self._writer = self._start(_HANDOVER_S)
        self._feeder = threading.Thread(target=self._feed, name="audit", daemon=True)
        self._feeder.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def append(self, kind: str, /, **fields: object) -> None:
        """Neither waits nor fails. The fields `n`, `time` and `kind` are the log's own."""
        text = json.dumps([kind, fields], ensure_ascii=False, default=str)
        try:
            self._waiting.put_nowait(text.encode(errors="replace")[:_LINE_BYTES] + b"\n")
        except Full:
            self._lost += 1

    def flush(self) -> Health:
        """Waits a few seconds at most for all entries so far to be signed and on the disk."""
        answer: Queue[Health] = Queue()
        try:
            self._waiting.put_nowait(answer)
            health = answer.get(timeout=_FLUSH_S)
        except (Full, Empty):
            health = replace(self._health, error="the log's writer does not answer")
        return replace(health, lost=health.lost + self._lost)

    def close(self) -> None:
        if self._feeder.is_alive():
            with suppress(Full):
                self._waiting.put(None, timeout=_FLUSH_S)
            self._feeder.join(_HANDOVER_S)

    def _start(self, patience_s: float) -> subprocess.Popen[bytes]:
        deadline = time.monotonic() + patience_s
        while True:
            writer = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert writer.stdout
            answer = json.loads(writer.stdout.readline() or '"its writer ended"')
            if isinstance(answer, dict):
                self._health = Health(**answer)
                return writer
            writer.communicate()
            if "another program" not in answer or time.monotonic() >= deadline:
                raise QtrunkError(f"audit log: {answer}")
            time.sleep(0.05)

    def _feed(self) -> None:
        while (item := self._waiting.get()) is not None:
            while not self._pass_on(item):
                self._restart()
        self._writer.communicate()

    def _pass_on(self, item: bytes | Queue[Health]) -> bool:
        assert self._writer.stdin and self._writer.stdout
        try:
            self._writer.stdin.write(item if isinstance(item, bytes) else b"\n")
            self._writer.stdin.flush()
            if not isinstance(item, bytes):
                self._health = Health(**json.loads(self._writer.stdout.readline()))
                item.put(self._health)
        except (OSError, ValueError):
            return False
        return True

    def _restart(self) -> None:
        with suppress(OSError, ValueError):
            self._writer.communicate()
        try:
            self._writer = self._start(0)
        except (QtrunkError, OSError) as error:
            _log.error("%s", error)
            time.sleep(1)
            return
        reason = "its writer died, and may have taken its last entries with it"
        self.append("alarm", alarm="audit_restarted", raised=True, reason=reason)
