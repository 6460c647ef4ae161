"""The service layer: everything that the faces can do, with its rules of access."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version

from qtrunk import qkd
from qtrunk.audit import AuditLog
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

    def __init__(self, config: Config, database: sqlite3.Connection, stack: ExitStack) -> None:
        self.identity = Identity("faces", config.tls.credentials)
        towards_agents = Identity("agents", (config.agents.tls or config.tls).credentials)
        self.identities = [self.identity, towards_agents]
        self._network = self._connect_qkd(config)
        store = Store(database)
        self.tokens = Tokens(database)
        self.events = events = Events()
        log = stack.enter_context(
            AuditLog(config.state_dir / "audit", config.tls.credentials, config.audit.max_bytes)
        )
        log.append("start", version=version("qtrunk"), policy=config.policy.model_dump())
        stack.callback(log.append, "stop")
        self.audit = audit = Audit(log, config.state_dir, self.tokens, events)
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
            self.audit.finished(request)

    def watch(
        self, caller: Caller, after: int | None, *, once: bool
    ) -> AsyncIterator[Event | None]:
        """As `Events.watch`, until the caller's token is revoked."""
        events = self.events.watch(after, once=once)

        async def while_valid() -> AsyncIterator[Event | None]:
            async for event in events:
                if not self.tokens.is_valid(caller):
                    return
                yield event

        return while_valid()

    async def run(self) -> None:
        """Does the controller's own work until it is cancelled."""
        try:
            async with asyncio.TaskGroup() as work:
                work.create_task(self.audit.run())
                work.create_task(self.reconciler.run())
                work.create_task(self.paths.follow())
                work.create_task(follow_files(self.identities, self.events))
        finally:
            await self.nodes.close()
            await self._network.aclose()
