"""Drives the compact AES core, and expands its keys (FIPS 197, sections 5.2 and 5.3.5)."""

from functools import reduce
from operator import xor

from qtrunk.errors import QtrunkError
from qtrunk_companions.aes.design import COMPACT_AES
from qtrunk_companions.bus import Bus, Registers

BLOCK_BYTES = 16
_SCHEDULE_BYTES = 256  # the room for each direction


def _multiply(a: int, b: int) -> int:
    """In GF(2^8). Like the S-box below, it has no branch or table that depends on the key."""
    product = 0
    for bit in range(8):
        product ^= a * (b >> bit & 1)
        a = a << 1 ^ 0x11B * (a >> 7)
    return product


def _substitute(byte: int) -> int:
    inverse = 1
    for _ in range(7):  # the 254th power
        byte = _multiply(byte, byte)
        inverse = _multiply(inverse, byte)
    spread = reduce(xor, (inverse << shift for shift in range(5)))
    return (spread ^ spread >> 8 ^ 0x63) & 0xFF


def _expand(key: bytes) -> bytes:
    schedule, constant = bytearray(key), 1
    while len(schedule) < BLOCK_BYTES * (len(key) // 4 + 7):
        word, position = list(schedule[-4:]), len(schedule) % len(key)
        if position == 0:
            word = [_substitute(byte) for byte in word[1:] + word[:1]]
            word[0] ^= constant
            constant = _multiply(constant, 2)
        elif position == 16 and len(key) == 32:
            word = [_substitute(byte) for byte in word]
        schedule += bytes(map(xor, word, schedule[-len(key) :]))
    return bytes(schedule)


def _unmix(round_key: bytes) -> bytes:
    columns = [2 * round_key[at : at + 4] for at in range(0, BLOCK_BYTES, 4)]
    return bytes(
        reduce(xor, map(_multiply, column[row:], (14, 11, 13, 9)))
        for column in columns
        for row in range(4)
    )


def _blocks(data: bytes) -> list[bytes]:
    return [data[at : at + BLOCK_BYTES] for at in range(0, len(data), BLOCK_BYTES)]


class CompactAes:
    """The block cipher alone: a mode of operation is the caller's."""

    def __init__(self, bus: Bus) -> None:
        self._registers = Registers(bus, COMPACT_AES)
        self._size: str | None = None
        self._decrypts: bool | None = None

    def set_key(self, key: bytes) -> None:
        if len(key) not in (16, 24, 32):
            raise QtrunkError(f"an AES key has 16, 24 or 32 bytes, not {len(key)}")
        forward = _expand(key)
        first, *middle, last = _blocks(forward)
        self._load(forward, b"".join([last, *map(_unmix, reversed(middle)), first]))
        self._size = f"aes_{8 * len(key)}"

    def erase_key(self) -> None:
        self._load(b"", b"")
        # A last block flushes the state, which may hold a round key.
        self._registers.write("mode")
        self._block(bytes(BLOCK_BYTES))

    def _load(self, *schedules: bytes) -> None:
        """The padding overwrites what a longer key left."""
        padded = b"".join(schedule.ljust(_SCHEDULE_BYTES, b"\0") for schedule in schedules)
        self._registers.write_bytes("round_keys", padded)
        self._size = self._decrypts = None

    def encrypt(self, blocks: bytes) -> bytes:
        return self._run(blocks, decrypts=False)

    def decrypt(self, blocks: bytes) -> bytes:
        return self._run(blocks, decrypts=True)

    def _run(self, blocks: bytes, decrypts: bool) -> bytes:
        if self._size is None:
            raise QtrunkError("the AES core has no key")
        if len(blocks) % BLOCK_BYTES:
            raise QtrunkError(f"{len(blocks)} bytes are not whole blocks of {BLOCK_BYTES}")
        if decrypts != self._decrypts:
            self._registers.write("mode", size=self._size, decrypt=decrypts)
            self._decrypts = decrypts
        return b"".join(map(self._block, _blocks(blocks)))

    def _block(self, block: bytes) -> bytes:
        self._registers.write_bytes("data", block)
        return self._registers.read_bytes("data", BLOCK_BYTES // 4)
