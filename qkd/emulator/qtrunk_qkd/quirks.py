"""Switches that make the emulated KMEs behave as real ones have been seen to."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qtrunk.errors import QtrunkError
from qtrunk_qkd.inputs import first_fault

_ErrorStatus = Annotated[int, Field(ge=400, le=599)]
_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Quirks(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=lambda name: name.replace("_", "-"))

    one_key_per_request: bool = False
    fixed_size: Annotated[int, Field(ge=8, le=8192, multiple_of=8)] | None = None
    status: Literal["zeros", "overfull"] | None = None
    short_pool: Literal["fewer", "400", "503"] = "503"
    repeat: Literal["id", "key"] | None = None
    different_keys: bool = False
    key_ids: Literal["upper", "opaque"] | None = None
    far_delay: _Seconds = 0
    far_expiry: _Seconds = 600
    wipe_uncollected: bool = False
    missing_status: _ErrorStatus = 400
    fail_with: _ErrorStatus | None = None
    error_body: Literal["empty", "html"] | None = None
    lose_replies: bool = False
    foreign_name: bool = False
    tls12_only: bool = False
    rsa: bool = False
    url_prefix: Annotated[str, Field(pattern=r"^(/[A-Za-z0-9_-]+)*$")] = ""
    get_only: bool = False
    extra_members: bool = False

    @classmethod
    def parse(cls, switches: Iterable[str]) -> Self:
        """Each switch is `NAME` or `NAME=VALUE`."""
        known = [field.alias or name for name, field in cls.model_fields.items()]
        values = {}
        for switch in switches:
            name, has_value, value = switch.partition("=")
            if name not in known:
                raise QtrunkError(f"--quirk {name} is not one of {', '.join(known)}")
            values[name] = value if has_value else "true"
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise QtrunkError(f"--quirk {first_fault(error)}") from None
