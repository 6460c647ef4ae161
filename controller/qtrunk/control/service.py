"""The service layer: everything that the faces can do, with its rules of access."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator

from qtrunk import qkd
from qtrunk.control.ciphers import Ciphers
from qtrunk.control.config import Config
from qtrunk.control.events import Events
from qtrunk.control.links import Links
from qtrunk.control.model import Event
from qtrunk.control.nodes import Nodes
from qtrunk.control.paths import Paths
from qtrunk.control.reconciler import Reconciler
from qtrunk.control.store import Store
from qtrunk.control.tokens import Caller, Tokens
from qtrunk.library import Library


class Controller:
    """A face authenticates each request with `tokens`, and passes the caller to every change."""

    def __init__(self, config: Config, database: sqlite3.Connection) -> None:
        self._network: qkd.QkdNetwork = qkd.KeyDeliveryOnly()
        if config.qkd is not None:
            credentials = (config.qkd.tls or config.tls).credentials
            self._network = qkd.ManagedNetwork(config.qkd.url, credentials)
        store = Store(database)
        self.tokens = Tokens(database)
        self.events = events = Events()
        self.nodes = Nodes(
            store,
            events,
            (config.agents.tls or config.tls).credentials,
            config.agents.sample_interval_s,
        )
        self.ciphers = Ciphers(Library(config.library), self.nodes, events)
        self.paths = Paths(self._network, store, self.nodes, events)
        self._reconciler = Reconciler(
            store, self.nodes, self.ciphers, self.paths, events, config.policy.min_strength_bits
        )
        self.links = Links(store, self.nodes, self.ciphers, self.paths, self._reconciler, events)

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
            await asyncio.gather(self._reconciler.run(), self.paths.follow())
        finally:
            await self.nodes.close()
            await self._network.aclose()
