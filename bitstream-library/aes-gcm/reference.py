"""AES-GCM from the cryptography package, and the published vectors that a slot can carry."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from qtrunk_fpga.conformance import Vector
from qtrunk_fpga.conformance.slot import BEAT_BYTES

NONCE_BYTES = 12
TAG_BYTES = 16


def encrypt(
    cipher: str, key: bytes, nonce: bytes, associated_data: bytes, plaintext: bytes
) -> tuple[bytes, bytes]:
    sealed = AESGCM(key).encrypt(nonce[:NONCE_BYTES], plaintext, associated_data)
    return sealed[:-TAG_BYTES], sealed[-TAG_BYTES:]


def _cipher(key: bytes) -> str:
    return f"aes-{8 * len(key)}-gcm"


def _nist(folder: Path) -> Iterator[Vector]:
    for path in sorted(folder.glob("*.rsp")):
        for case in path.read_text().split("Count = ")[1:]:
            fields = re.findall(r"^(\w+) = (\w*)$", case, re.MULTILINE)
            field = {name: bytes.fromhex(value) for name, value in fields}
            yield Vector(
                cipher=_cipher(field["Key"]),
                key=field["Key"],
                nonce=field["IV"],
                associated_data=field["AAD"],
                plaintext=field.get("PT", bytes(len(field["CT"]))),
                ciphertext=field["CT"],
                tag=field["Tag"],
                authentic="FAIL" not in case,
            )


def _macsec(path: Path) -> Iterator[Vector]:
    for case in json.loads(path.read_text())["vectors"]:
        key, nonce, associated, plain, protected = (
            bytes.fromhex(case[name])
            for name in ("key", "iv", "aad", "plain_frame", "protected_frame")
        )
        yield Vector(
            cipher=_cipher(key),
            key=key,
            nonce=nonce,
            associated_data=associated,
            plaintext=plain[12:] if case["confidentiality"] else b"",
            ciphertext=protected[len(associated) : -TAG_BYTES],
            tag=protected[-TAG_BYTES:],
        )


def vectors(folder: Path) -> Iterator[Vector]:
    """Those with a 96-bit nonce, and with associated data that fits a Header."""
    published = chain(
        _nist(folder / "aes-gcm"), _macsec(folder / "macsec/ieee802.1ae-annex-c.json")
    )
    for vector in published:
        if len(vector.nonce) == NONCE_BYTES and len(vector.associated_data) <= BEAT_BYTES:
            yield vector
