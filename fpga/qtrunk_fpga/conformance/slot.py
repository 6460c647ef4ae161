"""The limits and the bit layout of qt_slot_pkg.sv, and the cells that the bench passes through."""

import re
from dataclasses import dataclass
from functools import cached_property

from qtrunk_fpga.paths import RTL, SLOT_PACKAGE

_PACKAGES = SLOT_PACKAGE.read_text() + (RTL / "shell/qt_shell_pkg.sv").read_text()
_LIMITS = dict(re.findall(r"localparam int unsigned (\w+) = (\d+);", _PACKAGES))
BEAT_BYTES = int(_LIMITS["BeatBytes"])
MAX_PAYLOAD_BYTES = int(_LIMITS["MaxPayloadBytes"])
RESET_CYCLES = int(_LIMITS["ResetCycles"])
IDLE_CYCLES = int(_LIMITS["IdleCycles"])
PAUSE_BEATS = int(_LIMITS["PauseBeats"])
CELL_INTERVAL_CYCLES = int(_LIMITS["CellIntervalCycles"])
KEY_CYCLES = int(_LIMITS["KeyCycles"])
WIPE_CELLS = int(_LIMITS["WipeCells"])
WIPE_CELL_BEATS = int(_LIMITS["WipeCellBeats"])
HANG_CYCLES = int(_LIMITS["HangCycles"])

DIRECTIONS = ("transmit", "receive")
TRANSMIT, RECEIVE = range(2)
HEADER, PAYLOAD, TRAILER = range(3)
NUMBERS = 4

# Each field's lowest bit, and each structure's width.
BEAT_COUNT = 8 * BEAT_BYTES
BEAT_KIND = BEAT_COUNT + 7
BEAT_VALID = BEAT_KIND + 2
RSP_READY = BEAT_VALID + 1
RSP_STREAM_BITS = RSP_READY + 1
RSP_KEY_READY = 2 * RSP_STREAM_BITS
RSP_IDENTITY = RSP_KEY_READY + 1
RSP_BITS = RSP_IDENTITY + 32

REQ_NONCE = 1
REQ_NUMBER = REQ_NONCE + 128
REQ_BEAT = REQ_NUMBER + 2
REQ_STREAM_BITS = REQ_BEAT + BEAT_VALID + 1
KEY_VARIANT = 256
KEY_NUMBER = KEY_VARIANT + 4
KEY_DIRECTION = KEY_NUMBER + 2
KEY_VALID = KEY_DIRECTION + 1
REQ_KEY = 2 * REQ_STREAM_BITS
REQ_RESET = REQ_KEY + KEY_VALID + 1
REQ_BITS = REQ_RESET + 1


class Violation(AssertionError):
    """The module broke a rule or gave a wrong answer."""


@dataclass(frozen=True)
class Vector:
    """A known answer. A short nonce is padded with zeros, and a short tag is compared as a prefix.

    One that is not `authentic` is only received, and the module must compute another tag.
    """

    cipher: str
    key: bytes
    nonce: bytes
    associated_data: bytes
    plaintext: bytes
    ciphertext: bytes
    tag: bytes
    authentic: bool = True

    @cached_property
    def beats(self) -> tuple[list[tuple[int, int]], ...]:
        """The length and value of each Payload beat that enters, by direction."""
        return _split(self.plaintext), _split(self.ciphertext)


def _split(data: bytes) -> list[tuple[int, int]]:
    pieces = (data[start : start + BEAT_BYTES] for start in range(0, len(data), BEAT_BYTES))
    return [(len(piece), int.from_bytes(piece, "little")) for piece in pieces]


@dataclass
class Cell:
    """One passage of a vector in one direction, with its times in cycles from the run's start."""

    vector: Vector
    number: int
    # Its beats are offered no sooner than evenly over this span.
    due_from: float = 0
    due_until: float = 0
    entered: int = -1
    left: int = -1

    def __str__(self) -> str:
        return (
            f"a cell of {self.vector.cipher} under number {self.number}, with "
            f"{len(self.vector.associated_data)} bytes of associated data and "
            f"{len(self.vector.ciphertext)} of payload"
        )
