"""Decides whether a change may begin."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qtrunk.control.problems import StorageFailed
from qtrunk.control.tokens import Caller

# What is under way when the disk fills, and the alarms that follow, must still find room.
RESERVE_BYTES = 4 << 20


class Audit:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def fault(self) -> str:
        """Why a change could not be stored and recorded now."""
        if shutil.disk_usage(self._folder).free < RESERVE_BYTES:
            return f"the disk of {self._folder} is full: under {RESERVE_BYTES >> 20} MiB are free"
        return ""

    @contextmanager
    def request(
        self, caller: Caller, action: str, subject: str, *, urgent: bool = False, **asked: object
    ) -> Iterator[None]:
        """Surrounds each change. An `urgent` one goes ahead even if it cannot be recorded."""
        caller.require_operator()
        if not urgent and (fault := self.fault):
            raise StorageFailed(f"nothing was changed, because {fault}")
        yield
