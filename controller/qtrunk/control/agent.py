"""The connection to one node's agent, and what the agent last reported."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

import grpc

from qtrunk.control.identity import Identity
from qtrunk.control.problems import Conflict, Invalid, Problem, Refused, Unreachable
from qtrunk.control.traffic import Meter
from qtrunk.generated import agent_pb2 as pb
from qtrunk.generated.agent_pb2_grpc import AgentServiceStub
from qtrunk.library import Bundle

if TYPE_CHECKING:
    from qtrunk.generated.agent_pb2_grpc import AgentServiceAsyncStub

READ_TIMEOUT_S = 3.0
CHANGE_TIMEOUT_S = 60.0
_RETRY_S = 0.2
_PIECE_BYTES = 1 << 20

_CHANNEL_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # Pings find an agent whose host went away without closing the connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
)

# Every other failure is a refusal.
_PROBLEMS: dict[str, type[Problem]] = {
    "FAILURE_INVALID": Invalid,
    "FAILURE_LINE_IN_USE": Conflict,
    "FAILURE_CONFLICT": Conflict,
    "FAILURE_ZEROIZED": Conflict,
    "FAILURE_PEER_DOWN": Unreachable,
    "FAILURE_ENGINE": Unreachable,
}

_Reply = TypeVar("_Reply")

# Called with the line as it was, if it was known, and as it is.
LineListener = Callable[["Agent", pb.Line | None, pb.Line], None]


class Agent:
    """Follows the agent's lines over one stream, and reconnects for as long as it lives."""

    def __init__(
        self,
        name: str,
        address: str,
        identity: Identity,
        sample_interval_s: float,
        on_connection: Callable[["Agent"], None],
        on_line: LineListener,
    ) -> None:
        self.name = name
        self.address = address
        self.version = ""
        self.connected = False
        self.reason = f"node {name} has not answered yet"
        self.lines: dict[str, pb.Line] = {}
        self.meters: dict[str, Meter] = {}
        self.tried = asyncio.Event()
        # By module name: the library entry that this run of the agent has been sent.
        self.delivered: dict[str, str] = {}
        # By link: the alarms that have been raised.
        self.without_qkd: set[str] = set()
        self.quiet_on_tags_until: dict[str, float] = {}
        self._identity = identity
        self._sample_interval_s = sample_interval_s
        self._on_connection = on_connection
        self._on_line = on_line
        self._open_channel()
        self._follower = asyncio.create_task(self._follow())

    def _open_channel(self) -> None:
        self._tls = self._identity.loaded
        self._channel = grpc.aio.secure_channel(
            f"dns:///{self.address}",
            self._tls.channel,
            options=(*_CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", self.name)),
        )
        self._stub: AgentServiceAsyncStub = AgentServiceStub(self._channel)

    async def close(self) -> None:
        self._follower.cancel()
        self.tried.set()
        await self._channel.close()

    def line_to(self, peer: str) -> pb.Line | None:
        return next((line for line in self.lines.values() if line.peer == peer), None)

    def require_connection(self) -> None:
        if not self.connected:
            raise Unreachable(self.reason, node=self.name)

    async def get_link(self, link_id: str) -> pb.Link:
        request = pb.GetLinkRequest(id=link_id)
        return await self._call(self._stub.GetLink(request, timeout=READ_TIMEOUT_S))

    async def apply_link(self, link_id: str, line: str, settings: pb.LinkSettings) -> pb.Link:
        request = pb.ApplyLinkRequest(id=link_id, line=line, settings=settings)
        return await self._call(self._stub.ApplyLink(request, timeout=CHANGE_TIMEOUT_S))

    async def delete_link(self, link_id: str) -> None:
        request = pb.DeleteLinkRequest(id=link_id)
        await self._call(self._stub.DeleteLink(request, timeout=CHANGE_TIMEOUT_S))

    async def rotate(self, link_id: str) -> pb.Link:
        request = pb.RotateKeyRequest(id=link_id)
        return await self._call(self._stub.RotateKey(request, timeout=CHANGE_TIMEOUT_S))

    async def zeroize(self, link_id: str) -> pb.Link:
        request = pb.ZeroizeLinkRequest(id=link_id)
        return await self._call(self._stub.ZeroizeLink(request, timeout=CHANGE_TIMEOUT_S))

    async def resume(self, link_id: str) -> pb.Link:
        request = pb.ResumeLinkRequest(id=link_id)
        return await self._call(self._stub.ResumeLink(request, timeout=CHANGE_TIMEOUT_S))

    async def put_module(self, bundle: Bundle) -> None:
        await self._call(self._stub.PutModule(_pieces(bundle), timeout=CHANGE_TIMEOUT_S))

    async def _call(self, call: Awaitable[_Reply]) -> _Reply:
        try:
            return await call
        except grpc.aio.AioRpcError as error:
            raise self._problem(error) from None

    def _problem(self, error: grpc.aio.AioRpcError) -> Problem:
        trailers = {key: str(value) for key, value in error.trailing_metadata() or ()}
        detail = error.details() or error.code().name
        if "qtrunk-failure" not in trailers:
            # gRPC wraps the cause in several layers of its own account.
            cause = re.sub(r"^.*last error: [A-Z_]+: (ipv[46]:\S+ )?", "", detail)
            if "Hostname Verification" in cause:
                cause = f"the certificate there does not carry the name {self.name}"
            return Unreachable(
                f"node {self.name} at {self.address} does not answer: {cause}", node=self.name
            )
        failure = trailers["qtrunk-failure"]
        node = trailers.get("qtrunk-agent", self.name)
        return _PROBLEMS.get(failure, Refused)(
            detail if node in detail else f"{node}: {detail}",
            node=node,
            cause=failure.removeprefix("FAILURE_").lower().replace("_", "-"),
        )

    async def _follow(self) -> None:
        while True:
            try:
                await self._watch()
                reason = f"node {self.name} is shutting down"
            except grpc.aio.AioRpcError as error:
                reason = str(self._problem(error))
            self._set_connection(False, reason)
            await asyncio.sleep(_RETRY_S)
            if self._tls is not self._identity.loaded:
                outdated = self._channel
                self._open_channel()
                await outdated.close(grace=READ_TIMEOUT_S)

    async def _watch(self) -> None:
        agent = await self._stub.GetAgent(pb.GetAgentRequest(), timeout=READ_TIMEOUT_S)
        self.version = agent.version
        self.lines = {line.name: line for line in agent.lines}
        self.meters.clear()
        self.delivered.clear()
        self._set_connection(True, "")
        for line in agent.lines:
            self._on_line(self, None, line)
        request = pb.WatchLinesRequest(interval_s=self._sample_interval_s, with_traffic=True)
        async for line in self._stub.WatchLines(request):
            before = self.lines.get(line.name)
            self.lines[line.name] = line
            if line.link.HasField("traffic"):
                meter = self.meters.setdefault(line.name, Meter(self._sample_interval_s))
                meter.add(line.link.traffic)
            elif line.link.id and before is not None and before.link.HasField("traffic"):
                line.link.traffic.CopyFrom(before.link.traffic)  # news between two samples
            self._on_line(self, before, line)

    def _set_connection(self, connected: bool, reason: str) -> None:
        changed = connected != self.connected or not self.tried.is_set()
        self.connected, self.reason = connected, reason
        self.tried.set()
        if changed:
            self._on_connection(self)


def _pieces(bundle: Bundle) -> Iterator[pb.PutModuleRequest]:
    yield pb.PutModuleRequest(manifest=bundle.manifest, signature=bundle.signature)
    for start in range(0, len(bundle.image), _PIECE_BYTES):
        yield pb.PutModuleRequest(image_piece=bundle.image[start : start + _PIECE_BYTES])
