"""uvicorn's HTTP on a `Listener`, with the limits that uvicorn lacks.

The application finds its `Connection` in `scope["state"]["connection"]`, and admits it.
"""

import asyncio
import logging
import time
from email.utils import formatdate
from functools import lru_cache
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.server import ServerState

from qtrunk.listening import Connection

MAX_HEAD_BYTES = 32 << 10
MAX_HEADERS = 100
MAX_PIPELINED = 16
KEEP_ALIVE_S = 60
_SLICE_BYTES = 16 << 10


@lru_cache(maxsize=1)
def _dated(second: int) -> list[tuple[bytes, bytes]]:
    return [(b"date", formatdate(second, usegmt=True).encode())]


class HttpProtocol(HttpToolsProtocol):
    """An exception in one of the parser's callbacks is answered with 400, and ends all."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        self.server_state.default_headers = _dated(int(time.time()))
        # The parser gathers a header of any length, so it gets a slice at a time.
        for start in range(0, len(data), _SLICE_BYTES):
            if self.transport.is_closing():
                return
            piece = data[start : start + _SLICE_BYTES]
            self._head_bytes += len(piece)
            super().data_received(piece)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"the request's head is over {MAX_HEAD_BYTES:,} bytes")

    def on_message_begin(self) -> None:
        if len(self.pipeline) >= MAX_PIPELINED:
            raise ValueError("too many requests wait on this connection")
        super().on_message_begin()

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(self.headers) >= MAX_HEADERS:
            raise ValueError("too many headers")
        super().on_header(name, value)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()


class HttpServer:
    """An application, for any number of listeners."""

    def __init__(self, app: ASGIApp, protocol: type[HttpProtocol] = HttpProtocol) -> None:
        self._protocol = protocol
        self._state = ServerState()
        self._config = uvicorn.Config(
            app,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,  # or a flood of bad requests would fill the log
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_S,
        )

    def protocol(self, connection: Connection, **state: Any) -> asyncio.Protocol:
        return self._protocol(self._config, self._state, {"connection": connection, **state})

    async def finish(self, grace_s: float) -> None:
        """Lets the requests that are under way be answered."""
        for connection in list(self._state.connections):
            connection.shutdown()
        if self._state.tasks:
            await asyncio.wait(self._state.tasks, timeout=grace_s)
