"""The messages of the management API, which the controller shares.

Members have the names of the ETSI GS QKD 015 model where it has one, and start with `qtrunk_`
otherwise. The transport is plain JSON, not RESTCONF.
"""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from qtrunk_qkd.inputs import KeyRate, Qber

LINKS = "/v1/qkd_links"
PATHS = "/v1/qkd_applications/paths"
MAX_APPLICATIONS = 500  # in one request


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class LinkEnd(BaseModel):
    qkdn_id: str


class Measurement(BaseModel):
    perf_type: Literal["QBER"] = "QBER"
    value: float  # percent


class Performance(BaseModel):
    skr: float  # secret key rate, bits per second
    phys_perf: tuple[Measurement]


class Link(BaseModel):
    """A span."""

    qkdl_id: str
    qkdl_type: Literal["PHYS"] = "PHYS"
    qkdl_enable: bool
    qkdl_status: Literal["ACTIVE", "PENDING", "OFF"]  # pending: enabled, but yields no key
    qkdl_local: LinkEnd
    qkdl_remote: LinkEnd
    qkdl_performance: Performance
    phys_channel_att: float  # dB
    qtrunk_length_km: float
    qtrunk_cut: bool


class Links(BaseModel):
    qkd_links: list[Link]


class LinkChange(_Request):
    qkdl_enable: bool | None = None
    qtrunk_cut: bool | None = None
    qtrunk_qber_percent: Qber | Literal["usual"] | None = None
    skr: KeyRate | None = None  # at the QBER given with it, or else at the span's usual one


class Application(_Request):
    """A pair of SAEs."""

    server_app_id: str
    client_app_id: str
    backing_qkdl_id: list[str] | None = None  # if given, switch the pair onto these spans


class Applications(_Request):
    qkd_applications: Annotated[list[Application], Field(max_length=MAX_APPLICATIONS)]


class Path(BaseModel):
    backing_qkdl_id: list[str]
    qkdl_performance: Performance
    phys_channel_att: float


class ApplicationPaths(BaseModel):
    qtrunk_path: Path
    qtrunk_candidates: list[Path]
    qtrunk_stored_keys: int


class Paths(BaseModel):
    qkd_applications: list[ApplicationPaths]
