"""Space that is set aside on the disk, and given up when the disk fills.

A full disk then still has room for the record of that, and for a zeroize.
"""

import os
import shutil
from pathlib import Path

RESERVE_BYTES = 4 << 20
_LEAST_FREE_BYTES = 1 << 20


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = folder / "reserve"
        self._held = self._file.exists()

    def check(self) -> str:
        """Sets the space aside or gives it up, and says why changes must wait, if they must."""
        try:
            free = shutil.disk_usage(self._folder).free
            if self._held and free < _LEAST_FREE_BYTES:
                self._held = False
                self._file.unlink(missing_ok=True)
            elif not self._held and free >= 2 * RESERVE_BYTES:
                with self._file.open("wb") as file:
                    os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
                self._held = True
        except OSError as error:
            return f"{self._folder} cannot be written: {error.strerror}"
        if self._held:
            return ""
        return f"the disk of {self._folder} is full; {2 * RESERVE_BYTES >> 20} MiB must be free"
