"""Nonces by RFC 6979, and the randomness that is added to them."""

import hmac
import os
from collections.abc import Iterator

from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20

BYTES = 32  # of every number, on both curves


class Generator:
    """ChaCha20 under a key from the operating system. Each draw replaces that key."""

    def __init__(self) -> None:
        self._key = os.urandom(BYTES)

    def __call__(self) -> bytes:
        stream = Cipher(ChaCha20(self._key, bytes(16)), None).encryptor().update(bytes(2 * BYTES))
        self._key = stream[:BYTES]
        return stream[BYTES:]


def leftmost(bits: bytes) -> int:
    return int.from_bytes(bits[:BYTES])


def candidates(key: int, order: int, digest: bytes, hash_name: str, extra: bytes) -> Iterator[int]:
    """Section 3.2, with the added input of 3.6. The first that gives a signature counts."""
    seed = key.to_bytes(BYTES) + (leftmost(digest) % order).to_bytes(BYTES) + extra
    secret, value = bytes(len(digest)), b"\1" * len(digest)

    def update(material: bytes) -> None:
        nonlocal secret, value
        secret = hmac.digest(secret, value + material, hash_name)
        value = hmac.digest(secret, value, hash_name)

    update(b"\0" + seed)
    update(b"\1" + seed)
    while True:
        bits = b""
        while len(bits) < BYTES:
            value = hmac.digest(secret, value, hash_name)
            bits += value
        yield leftmost(bits)
        update(b"\0")
