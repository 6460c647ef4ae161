"""The controller's configuration file."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo

from qtrunk.audit import DEFAULT_MAX_BYTES
from qtrunk.errors import QtrunkError
from qtrunk.pki import Credentials
from qtrunk.validation import Address, complaints

FORMAT = 1

_Model = TypeVar("_Model", bound=BaseModel)


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    assert isinstance(info.context, Path)
    return info.context / path


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


Location = Annotated[Path, AfterValidator(_beside_file)]
File = Annotated[Location, AfterValidator(_existing)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Tls(Section):
    certificate: File
    private_key: File
    ca: File

    @property
    def credentials(self) -> Credentials:
        return Credentials(self.certificate, self.private_key, self.ca)


class Listen(Section):
    rest: Address
    grpc: Address | None = None
    netconf: Address | None = None


class Agents(Section):
    tls: Tls | None = None
    sample_interval_s: Annotated[float, Field(ge=0.1, le=3600)] = 1.0


class Qkd(Section):
    url: Annotated[str, Field(pattern="^https://")]
    tls: Tls | None = None


class Audit(Section):
    max_bytes: Annotated[int, Field(ge=1 << 20, le=2**53)] = DEFAULT_MAX_BYTES


class Policy(Section):
    min_strength_bits: Annotated[int, Field(ge=0)] = 0


class Config(Section):
    format: Literal[1]
    state_dir: Location
    tls: Tls
    listen: Listen
    agents: Agents = Agents()
    qkd: Qkd | None = None
    policy: Policy = Policy()
    audit: Audit = Audit()

    @property
    def database(self) -> Path:
        return self.state_dir / "controller.db"

    @property
    def library(self) -> Path:
        return self.state_dir / "library"


def load_config(path: Path) -> Config:
    return read_file(path, Config)


def read_file(path: Path, model: type[_Model]) -> _Model:
    """Relative paths in the file start at its folder."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise QtrunkError(f"{path}: not UTF-8 TOML: {error}") from None
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise QtrunkError(f"{path}: format {table['format']} is from a newer qtrunk")
    try:
        return model.model_validate(table, context=path.absolute().parent)
    except ValidationError as error:
        raise QtrunkError(f"{path}: {complaints(error.errors())}") from None
