"""HTTPS listeners that tell their application who called.

uvicorn's own server wakes ten times a second and hides the client's certificate, so this runs its
HTTP protocol on the event loop directly.
"""

import asyncio
import contextlib
import json
import socket
import ssl
from dataclasses import dataclass
from typing import TypeVar

import uvicorn
from fastapi import FastAPI, Request
from pydantic import BaseModel, ValidationError
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from qtrunk_qkd.inputs import first_fault
from qtrunk_qkd.kme import Refusal

MAX_REQUEST_BYTES = 256 << 10  # head and body together
HANDSHAKE_SECONDS = 10
MAX_HANDSHAKES = 512  # one more ends the oldest, so idle callers cannot lock an SAE out
KEEP_ALIVE_SECONDS = 60

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class Connection:
    listener: str
    common_name: str | None  # of the client's verified certificate
    transport: asyncio.Transport


def connection_of(request: Request) -> Connection:
    connection: Connection = request.scope["state"]["connection"]
    return connection


async def read_body(request: Request, model: type[_Model]) -> _Model:
    """An empty body counts as an empty object."""
    try:
        return model.model_validate_json((await request.body()).strip() or b"{}")
    except ValidationError as error:
        raise Refusal(400, first_fault(error)) from None


class _Protocol(HttpToolsProtocol):
    _request_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        subject = transport.get_extra_info("peercert")["subject"]
        names = [value for part in subject for name, value in part if name == "commonName"]
        common_name = names[0] if len(names) == 1 else None
        listener = self.app_state["listener"]
        self.app_state = {"connection": Connection(listener, common_name, transport)}

    def data_received(self, data: bytes) -> None:
        self._request_bytes += len(data)
        if self._request_bytes <= MAX_REQUEST_BYTES:
            super().data_received(data)
        elif not self.transport.is_closing():
            body = json.dumps({"message": f"the request is over {MAX_REQUEST_BYTES} bytes"})
            self.transport.write(
                "HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\n"
                f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}".encode()
            )
            self.transport.close()

    def on_message_complete(self) -> None:
        self._request_bytes = 0
        super().on_message_complete()


class Service:
    """An application, to be offered on any number of sockets."""

    def __init__(self, app: FastAPI) -> None:
        self._handshakes: dict[asyncio.Task[None], None] = {}  # oldest first
        self._state = ServerState()
        self._config = uvicorn.Config(
            app,
            http=_Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )

    async def serve(self, name: str, listening: socket.socket, tls: ssl.SSLContext) -> None:
        """Takes connections until it is cancelled."""
        loop = asyncio.get_running_loop()
        listening.setblocking(False)
        while True:
            try:
                client, _ = await loop.sock_accept(listening)
            except OSError:  # out of descriptors, for now
                await asyncio.sleep(0.1)
                continue
            if len(self._handshakes) >= MAX_HANDSHAKES:
                oldest = next(iter(self._handshakes))
                oldest.cancel()
                del self._handshakes[oldest]
            task = asyncio.create_task(self._shake_hands(name, client, tls))
            task.add_done_callback(lambda done: self._handshakes.pop(done, None))
            self._handshakes[task] = None

    async def _shake_hands(self, name: str, client: socket.socket, tls: ssl.SSLContext) -> None:
        with contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: _Protocol(self._config, self._state, {"listener": name}),
                client,
                ssl=tls,
                ssl_handshake_timeout=HANDSHAKE_SECONDS,
            )
