"""The beats that pass between blocks, as numbers."""

import random
from types import SimpleNamespace

from line_format import HEADER, TAG, identity
from registers import codes


class Layout:
    """Fields and their widths, from the top bits down as in a packed struct."""

    def __init__(self, **widths):
        self._widths = widths

    def __call__(self, **values):
        beat = 0
        for name, width in self._widths.items():
            value = values.get(name, 0)
            if isinstance(value, bytes):
                value = int.from_bytes(value + random.randbytes(width // 8 - len(value)), "little")
            beat = beat << width | value
        return beat

    def parse(self, beat):
        """A field called `data` comes back as bytes."""
        values = {}
        for name, width in reversed(self._widths.items()):
            value, beat = beat & (1 << width) - 1, beat >> width
            values[name] = value.to_bytes(width // 8, "little") if name == "data" else value
        return SimpleNamespace(**values)


ARRIVAL = Layout(fate=3, bytes=14)
STORED, OVERFLOWED, WRONG_SIZE, DAMAGED = range(4)
SLOT = Layout(number=2, pn=32, kind=2, bytes=7, data=512)  # number and PN only after a slot
LINE = Layout(malformed=1, words=5, data=512)
CLAIM = Layout(malformed=1, data=128)
CLEAR = Layout(follows=1, words_left=12, data=512)
FRAME = Layout(first=1, last=1, port=4, bytes=14, data=512)
KINDS = codes("beat_kind")


def rows(data):
    return [data[at : at + 64] for at in range(0, len(data), 64)]


def _payload_beats(data, **fields):
    return [SLOT(kind=KINDS["payload"], bytes=len(row), data=row, **fields) for row in rows(data)]


def into_slot(cell):
    head = SLOT(kind=KINDS["header"], bytes=HEADER, data=cell[:HEADER])
    return [head, *_payload_beats(cell[HEADER:-TAG]), SLOT(kind=KINDS["trailer"])]


def out_of_slot(cell, aborted=False):
    """The slot ends an aborted cell with a Header in place of the Trailer."""
    number, pn = identity(cell)
    kind = KINDS["header" if aborted else "trailer"]
    trailer = SLOT(number=number, pn=pn, kind=kind, data=cell[-TAG:])
    return [*_payload_beats(cell[HEADER:-TAG], number=number, pn=pn), trailer]


def header_and_payload(beats):
    """The bytes of a cell on its way into a slot, whose beats must be as a module expects."""
    head, *body, trailer = map(SLOT.parse, beats)
    assert (head.kind, head.bytes, trailer.kind) == (KINDS["header"], HEADER, KINDS["trailer"])
    assert {beat.kind for beat in body} == {KINDS["payload"]}
    assert all(beat.bytes == 64 for beat in body[:-1]) and 0 < body[-1].bytes <= 64
    return b"".join(beat.data[: beat.bytes] for beat in (head, *body))


def clear_beats(clear, follows):
    return [
        CLEAR(follows=follows, words_left=len(clear) // 4 - 16 * index, data=row)
        for index, row in enumerate(rows(clear))
    ]
