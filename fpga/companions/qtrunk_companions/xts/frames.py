"""SATA frames (FIS), for the benchmark and the tests to play host and disk with."""

import struct
from typing import NamedTuple

SECTOR_BYTES = 512
MAX_DATA_BYTES = 8192  # in one frame

ERROR, REQUEST, READY, BUSY = 0x01, 0x08, 0x40, 0x80  # in a status
ABORTED, INTERFACE_ERROR = 0x04, 0x80  # in an error

ACTIVATE = b"\x39\0\0\0"
DATA = b"\x46\0\0\0"

_TO_HOST, _INTERRUPT, _LINEAR = 0x20, 0x40, 0x40


class Opcodes(NamedTuple):
    """A way to move sectors."""

    read: int
    write: int
    protocol: str  # pio, dma or queued
    address_bits: int = 48


DMA = Opcodes(0x25, 0x35, "dma")
QUEUED = Opcodes(0x60, 0x61, "queued")
PIO = Opcodes(0x24, 0x34, "pio")


def command(
    code: int, address: int = 0, count: int = 0, feature: int = 0, device: int = _LINEAR
) -> bytes:
    low, high = (address & 0xFFFFFF).to_bytes(3, "little"), (address >> 24).to_bytes(3, "little")
    return struct.pack(
        "<4B3sB3sBH6x", 0x27, 0x80, code, feature & 0xFF, low, device, high, feature >> 8, count
    )


def sector_command(way: Opcodes, writes: bool, sector: int, count: int, tag: int = 0) -> bytes:
    code = way.write if writes else way.read
    if way.protocol == "queued":
        return command(code, sector, count=tag << 3, feature=count & 0xFFFF)
    if way.address_bits == 48:
        return command(code, sector, count & 0xFFFF)
    # The high bytes mean nothing here, and hosts leave old values in them.
    stale = 0xA5A5A5 << 24
    return command(
        code, sector & 0xFFFFFF | stale, count & 0xFF | 0xA500, 0, _LINEAR | sector >> 24
    )


def control(reset: bool) -> bytes:
    return struct.pack("<B14xB4x", 0x27, 0x04 if reset else 0)


def status(value: int = READY, error: int = 0) -> bytes:
    return struct.pack("<4B16x", 0x34, _INTERRUPT, value, error)


def device_bits(completed: int, value: int = READY) -> bytes:
    return struct.pack("<3BxI", 0xA1, _INTERRUPT, value, completed)


def dma_setup(tag: int, writes: bool, size: int, offset: int = 0, activates: bool = False) -> bytes:
    return struct.pack(
        "<BB2xQ4xII4x", 0x41, activates << 7 if writes else _TO_HOST, tag, offset, size
    )


def pio_setup(writes: bool, size: int, ending: int) -> bytes:
    flags = 0 if writes else _TO_HOST | _INTERRUPT
    return struct.pack("<3B12xBH2x", 0x5F, flags, READY | REQUEST, ending, size)
