"""HTTPS listeners that tell their application who called. `qtrunk.listening` bounds them."""

import asyncio
import json
import socket
import ssl
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from fastapi import FastAPI, Request
from pydantic import BaseModel, ValidationError

from qtrunk.http_server import HttpProtocol, HttpServer
from qtrunk.listening import MAX_STRANGERS, Listener, Room
from qtrunk_qkd.inputs import first_fault
from qtrunk_qkd.kme import Refusal

MAX_REQUEST_BYTES = 256 << 10  # head and body together
MAX_CALLERS = 4096  # connections with a certificate

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class Caller:
    listener: str
    common_name: str | None  # of the client's verified certificate
    transport: asyncio.Transport


def caller_of(request: Request) -> Caller:
    caller: Caller = request.scope["state"]["caller"]
    return caller


async def read_body(request: Request, model: type[_Model]) -> _Model:
    """An empty body counts as an empty object."""
    try:
        return model.model_validate_json((await request.body()).strip() or b"{}")
    except ValidationError as error:
        raise Refusal(400, first_fault(error)) from None


class _Protocol(HttpProtocol):
    _request_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        subject = transport.get_extra_info("peercert")["subject"]
        names = [value for part in subject for name, value in part if name == "commonName"]
        common_name = names[0] if len(names) == 1 else None
        self.app_state["caller"] = Caller(self.app_state["listener"], common_name, transport)
        self.app_state["connection"].admit(common_name or "")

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
        self._http = HttpServer(app, _Protocol)
        # For all sockets together, or a flood could hold that many places at each of 2,000 KMEs.
        self._rooms = (Room(MAX_STRANGERS), Room(MAX_CALLERS))

    async def serve(self, name: str, listening: socket.socket, tls: ssl.SSLContext) -> None:
        """Takes connections until it is cancelled."""
        protocol = partial(self._http.protocol, listener=name)
        await Listener(lambda: tls, protocol, self._rooms).serve(listening)
