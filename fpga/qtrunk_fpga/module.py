"""A cipher module's source folder, as its module.toml describes it."""

import hashlib
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from qtrunk.library.bundle import read_bounded
from qtrunk.library.manifest import (
    MAX_MANIFEST_BYTES,
    Ciphers,
    Document,
    LibraryError,
    Name,
    Positive32,
)
from qtrunk_fpga.paths import ROOT, RTL, SLOT_PACKAGE

MODULE_FILE = "module.toml"
MODULES = ROOT / "bitstream-library"
TEMPLATE = MODULES / "template"
TOP = "qt_cipher"


class Description(Document):
    name: Name
    version: Positive32
    shared: list[str] = Field(default_factory=list)
    sources: Annotated[list[str], Field(min_length=1)]
    ciphers: Ciphers


def digest(words: Iterable[object], files: Iterable[Path]) -> str:
    """A digest of some words and of the files' contents, wherever the files are."""
    parts = [*map(str, words), *(hashlib.sha256(path.read_bytes()).hexdigest() for path in files)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Module:
    folder: Path
    description: Description
    sources: tuple[Path, ...]  # all that is compiled, in order

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / MODULE_FILE
        try:
            table = tomllib.loads(read_bounded(path, MAX_MANIFEST_BYTES).decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise LibraryError(f"{path}: not UTF-8 text") from None
        except tomllib.TOMLDecodeError as error:
            raise LibraryError(f"{path}: {error}") from None
        except RecursionError:
            raise LibraryError(f"{path}: nested too deeply") from None
        description = Description.parse(table, path)

        folder = folder.resolve()
        sources = [SLOT_PACKAGE]
        for field, base in (("shared", RTL), ("sources", folder)):
            for name in getattr(description, field):
                if not (base / name).is_file():
                    raise LibraryError(f"{path}: {field}: {base} has no file {name!r}")
                sources.append(base / name)
        return cls(folder, description, tuple(sources))

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def identity(self) -> int:
        """Never zero, which is what an empty slot shows."""
        return int(digest([self.name, self.description.version], self.sources)[:8], 16) or 1


def shipped_folders() -> list[Path]:
    """The modules of this checkout. The template is for copying, and is not one of them."""
    return sorted({path.parent for path in MODULES.glob(f"*/{MODULE_FILE}")} - {TEMPLATE})
