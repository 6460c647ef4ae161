"""The interface that an adapter for a QKD network's management implements."""

from collections.abc import Sequence
from typing import Literal, Protocol

from pydantic import BaseModel

from qtrunk.errors import QtrunkError

SpanStatus = Literal["active", "off", "cut", "no_key"]


class QkdError(QtrunkError):
    """The QKD network did not do what was asked."""


class NotSupported(QkdError):
    def __init__(self) -> None:
        super().__init__("not supported: this QKD network offers key delivery only, no management")


class UnknownSpan(QkdError):
    pass


class Unavailable(QkdError):
    pass


class Span(BaseModel):
    id: str
    ends: list[str]
    enabled: bool
    status: SpanStatus
    length_km: float
    loss_db: float
    qber_percent: float
    key_rate_bps: float


class Route(BaseModel):
    spans: list[str] = []  # in order; empty if no path yields key
    key_rate_bps: float = 0
    qber_percent: float = 0
    loss_db: float = 0
    stored_keys: int = 0


class QkdNetwork(Protocol):
    async def spans(self) -> list[Span]: ...

    async def start(self, span_id: str) -> Span: ...

    async def stop(self, span_id: str) -> Span: ...

    async def route(self, pairs: Sequence[tuple[str, str]]) -> list[Route]:
        """Puts each pair of SAE IDs on the path with the highest key rate, and describes it."""

    async def aclose(self) -> None: ...


class KeyDeliveryOnly:
    """A network whose KMEs offer ETSI GS QKD 014 and nothing else."""

    async def spans(self) -> list[Span]:
        raise NotSupported

    async def start(self, span_id: str) -> Span:
        raise NotSupported

    async def stop(self, span_id: str) -> Span:
        raise NotSupported

    async def route(self, pairs: Sequence[tuple[str, str]]) -> list[Route]:
        raise NotSupported

    async def aclose(self) -> None:
        pass
