"""The three files of a built module, and the folder that holds them."""

import hashlib
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from qtrunk.library.manifest import (
    MANIFEST_FILE,
    MAX_IMAGE_BYTES,
    MAX_MANIFEST_BYTES,
    MAX_SIGNATURE_BYTES,
    SIGNATURE_FILE,
    LibraryError,
    Manifest,
)


def _bound(what: object, content: bytes, limit: int) -> bytes:
    if len(content) > limit:
        raise LibraryError(f"{what} is larger than the limit of {limit:,} bytes")
    return content


def read_bounded(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        return _bound(path, file.read(limit + 1), limit)


def read_signature(folder: Path) -> bytes:
    path = folder / SIGNATURE_FILE
    return read_bounded(path, MAX_SIGNATURE_BYTES) if path.exists() else b""


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


@dataclass(frozen=True, repr=False)
class Bundle:
    """A module's exact bytes, not yet judged. An unsigned module has an empty signature."""

    manifest: bytes
    signature: bytes
    image: bytes

    def __post_init__(self) -> None:
        _bound("the manifest", self.manifest, MAX_MANIFEST_BYTES)
        _bound("the signature", self.signature, MAX_SIGNATURE_BYTES)
        _bound("the image", self.image, MAX_IMAGE_BYTES)

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MANIFEST_FILE
        manifest = read_bounded(path, MAX_MANIFEST_BYTES)
        image = folder / Manifest.parse(manifest, path).image.file
        return cls(manifest, read_signature(folder), read_bounded(image, MAX_IMAGE_BYTES))

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / self.describe().image.file, self.image)
        if self.signature:
            write_atomically(folder / SIGNATURE_FILE, self.signature)
        else:
            (folder / SIGNATURE_FILE).unlink(missing_ok=True)
        write_atomically(folder / MANIFEST_FILE, self.manifest)

    def describe(self) -> Manifest:
        return Manifest.parse(self.manifest, MANIFEST_FILE)

    def check_image(self) -> Manifest:
        """Returns the manifest if the image is the one that it describes."""
        manifest = self.describe()
        if len(self.image) < manifest.image.bytes:
            raise LibraryError(
                f"the image of module {manifest.name} is truncated: "
                f"{len(self.image)} of {manifest.image.bytes} bytes"
            )
        found = len(self.image), hashlib.sha256(self.image).hexdigest()
        if found != (manifest.image.bytes, manifest.image.sha256):
            raise LibraryError(
                f"the image of module {manifest.name} was altered: its digest is not the manifest's"
            )
        return manifest
