"""A module's image for a card. agent/shell/src/card/clearing.rs reads it."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

FILE = "image.bin"
FORMAT = 1


class Bitstreams(NamedTuple):
    """For one slot, each as Vivado's .bin file."""

    partial: bytes
    clearing: bytes
    blank_clearing: bytes


def pack(slots: Iterable[Bitstreams]) -> bytes:
    pieces = [struct.pack("<I", len(piece)) + piece for slot in slots for piece in slot]
    return b"".join([b"qtpr", struct.pack("<I", FORMAT), *pieces])
