"""Ascon-AEAD128 from pycryptodome, and its designers' known answers."""

import re
from collections.abc import Iterator
from pathlib import Path

from Crypto.Cipher import Ascon

from qtrunk_fpga.conformance import Vector

TAG_BYTES = 16


def encrypt(
    cipher: str, key: bytes, nonce: bytes, associated_data: bytes, plaintext: bytes
) -> tuple[bytes, bytes]:
    ascon = Ascon.new(key, nonce=nonce)
    ascon.update(associated_data)
    return ascon.encrypt_and_digest(plaintext)


def vectors(folder: Path) -> Iterator[Vector]:
    for case in (folder / "ascon/LWC_AEAD_KAT_128_128.txt").read_text().split("Count = ")[1:]:
        fields = re.findall(r"^(\w+) = ?(\w*)$", case, re.MULTILINE)
        field = {name: bytes.fromhex(value) for name, value in fields}
        yield Vector(
            cipher="ascon-aead128",
            key=field["Key"],
            nonce=field["Nonce"],
            associated_data=field["AD"],
            plaintext=field["PT"],
            ciphertext=field["CT"][:-TAG_BYTES],
            tag=field["CT"][-TAG_BYTES:],
        )
