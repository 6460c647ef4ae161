"""A library is a folder that holds one folder for each built module."""

import hashlib
import logging
import secrets
import shutil
import threading
from dataclasses import dataclass
from pathlib import Path

from qtrunk.library import signing
from qtrunk.library.bundle import Bundle, read_bounded, read_signature, sync_folder
from qtrunk.library.manifest import (
    MANIFEST_FILE,
    MAX_MANIFEST_BYTES,
    SIGNATURE_FILE,
    LibraryError,
    Manifest,
    Target,
)

MAX_MODULES = 256

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """What a stored module says of itself. `id` is its folder's name."""

    id: str
    manifest: Manifest
    manifest_sha256: str
    signer: str | None

    @classmethod
    def read(cls, folder: Path) -> "Entry":
        manifest = read_bounded(folder / MANIFEST_FILE, MAX_MANIFEST_BYTES)
        signer = None
        if signature := read_signature(folder):
            signer = signing.Signature.parse(signature, folder / SIGNATURE_FILE).signer
        return cls(
            folder.name,
            Manifest.parse(manifest, folder / MANIFEST_FILE),
            hashlib.sha256(manifest).hexdigest(),
            None if signer is None else signing.fingerprint(signer),
        )


def module_folders(library: Path) -> list[Path]:
    """Folders whose names begin with a dot are being added or removed."""
    return sorted(path.parent for path in library.glob(f"[!.]*/{MANIFEST_FILE}"))


def _release(manifest: Manifest) -> tuple[str, int, Target]:
    return manifest.name, manifest.version, manifest.target


class Library:
    """Keeps modules whole. Whether their signers are trusted is for each agent to say."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.RLock()

    def entries(self) -> list[Entry]:
        """Every readable module, by name and version. A damaged one hides no other."""
        entries = []
        with self._lock:
            for folder in module_folders(self.folder):
                try:
                    entries.append(Entry.read(folder))
                except (LibraryError, OSError) as error:
                    _log.warning("skipping a module: %s", error)
        return sorted(entries, key=lambda entry: (entry.manifest.name, entry.manifest.version))

    def find(self, cipher: str, target: Target) -> Entry | None:
        """The newest module for `target`, or else for another, which the agent will refuse."""
        return max(
            (entry for entry in self.entries() if entry.manifest.offers(cipher)),
            key=lambda entry: (entry.manifest.target == target, entry.manifest.version),
            default=None,
        )

    def read(self, entry: Entry) -> Bundle:
        with self._lock:
            return Bundle.read(self.folder / entry.id)

    def add(self, bundle: Bundle) -> Entry:
        """Stores a signed module, in place of any with the same name, version and target."""
        manifest = signing.verify(bundle, signers=None)
        digest = hashlib.sha256(bundle.manifest + bundle.signature).hexdigest()
        folder = self.folder / f"{manifest.name}-{manifest.version}-{digest[:12]}"
        with self._lock:
            entries = self.entries()
            replaced = [old for old in entries if _release(old.manifest) == _release(manifest)]
            if len(entries) - len(replaced) >= MAX_MODULES:
                raise LibraryError(f"the library is full, at {MAX_MODULES} modules: remove one")
            for leftover in self.folder.glob(".partial-*"):
                shutil.rmtree(leftover)
            if folder.exists():
                bundle.write(folder)  # the same bytes, unless the disk has damaged them
            else:
                draft = self._hidden()
                bundle.write(draft)
                draft.rename(folder)
                sync_folder(self.folder)
            for old in replaced:
                if old.id != folder.name:
                    self.remove(old.id)
            return Entry.read(folder)

    def remove(self, id: str) -> None:
        with self._lock:
            if id not in (folder.name for folder in module_folders(self.folder)):
                raise LibraryError(f"the library has no module {id!r}")
            removed = (self.folder / id).rename(self._hidden())
            sync_folder(self.folder)
            shutil.rmtree(removed)

    def _hidden(self) -> Path:
        return self.folder / f".partial-{secrets.token_hex(4)}"
