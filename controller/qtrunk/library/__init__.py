"""Signed cipher modules: their formats, their signatures, and a folder that stores them."""

from qtrunk.library import signing
from qtrunk.library.bundle import Bundle
from qtrunk.library.manifest import LibraryError, Manifest, Target
from qtrunk.library.store import Entry, Library

__all__ = ["Bundle", "Entry", "Library", "LibraryError", "Manifest", "Target", "signing"]
