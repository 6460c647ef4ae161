"""The QKD network's spans, and the path that makes each link's keys."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Mapping
from decimal import ROUND_UP, Context
from typing import TypeVar

from qtrunk import qkd
from qtrunk.control.audit import Audit
from qtrunk.control.events import Events
from qtrunk.control.nodes import Nodes
from qtrunk.control.problems import NotFound, NotSupported, Problem, Unreachable
from qtrunk.control.store import Store
from qtrunk.control.tokens import Caller

KEY_BITS = 256
_POLL_S = 2.0
_SHORTEST_AUTO_INTERVAL_S = 0.001

_Reply = TypeVar("_Reply")


def auto_interval_s(share_bps: float, reserve: float) -> float:
    """The interval that uses a key rate but for a reserve, or 0 (off) where there is no rate.

    It is rounded up to two digits, so that a wavering rate does not keep changing the link.
    """
    if share_bps <= 0:
        return 0.0
    interval = max(KEY_BITS / (share_bps * (1 - reserve)), _SHORTEST_AUTO_INTERVAL_S)
    return float(Context(prec=2, rounding=ROUND_UP).create_decimal(repr(interval)))


def shares_bps(routes: Mapping[str, qkd.Route]) -> dict[str, float]:
    """Each link's part of its path's key rate: the busiest span is split evenly among its links."""
    users = Counter(span for route in routes.values() for span in route.spans)
    return {
        link: route.key_rate_bps / max((users[span] for span in route.spans), default=1)
        for link, route in routes.items()
    }


async def _asked(call: Awaitable[_Reply]) -> _Reply:
    try:
        return await call
    except qkd.NotSupported as error:
        raise NotSupported(str(error)) from None
    except qkd.UnknownSpan as error:
        raise NotFound(str(error)) from None
    except qkd.QkdError as error:
        raise Unreachable(str(error)) from None


def _rates(span: qkd.Span) -> str:
    return f"{span.key_rate_bps:.0f} b/s, QBER {span.qber_percent:.2f}%"


class Paths:
    def __init__(
        self, network: qkd.QkdNetwork, store: Store, nodes: Nodes, events: Events, audit: Audit
    ) -> None:
        self._audit = audit
        self._network = network
        self._store = store
        self._nodes = nodes
        self._events = events
        self._routing = asyncio.Lock()
        self.fault = ""
        self.surveyed: dict[str, qkd.Span] = {}
        self._statuses: dict[str, str] = {}  # as last announced
        self.managed = not isinstance(network, qkd.KeyDeliveryOnly)
        # By link. Where the network does not answer, the last ones known stay.
        self.routes: dict[str, qkd.Route] = {}
        self.shares_bps: dict[str, float] = {}

    async def spans(self) -> list[qkd.Span]:
        return await _asked(self._network.spans())

    async def set_span(self, caller: Caller, span_id: str, *, enabled: bool) -> qkd.Span:
        """Starts or stops key generation, and answers once every link is on its best path."""
        with self._audit.request(caller, "start_span" if enabled else "stop_span", span_id):
            async with self._routing:
                switch = self._network.start if enabled else self._network.stop
                span = await _asked(switch(span_id))
                if {span.status, self._statuses.get(span.id)} <= {"active", "off"}:
                    self._statuses[span.id] = span.status  # the event below says it all
        self._events.publish(
            f"span.{'started' if enabled else 'stopped'}", span.id, _rates(span), caller
        )
        await self.route()
        return span

    async def follow(self) -> None:
        while self.managed:
            await self.route()
            await asyncio.sleep(_POLL_S)

    async def route(self) -> None:
        """Puts each link on its best path. Links go on without this, so it never fails."""
        if not self.managed:
            return
        async with self._routing:
            pairs = self._sae_pairs()
            try:
                spans = await self.spans()
                found = await _asked(self._network.route(list(pairs.values()))) if pairs else []
            except Problem as problem:
                if not self.fault:
                    self._events.publish("qkd.down", "network", str(problem))
                self.fault, self.surveyed = str(problem), {}
                return
            if self.fault:
                self._events.publish("qkd.up", "network", "its management answers again")
            self.fault = ""
            self._survey(spans)
            before, self.routes = self.routes, dict(zip(pairs, found, strict=True))
            self.shares_bps = shares_bps(self.routes)
        for link_id, route in self.routes.items():
            if link_id not in before or before[link_id].spans != route.spans:
                path = f"{' + '.join(route.spans)}, {route.key_rate_bps:.0f} b/s"
                self._events.publish(
                    "link.path", link_id, path if route.spans else "no path yields key"
                )

    def _survey(self, spans: list[qkd.Span]) -> None:
        self.surveyed = {span.id: span for span in spans}
        for span in spans:
            if self._statuses.get(span.id, "active") != span.status:
                self._events.publish(f"span.{span.status}", span.id, _rates(span))
        self._statuses = {span.id: span.status for span in spans}

    def _sae_pairs(self) -> dict[str, tuple[str, str]]:
        pairs = {}
        for link in self._store.links.values():
            for near, far in (link.nodes, link.nodes[::-1]):
                line = self._nodes.agents[near].line_to(far)
                if line is not None and line.leads:
                    pairs[link.id] = (line.sae_id, line.peer_sae_id)
        return pairs
