"""What the module must compute."""

from itertools import cycle
from operator import xor


def encrypt(
    cipher: str, key: bytes, nonce: bytes, associated_data: bytes, plaintext: bytes
) -> tuple[bytes, bytes]:
    return bytes(map(xor, plaintext, cycle(key))), bytes(16)
