"""A module's reference.py: what the RTL must compute, from code that shares nothing with it."""

import runpy
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from qtrunk.library import LibraryError
from qtrunk_fpga.conformance.slot import BEAT_BYTES, MAX_PAYLOAD_BYTES, Vector
from qtrunk_fpga.module import Module

REFERENCE_FILE = "reference.py"


class Reference:
    def __init__(self, module: Module) -> None:
        self._path = module.folder / REFERENCE_FILE
        self._ciphers = {cipher.name for cipher in module.description.ciphers}
        try:
            self._functions = runpy.run_path(str(self._path))
        except Exception as error:
            raise LibraryError(f"{self._path}: {type(error).__name__}: {error}") from error
        if "encrypt" not in self._functions:
            raise LibraryError(f"{self._path}: the function encrypt is missing")

    def encrypt(
        self, cipher: str, key: bytes, nonce: bytes, associated_data: bytes, plaintext: bytes
    ) -> Vector:
        try:
            ciphertext, tag = self._functions["encrypt"](
                cipher, key, nonce, associated_data, plaintext
            )
        except Exception as error:
            raise LibraryError(f"{self._path}: {type(error).__name__}: {error}") from error
        if (len(ciphertext), len(tag)) != (len(plaintext), 16):
            raise LibraryError(f"{self._path}: encrypt must keep the length and give a 16-byte tag")
        return Vector(cipher, key, nonce, associated_data, plaintext, ciphertext, tag)

    @property
    def reads_files(self) -> bool:
        return "vectors" in self._functions

    def vectors(self, folder: Path) -> Iterator[Vector]:
        for vector in self._functions["vectors"](folder):
            if (
                vector.cipher not in self._ciphers
                or len(vector.nonce) > 16
                or len(vector.associated_data) > BEAT_BYTES
                or len(vector.ciphertext) > MAX_PAYLOAD_BYTES
                or not 1 <= len(vector.tag) <= 16
            ):
                raise LibraryError(f"{self._path}: a slot cannot carry {vector}")
            yield replace(vector, nonce=vector.nonce.ljust(16, b"\0"))
