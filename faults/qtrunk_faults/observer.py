"""Checks the three promises from outside. It knows no key, and asks no part of the product."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum

_MARK = b"in clear"
_FRAME_START = bytes.fromhex("02000000000b 02000000000a 88b6")
_NUMBER_AT = len(_FRAME_START) + len(_MARK)
_FRAME_BYTES = (60, 60, 61, 67, 128, 590, 1183, 1514)

_MACSEC = bytes.fromhex("88e5")
_HEADER_BYTES, _TAG_BYTES, _LEAST_PAYLOAD_BYTES = 28, 16, 48
_NONCE = slice(16, 28)
# The bits that are the same at the start of each payload, with frames under 2,048 bytes on port 0.
_KNOWN_BITS = 0xFFFFFFFF_FF_FC_F8


class Breach(StrEnum):
    CLEAR_TEXT = "clear text"
    REPEATED_NONCE = "repeated nonce"
    FORGED_FRAME = "forged frame"
    REPEATED_FRAME = "repeated frame"
    LOST_FRAME = "lost frame"
    NO_RECOVERY = "no recovery"
    BROKEN_AUDIT_LOG = "broken audit log"


@dataclass(frozen=True)
class Finding:
    breach: Breach
    detail: str


def frame(sender: str, number: int) -> bytes:
    """It follows from its number, and has a mark in every 24 bytes."""
    noise = hashlib.shake_128(f"{sender} {number}".encode()).digest(1024)
    body = _MARK.join(noise[at : at + 16] for at in range(0, len(noise), 16))
    whole = _FRAME_START + _MARK + number.to_bytes(4) + body
    return whole[: _FRAME_BYTES[noise[-1] % len(_FRAME_BYTES)]]


class LineWatch:
    """Sees all that the two sites send, before any fault touches it."""

    def __init__(self, findings: list[Finding]) -> None:
        self.cells = 0
        self._findings = findings
        self._keystreams: set[tuple[bytes, int]] = set()

    def packet(self, where: str, packet: bytes) -> None:
        if _MARK in packet:
            self._findings.append(Finding(Breach.CLEAR_TEXT, f"a client's bytes on {where}"))

    def cell(self, sender: str, cell: bytes) -> None:
        self.cells += 1
        self.packet(f"the line from {sender}", cell)
        payload = cell[_HEADER_BYTES:-_TAG_BYTES]
        if cell[12:14] != _MACSEC or len(payload) < _LEAST_PAYLOAD_BYTES:
            self._findings.append(Finding(Breach.CLEAR_TEXT, f"{sender} sent what is no cell"))
            return
        if not any(cell[-_TAG_BYTES:]):
            self._findings.append(Finding(Breach.CLEAR_TEXT, f"{sender} sent a cell without tag"))
        # One key and nonce give one keystream. Two keys agree in these 51 bits only by chance.
        keystream = (cell[_NONCE], int.from_bytes(payload[:7]) & _KNOWN_BITS)
        if keystream in self._keystreams:
            detail = f"{sender} sent PN {int.from_bytes(cell[16:20])} twice under one key"
            self._findings.append(Finding(Breach.REPEATED_NONCE, detail))
        self._keystreams.add(keystream)


class Stream:
    """The numbered frames from one site's client, and what the other's client gets."""

    def __init__(self, sender: str, findings: list[Finding]) -> None:
        self.sender = sender
        self.sent = 0
        self.delivered = 0
        self.expected = 0
        """The number after the highest that has arrived."""
        self.missing: list[int] = []
        self._findings = findings

    def next_frame(self) -> bytes:
        self.sent += 1
        return frame(self.sender, self.sent - 1)

    def arrived(self, content: bytes) -> None:
        number = int.from_bytes(content[_NUMBER_AT : _NUMBER_AT + 4])
        if number >= self.sent or content != frame(self.sender, number):
            detail = f"{self.sender} never sent these {len(content)} bytes: {content[:32].hex()}"
            self._findings.append(Finding(Breach.FORGED_FRAME, detail))
        elif number < self.expected:
            detail = f"frame {number} from {self.sender} came after {self.expected - 1}"
            self._findings.append(Finding(Breach.REPEATED_FRAME, detail))
        else:
            self.missing += range(self.expected, number)
            self.delivered += 1
            self.expected = number + 1
