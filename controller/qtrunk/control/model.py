"""What operators send and see. Every face of the controller speaks these types."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from qtrunk.validation import Address, Name

MAX_SECONDS = 30 * 86400


def _whole(value: object) -> object:
    """JSON has one kind of number, so 1e9 is as whole as 1000000000."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _one_complaint(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f'must be "auto" or a number from 0 to {MAX_SECONDS}') from None


Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
State = Literal["secured", "starved", "blocked", "down"]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


class Reply(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class LinkSettings(Request):
    cipher: Annotated[Name, AfterValidator(str.lower)] = "aes-256-gcm"
    """One of the names in the list of ciphers."""
    rekey_interval_s: Annotated[Seconds | Literal["auto"], WrapValidator(_one_complaint)] = 1.0
    """Take a new QKD key this often. 0 is off; `auto` follows the key rate of the link's path."""
    rekey_bytes: Annotated[int, Field(ge=0, le=2**53), BeforeValidator(_whole)] = 0
    """Take a new QKD key once either end has sent this many bytes. 0 is off."""
    min_rekey_interval_s: Seconds = 0.0
    """A cap on key use: rotations by time, bytes or `auto` come no closer than this."""
    key_reserve: Annotated[float, Field(ge=0, le=0.99)] = 0.2
    """The part of the link's share of the key rate that `auto` leaves unused."""
    max_key_age_s: Annotated[float, Field(ge=1, le=MAX_SECONDS)] = 3600.0
    """How long a QKD key may serve when no other comes."""
    continue_without_qkd: bool = False
    """Past that age, go on with keys from the peer channel alone, instead of blocking."""
    min_strength_bits: Annotated[int, Field(ge=0, le=1024), BeforeValidator(_whole)] = 0
    """Refuse a cipher that is weaker."""


def _without_defaults(schema: dict[str, Any]) -> None:
    for member in schema["properties"].values():
        del member["default"]
    schema["examples"] = [{"cipher": "camellia-256-gcm"}, {"rekey_interval_s": "auto"}]


class LinkChange(LinkSettings):
    """Settings to change. Those that are left out keep their values."""

    model_config = ConfigDict(json_schema_extra=_without_defaults)


class NewLink(LinkSettings):
    model_config = ConfigDict(json_schema_extra={"examples": [{"nodes": ["alice", "carol"]}]})

    nodes: Annotated[list[Name], Field(min_length=2, max_length=2)]
    """The two ends. Each must have a line to the other in its configuration file."""
    id: Name | None = None
    """By default the two names, joined by a hyphen."""


class Preparation(Reply):
    """One end's work on a module, in wall-clock seconds. A phase that was not needed is zero."""

    download_s: float
    verify_s: float
    load_s: float
    test_s: float


class CipherChange(Reply):
    from_cipher: str
    to_cipher: str
    leader: Preparation
    follower: Preparation
    key_s: float
    switch_s: float
    total_s: float
    """From the leading agent's getting the request until both ends sent. Downloads come before."""


class Traffic(Reply):
    """Both directions together, since the engines started."""

    simulated: bool
    """Whether either engine is a simulated board."""
    offered_frames: int
    delivered_frames: int
    delivered_to: dict[str, int]
    """Those frames, by the node that gave them to its clients."""
    delivered_bytes: int
    """With FCS."""
    dropped_frames: int
    """Client frames that an engine dropped: no key, overflow, size or damage."""
    dropped_cells: int
    """Cells from the line that were refused: no key, bad tag, replay, overflow or malformed."""
    checked_frames: int
    """Numbered test frames that arrived intact and in order. The next three count the others."""
    lost_frames: int
    corrupt_frames: int
    reordered_frames: int


class Link(LinkSettings):
    """A link's settings and its state."""

    model_config = Reply.model_config | ConfigDict(extra="ignore", strict=False)

    cipher: str
    """The cipher in use, or the one that is set while none is."""
    id: str
    nodes: list[str]
    state: State
    reason: str
    """Why the link is not secured, or is not as it was set. Otherwise empty."""
    changing_to: str | None = None
    """The cipher of a change that is under way."""
    key_id: str | None = None
    """The ID of the QKD key in use."""
    key_age_s: float | None = None
    keys_consumed: int = 0
    """QKD keys that protected traffic, since the leading agent started."""
    without_qkd: bool = False
    """The keys in use come from the peer channel alone."""
    zeroized: bool
    effective_rekey_interval_s: float | None = None
    """The interval in force, after `auto` and the cap. 0 is off."""
    qkd_path: list[str]
    """The spans that make the link's keys. Empty where none does, or the network does not say."""
    key_rate_bps: float | None = None
    goodput_bps: float
    """Client frame bits, FCS included, delivered per wall-clock second in both directions."""
    simulated_goodput_bps: float | None = None
    """The same per second of the boards' own time, where both ends are simulated boards."""
    traffic: Traffic | None = None
    last_change: CipherChange | None = None


class NewNode(Request):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"name": "dave", "address": "127.0.0.1:7400"}]}
    )

    name: Name
    """The agent's name. Its certificate must carry it."""
    address: Address
    """HOST:PORT of the agent's API."""


class Line(Reply):
    name: str
    peer: str
    peer_connected: bool
    leads: bool
    engine: str
    ciphers: list[str]
    """Those that this end holds and allows."""
    link: str | None


class Node(Reply):
    name: str
    address: str
    state: Literal["up", "down"]
    reason: str
    version: str
    lines: list[Line]


class Cipher(Reply):
    name: str
    strength_bits: int
    """0 for a cipher that protects nothing."""
    modules: list[str]
    """The library's modules that hold it."""
    built_in: bool
    """Whether some node's engine has it without a module."""


class Module(Reply):
    id: str
    name: str
    version: int
    board: str
    shell: str
    ciphers: list[str]
    image_bytes: int
    manifest_sha256: str
    signer: str | None


class Event(Reply):
    sequence: int
    time: datetime
    kind: str
    """Such as `link.changed`."""
    subject: str
    """The link, node, span or module."""
    message: str
    caller: str | None
    """The name of the token that caused it, if a request did."""
