"""The service layer: everything that the faces can do, with its rules of access."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from qtrunk import qkd
from qtrunk.control.audit import Audit
from qtrunk.control.ciphers import Ciphers
from qtrunk.control.config import Config
from qtrunk.control.events import Events
from qtrunk.control.identity import Identity, follow_files
from qtrunk.control.links import Links
from qtrunk.control.metrics import Metrics
from qtrunk.control.model import Event
from qtrunk.control.nodes import Nodes
from qtrunk.control.paths import Paths
from qtrunk.control.problems import Problem
from qtrunk.control.reconciler import Reconciler
from qtrunk.control.request import Request
from qtrunk.control.store import Store
from qtrunk.control.tokens import Caller, Tokens
from qtrunk.library import Library


class Controller:
    """A face authenticates each request with `tokens`, and passes the caller to every change."""

    def __init__(self, config: Config, database: sqlite3.Connection) -> None:
        self.identity = Identity("faces", config.tls.credentials)
        towards_agents = Identity("agents", (config.agents.tls or config.tls).credentials)
        self.identities = [self.identity, towards_agents]
        self._network = self._connect_qkd(config)
        store = Store(database)
        self.tokens = Tokens(database)
        self.events = events = Events()
        self.audit = audit = Audit(config.state_dir)
        self.nodes = nodes = Nodes(
            store, events, audit, towards_agents, config.agents.sample_interval_s
        )
        self.ciphers = ciphers = Ciphers(Library(config.library), nodes, events, audit)
        self.paths = paths = Paths(self._network, store, nodes, events, audit)
        self.reconciler = Reconciler(
            store, nodes, ciphers, paths, events, config.policy.min_strength_bits
        )
        self.links = Links(store, nodes, ciphers, paths, self.reconciler, events, audit)
        self.metrics = Metrics(self)

    def _connect_qkd(self, config: Config) -> qkd.QkdNetwork:
        if config.qkd is None:
            return qkd.KeyDeliveryOnly()
        files = (config.qkd.tls or config.tls).credentials
        identity, network = Identity("qkd", files), qkd.ManagedNetwork(config.qkd.url, files)
        identity.on_renewal = lambda: network.renew(identity.loaded.client)
        self.identities.append(identity)
        return network

    @contextmanager
    def serving(self, face: str, host: str, operation: str = "unknown") -> Iterator[Request]:
        """A face surrounds each request with this, whoever sent it, and fills in what it learns."""
        request, start = Request(face, host, operation), time.perf_counter()
        try:
            yield request
        except Problem as problem:
            request.problem = problem
            raise
        except BaseException as error:
            request.unanswered = "error" if isinstance(error, Exception) else "cancelled"
            raise
        finally:
            seconds = time.perf_counter() - start
            self.metrics.count(face, request.operation, request.outcome, seconds)

    def watch(self, caller: Caller, after: int | None) -> AsyncIterator[Event | None]:
        """As `Events.watch`, until the caller's token is revoked."""
        events = self.events.watch(after)

        async def while_valid() -> AsyncIterator[Event | None]:
            async for event in events:
                if not self.tokens.is_valid(caller):
                    return
                yield event

        return while_valid()

    async def run(self) -> None:
        """Does the controller's own work until it is cancelled."""
        try:
            await asyncio.gather(
                self.reconciler.run(),
                self.paths.follow(),
                follow_files(self.identities, self.events),
            )
        finally:
            await self.nodes.close()
            await self._network.aclose()
