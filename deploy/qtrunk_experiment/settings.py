"""What a run may vary, and what it records of itself."""

import os
import platform
import subprocess
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

from qtrunk_fpga.paths import ROOT

KEY_BITS = 256
KEY_COUNTS = (1, 5, 8, 15)
# The case whose goodput is set against key rates.
USUAL_CIPHER, USUAL_FRAME_SIZE = "aes-256-gcm", "1518"


@dataclass(frozen=True)
class Settings:
    ciphers: tuple[str, ...]
    seed: int = 1
    repeats: int = 3
    simulated_us: int = 250
    frame_sizes: tuple[str, ...] = ("64", "imix", USUAL_FRAME_SIZE)
    window_s: float = 10
    """How long the use of keys is counted."""
    label: str = ""

    def record(self) -> dict[str, object]:
        listed = {
            name: " ".join(value) if isinstance(value, tuple) else value
            for name, value in asdict(self).items()
        }
        return {
            "commit": _commit(),
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "machine": f"{platform.machine()}, {os.cpu_count()} cores",
            "load_average": os.getloadavg()[0],
            **listed,
        }


def _commit() -> str:
    """Ends in -dirty if tracked files were edited."""
    if not (ROOT / ".git").exists():
        return "unknown"
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    described = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return described.stdout.strip() or "unknown"
