"""What the emulator prints when it listens, and keeps as emulator.json in its folder."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from qtrunk.errors import QtrunkError
from qtrunk.pki import Credentials
from qtrunk_qkd.inputs import first_fault

FILE_NAME = "emulator.json"


class _Client(BaseModel):
    certificate: Path
    key: Path
    ca: Path

    @property
    def credentials(self) -> Credentials:
        return Credentials(self.certificate, self.key, self.ca)


class Management(_Client):
    url: str


class Sae(_Client):
    kme: str
    kme_id: str
    sae_id: str


class Ready(BaseModel):
    format: Literal[1] = 1
    management: Management
    monitor: Management
    """May only read the metrics."""
    saes: dict[str, Sae]

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / FILE_NAME
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise QtrunkError(f"{path}: {first_fault(error)}") from None
