"""Carries connections from a `Listener` to the gRPC library's server, over a private socket.

The library's own listener can only turn newcomers away when it is full, and would so leave a flood
in possession. It therefore gets the connections after TLS, and never sees the network.
"""

import asyncio
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from qtrunk.listening import Connection

STRANGER_BYTES = 64 << 10
_HEALTH_CHECK_BYTES = 1 << 10


class _Side(asyncio.Protocol):
    """Passes on what it reads, and reads no faster than the other side's peer does."""

    transport: asyncio.Transport | None = None
    other: "_Side"

    def __init__(self) -> None:
        self._holds: set[str] = set()

    def hold(self, reason: str, held: bool) -> None:
        was_held = bool(self._holds)
        (self._holds.add if held else self._holds.discard)(reason)
        if self.transport is not None and was_held != bool(self._holds):
            (self.transport.resume_reading if was_held else self.transport.pause_reading)()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self.other.transport is not None and not self.other.transport.is_closing():
            self.other.transport.write(data)

    def pause_writing(self) -> None:
        self.other.hold("full", True)

    def resume_writing(self) -> None:
        self.other.hold("full", False)

    def connection_lost(self, exc: Exception | None) -> None:
        self.transport = None
        if self.other.transport is not None:
            self.other.transport.close()


class Client(_Side):
    """A stranger may send only so much, since the library stores whatever it is given."""

    def __init__(self, relay: "Relay", connection: Connection) -> None:
        super().__init__()
        self.host = connection.host
        self.open_checks = 0
        self._relay = relay
        self._connection = connection
        self._allowance = STRANGER_BYTES
        self._peer = ""
        self.other = _Side()
        self.other.other = self

    def admit(self, name: str) -> None:
        self._connection.admit(name)
        self.hold("stranger", False)

    def refund_check(self) -> None:
        """Lets a prober use one connection for ever, but not to feed a check that it keeps open."""
        if not self.open_checks:
            self._allowance = min(self._allowance + _HEALTH_CHECK_BYTES, STRANGER_BYTES)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.hold("connecting", True)
        self._connecting = asyncio.create_task(self._connect())

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if not self._connection.admitted:
            self._allowance -= len(data)
            self.hold("stranger", self._allowance < 0)

    def connection_lost(self, exc: Exception | None) -> None:
        self._relay.clients.pop(self._peer, None)
        self._connecting.cancel()
        self.transport = None
        if self.other.transport is not None:
            self.other.transport.abort()

    async def _connect(self) -> None:
        try:
            with socket.socket(socket.AF_UNIX) as inner:
                inner.setblocking(False)
                inner.bind("")  # Linux makes up a name, by which a call finds this client
                inner.connect(self._relay.path)
                self._peer = f"unix-abstract:{inner.getsockname()[1:].decode()}"
                self._relay.clients[self._peer] = self
                await asyncio.get_running_loop().create_unix_connection(
                    lambda: self.other, sock=inner.dup()
                )
        except OSError:
            self._connection.abort()
        else:
            self.hold("connecting", False)


class Relay:
    def __init__(self, path: str) -> None:
        self.path = path
        self.clients: dict[str, Client] = {}  # by what the library calls their peer

    def protocol(self, connection: Connection) -> Client:
        return Client(self, connection)


@contextmanager
def relay_in(folder: Path) -> Iterator[Relay]:
    # A socket's path has room for 107 bytes, and this way to the folder is always shorter.
    handle = os.open(folder, os.O_PATH)
    try:
        yield Relay(f"/proc/self/fd/{handle}/grpc.sock")
    finally:
        os.close(handle)
