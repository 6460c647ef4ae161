"""The line format in Python, written from its description and sharing nothing with the RTL."""

import struct
from collections import Counter
from dataclasses import dataclass
from itertools import cycle

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

PORTS = 10
MIN_FRAME, MAX_FRAME = 14, 9596
HEADER, TAG, FCS = 28, 16, 4
MIN_PAYLOAD = 48
MAX_CELL = 9216  # with FCS
MAX_PAYLOAD = MAX_CELL - HEADER - TAG - FCS
VERSION = bytes.fromhex("88b50100")
FIRST, LAST = 1, 2
WHOLE = FIRST | LAST

SOURCE = bytes.fromhex("02a1a2a3a4a5")
DESTINATION = bytes.fromhex("06b1b2b3b4b5")


def header(number, pn, source=SOURCE, destination=DESTINATION):
    tag = struct.pack(">HBBI", 0x88E5, 0x2C + number, 0, pn)
    return destination + source + tag + source + b"\0\1"


def identity(cell):
    """A cell's association number and PN."""
    return cell[14] & 3, int.from_bytes(cell[16:20])


def well_formed(cell):
    size = len(cell) - HEADER - TAG
    return (
        MIN_PAYLOAD <= size <= MAX_PAYLOAD
        and size % 4 == 0
        and cell[:HEADER] == header(*identity(cell), cell[6:12], cell[:6])
    )


@dataclass(frozen=True)
class Key:
    """Seals and opens cells under `xor` and the AES variants."""

    cipher: str
    secret: bytes
    number: int

    def _xor(self, data):
        return bytes(a ^ b for a, b in zip(data, cycle(self.secret)))

    def seal(self, pn, payload):
        head = header(self.number, pn)
        if self.cipher == "xor":
            return head + self._xor(payload) + bytes(TAG)
        return head + AESGCM(self.secret).encrypt(head[20:] + head[16:20], payload, head)

    def open(self, cell):
        """The payload, or None if the tag is wrong."""
        head, body = cell[:HEADER], cell[HEADER:]
        if self.cipher == "xor":
            return self._xor(body[:-TAG]) if body[-TAG:] == bytes(TAG) else None
        try:
            return AESGCM(self.secret).decrypt(head[20:] + head[16:20], body, head)
        except InvalidTag:
            return None


def record(port, data, flags=WHOLE, length=None):
    head = struct.pack(">BBH", port, flags, len(data) if length is None else length)
    return head + data + bytes(-len(data) % 4)


def payload(*records, version=VERSION, size=MIN_PAYLOAD):
    return (version + b"".join(records)).ljust(size, b"\0")


def pack(frames, size=MAX_PAYLOAD):
    """The payloads, of at most `size` bytes, that carry these (port, frame) pairs."""
    payloads, body = [], VERSION
    for port, frame in frames:
        flags = FIRST
        while frame:
            if size - len(body) < 8:
                payloads.append(body)
                body = VERSION
            room = size - len(body) - 4
            piece, frame = frame[:room], frame[room:]
            body += record(port, piece, flags | (0 if frame else LAST))
            flags = 0
    return [body.ljust(MIN_PAYLOAD, b"\0") for body in (*payloads, body)]


def records(clear):
    """Each record's port, flags, data and end. A bad one is None, and nothing follows it."""
    if clear[:4] != VERSION:
        yield None
        return
    at = 4
    while at < len(clear):
        port, flags, length = struct.unpack_from(">BBH", clear, at)
        if length == 0:
            return
        end = at + 4 + length
        if port >= PORTS or flags > WHOLE or end > len(clear) or (length % 4 and not flags & LAST):
            yield None
            return
        yield port, flags, clear[at + 4 : end], end
        at = end + -end % 4


class Unpacker:
    """Turns verified payloads into `frames`, as (port, frame) pairs, and `counts`."""

    def __init__(self):
        self.frames = []
        self.counts = Counter()
        self.unfinished = None

    def _abandon(self):
        if self.unfinished:
            self.counts["abandoned_frames"] += 1
        self.unfinished = None

    def unpack(self, clear, follows):
        """`follows` says that the cell before had the same key, and the PN before."""
        found = list(records(clear))
        if not found or not follows:
            self._abandon()
        for index, entry in enumerate(found):
            if entry is None:
                self._abandon()
                self.counts["bad_records"] += 1
                return
            port, flags, data, _ = entry
            if index or flags & FIRST or (self.unfinished and self.unfinished[0] != port):
                self._abandon()
            if not flags & FIRST and not self.unfinished:
                self.counts["orphaned_pieces"] += 1
                continue
            frame = (self.unfinished[1] if self.unfinished else b"") + data
            self.unfinished = None if flags & LAST else (port, frame)
            if flags & LAST and MIN_FRAME <= len(frame) <= MAX_FRAME:
                self.frames.append((port, frame))
            elif flags & LAST:
                self.counts["frames_dropped_size"] += 1


class Receiver(Unpacker):
    """A far end: holds keys in the order of their installation, and judges cells."""

    def __init__(self, *keys):
        super().__init__()
        self.keys = list(keys)
        self.last = (None, 0)

    def _judge(self, cell):
        if not well_formed(cell):
            return "cells_dropped_malformed"
        number, pn = identity(cell)
        key = next((key for key in self.keys if key.number == number), None)
        if key is None:
            return "cells_dropped_no_key"
        if (clear := key.open(cell)) is None:
            return "cells_dropped_bad_tag"
        if pn <= (self.last[1] if self.last[0] is key else 0):
            return "cells_dropped_replay"
        self.unpack(clear, follows=self.last == (key, pn - 1))
        self.last = (key, pn)
        self.keys = self.keys[self.keys.index(key) :]
        return "accepted_cells"

    def receive(self, *cells):
        for cell in cells:
            self.counts[self._judge(cell)] += 1
        return self


def audit(cells, keys, limit=MAX_CELL, may_abandon=False):
    """Holds cells to all that a sender owes, and returns their frames as (port, frame) pairs.

    `keys` are those that the sender used, in order. The cells are all that it sent under them.
    """
    unpacker, later, key, expected = Unpacker(), iter(keys), None, 1
    for cell in cells:
        number, pn = identity(cell)
        if pn == 1:
            key, expected = next(later), 1
        assert key and (number, pn) == (key.number, expected)
        assert well_formed(cell) and cell[:HEADER] == header(number, pn)
        assert len(cell) + FCS <= limit
        clear = key.open(cell)
        assert clear is not None, f"PN {pn} has a wrong tag"
        found = list(records(clear))
        assert None not in found
        rebuilt = [record(port, data, flags) for port, flags, data, _ in found]
        assert clear == payload(*rebuilt), "padding is zeros, and only up to the shortest payload"
        unpacker.unpack(clear, follows=pn > 1)
        expected += 1
    if may_abandon:
        del unpacker.counts["abandoned_frames"]
    else:
        assert unpacker.unfinished is None
    assert not unpacker.counts
    return unpacker.frames


def by_port(frames):
    """Order holds within a port only."""
    return {port: [f for p, f in frames if p == port] for port in {port for port, _ in frames}}


def generated(port, size, serial):
    """A frame of the built-in generator."""
    head = bytes.fromhex(f"0271740000{port:02x} 0271740001{port:02x} 88b6 {size:04x}")
    groups = (struct.pack(">II", serial, (serial + i) % 2**32) for i in range(2, size // 8 + 1))
    return (head + b"".join(groups))[:size]
