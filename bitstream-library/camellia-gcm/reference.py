"""Camellia-GCM from libgcrypt, and the published vectors that a slot can carry."""

import ctypes
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from qtrunk_fpga.conformance import Vector

CIPHER = "camellia-256-gcm"
KEY_BYTES = 32
NONCE_BYTES = 12
TAG_BYTES = 16

_GCRY_CIPHER_CAMELLIA256 = 312
_GCRY_CIPHER_MODE_GCM = 9

# The toolchain installs it beside this Python. Asking for its version initialises it.
_gcrypt = ctypes.CDLL(f"{sys.prefix}/lib/libgcrypt.so.20")
_gcrypt.gcry_check_version(None)


def _call(function: str, *arguments: object) -> None:
    if error := getattr(_gcrypt, f"gcry_cipher_{function}")(*arguments):
        raise RuntimeError(f"libgcrypt: gcry_cipher_{function} gave error {error:#x}")


def _sized(data: bytes | ctypes.Array[ctypes.c_char]) -> tuple[object, object]:
    return data, ctypes.c_size_t(len(data))


def encrypt(
    cipher: str, key: bytes, nonce: bytes, associated_data: bytes, plaintext: bytes
) -> tuple[bytes, bytes]:
    handle = ctypes.c_void_p()
    ciphertext = ctypes.create_string_buffer(len(plaintext))
    tag = ctypes.create_string_buffer(TAG_BYTES)
    _call("open", ctypes.byref(handle), _GCRY_CIPHER_CAMELLIA256, _GCRY_CIPHER_MODE_GCM, 0)
    try:
        _call("setkey", handle, *_sized(key))
        _call("setiv", handle, *_sized(nonce[:NONCE_BYTES]))
        _call("authenticate", handle, *_sized(associated_data))
        _call("encrypt", handle, *_sized(ciphertext), *_sized(plaintext))
        _call("gettag", handle, *_sized(tag))
    finally:
        _gcrypt.gcry_cipher_close(handle)
    return ciphertext.raw, tag.raw


def vectors(folder: Path) -> Iterator[Vector]:
    """The 256-bit ones: GCM with a 96-bit nonce, and single blocks that end like counter 1."""
    for path in sorted(folder.glob("camellia/*.json")):
        for case in json.loads(path.read_text())["vectors"]:
            key, ciphertext = bytes.fromhex(case["key"]), bytes.fromhex(case["ciphertext"])
            plaintext = bytes.fromhex(case.get("plaintext", "00" * len(ciphertext)))
            if len(key) != KEY_BYTES:
                continue
            if "iv" in case:
                nonce, associated, tag = (bytes.fromhex(case[n]) for n in ("iv", "aad", "tag"))
                if len(nonce) == NONCE_BYTES:
                    yield Vector(
                        CIPHER, key, nonce, associated, plaintext, ciphertext, tag, case["valid"]
                    )
            elif plaintext[NONCE_BYTES:] == b"\0\0\0\1":
                # The tag of an empty cell is that block, encrypted.
                yield Vector(CIPHER, key, plaintext[:NONCE_BYTES], b"", b"", b"", ciphertext)
