"""OpenDaylight's configuration file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from qtrunk.control.config import File, Location, Section, Tls, read_file
from qtrunk.validation import Address, Name

MAX_CONTROLLERS = 1000


class Identity(Section):
    certificate: File
    private_key: File


class Controller(Section):
    name: Name
    address: Address
    tls: Tls


class Cluster(Section):
    members: Annotated[tuple[Address, ...], Field(min_length=3, max_length=9)]
    own: Address
    keystore_key: File
    tls: Tls

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        if len(set(self.members)) < len(self.members) or self.own not in self.members:
            raise ValueError("members must list each address once, and own among them")
        return self


class Config(Section):
    format: Literal[1]
    state_dir: Location
    listen: Address = "127.0.0.1:8181"
    tls: Identity
    controller: Annotated[tuple[Controller, ...], Field(max_length=MAX_CONTROLLERS)] = ()
    cluster: Cluster | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = [controller.name for controller in self.controller]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two controllers are named {name}")
        return self


def load(path: Path) -> Config:
    return read_file(path, Config)
