"""A TLS listener that a flood of connections can neither exhaust nor close to real clients.

A connection is a stranger until its protocol admits it. Strangers and members have a fixed number
of places each. Where these run out, the address or name that holds the most loses its quietest
connection, so a newcomer always gets in, and a flood displaces mostly itself.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import cast

MAX_STRANGERS = 512
MAX_MEMBERS = 1024
HANDSHAKE_S = 10.0
STRANGER_SILENCE_S = 30.0
_SHUTDOWN_S = 5.0


class Room:
    def __init__(self, places: int) -> None:
        self._places = places
        self._by_holder: dict[str, dict[Connection, None]] = {}  # the quietest first
        self.taken = 0
        self.evicted = 0

    def enter(self, holder: str, connection: "Connection") -> None:
        if self.taken >= self._places:
            self.evicted += 1
            most = max(self._by_holder.values(), key=len)
            next(iter(most)).abort()
        self._by_holder.setdefault(holder, {})[connection] = None
        self.taken += 1

    def refresh(self, holder: str, connection: "Connection") -> None:
        held = self._by_holder[holder]
        held[connection] = held.pop(connection)

    def leave(self, holder: str, connection: "Connection") -> None:
        del self._by_holder[holder][connection]
        self.taken -= 1
        if not self._by_holder[holder]:
            del self._by_holder[holder]

    def connections(self) -> list["Connection"]:
        return [connection for held in self._by_holder.values() for connection in held]


def new_rooms() -> tuple[Room, Room]:
    """One for strangers and one for members. Several listeners may share them."""
    return Room(MAX_STRANGERS), Room(MAX_MEMBERS)


class Connection(asyncio.Protocol):
    """One client, from its accept on. After the handshake, all goes on to the real protocol."""

    def __init__(self, listener: "Listener", client: socket.socket, host: str) -> None:
        self.host = host
        self._listener = listener
        self._client: socket.socket | None = client  # until the event loop owns it
        self._transport: asyncio.Transport | None = None
        self._protocol = asyncio.Protocol()
        self._silence: asyncio.TimerHandle | None = None
        self._room: Room | None = listener.strangers
        self._holder = host
        listener.strangers.enter(host, self)
        self._handshake = asyncio.create_task(self._shake_hands(client))

    @property
    def admitted(self) -> bool:
        return self._room is self._listener.members

    def admit(self, name: str) -> None:
        """The client has proved that it is `name`, and may now stay for as long as it likes."""
        if self._room is self._listener.strangers:
            self._leave()
            self._room, self._holder = self._listener.members, name
            self._room.enter(name, self)

    def abort(self) -> None:
        self._leave()
        if self._transport is not None:
            self._transport.abort()
        else:
            self._handshake.cancel()
            if self._client is not None:
                self._client.close()

    def _leave(self) -> None:
        if self._silence is not None:
            self._silence.cancel()
        if self._room is not None:
            self._room.leave(self._holder, self)
        self._room = self._silence = None

    def _heard(self) -> None:
        if self._room is not None:
            self._room.refresh(self._holder, self)
        if self._room is self._listener.strangers:
            if self._silence is not None:
                self._silence.cancel()
            self._silence = asyncio.get_running_loop().call_later(STRANGER_SILENCE_S, self.abort)

    async def _shake_hands(self, client: socket.socket) -> None:
        self._client = None
        try:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            # A member whose host has died must not keep its place, or a lock, for ever.
            client.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self,
                client,
                ssl=self._listener.tls(),
                ssl_handshake_timeout=HANDSHAKE_S,
                ssl_shutdown_timeout=_SHUTDOWN_S,
            )
        except OSError:
            self._leave()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if self._room is None:  # evicted just as the handshake ended
            self._transport.abort()
            return
        self._heard()
        self._protocol = self._listener.protocol(self)
        self._protocol.connection_made(transport)

    def data_received(self, data: bytes) -> None:
        if self._room is not None:
            self._heard()
            self._protocol.data_received(data)

    def eof_received(self) -> None:
        self._protocol.eof_received()

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._leave()
        protocol, self._protocol, self._transport = self._protocol, asyncio.Protocol(), None
        protocol.connection_lost(exc)


class Listener:
    """`tls` is asked for each connection, so that a renewed certificate serves at once."""

    def __init__(
        self,
        tls: Callable[[], ssl.SSLContext],
        protocol: Callable[[Connection], asyncio.Protocol],
        rooms: tuple[Room, Room] | None = None,
    ) -> None:
        self.tls = tls
        self.protocol = protocol
        self.strangers, self.members = rooms or new_rooms()

    async def serve(self, listening: socket.socket) -> None:
        """Takes connections until it is cancelled. Those that it has taken go on."""
        loop = asyncio.get_running_loop()
        listening.setblocking(False)
        while True:
            with suppress(OSError):
                client, address = await loop.sock_accept(listening)
                Connection(self, client, address[0])
                await asyncio.sleep(0)  # a full backlog must not keep the loop from all else
                continue
            await asyncio.sleep(0.1)  # out of descriptors, for now

    def abort_all(self) -> None:
        for connection in self.strangers.connections() + self.members.connections():
            connection.abort()
