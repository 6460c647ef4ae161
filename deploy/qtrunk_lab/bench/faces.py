"""The time of a read, a change of AES variant and a rotation, through each face of the controller.

The clients are as thin as can be, and each keeps one connection, so that the time is the server's.
"""

import http.client
import json
import socket
import ssl
import statistics
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Protocol

from qtrunk.control.netconf.wire import BASE
from qtrunk.generated import controller_pb2 as pb
from qtrunk.generated.controller_pb2_grpc import ControllerStub
from qtrunk.pki import Credentials
from qtrunk.validation import split_address
from qtrunk_lab.bench.measure import report, temporary_lab, timed
from qtrunk_lab.lab import Lab
from qtrunk_lab.opendaylight.restconf import mounted
from qtrunk_lab.options import FIRST_LINK, MOUNT, Options

ROUNDS = 500
VARIANTS = ("aes-128-gcm", "aes-256-gcm")


class _Face(Protocol):
    def read(self) -> None: ...

    def change(self, cipher: str) -> None: ...

    def rotate(self) -> None: ...


class _Http:
    def __init__(self, lab: Lab, stack: ExitStack, address: str) -> None:
        context = ssl.create_default_context(cafile=lab.description["ca"])
        connection = http.client.HTTPSConnection(address, context=context)
        self._connection = stack.enter_context(closing(connection))
        token = f"Bearer {lab.description['token']}"
        self._headers = {"Authorization": token, "Content-Type": "application/json"}

    def _request(self, method: str, path: str, body: object = None) -> None:
        content = None if body is None else json.dumps(body).encode()
        self._connection.request(method, path, content, self._headers)
        reply = self._connection.getresponse().read()
        assert b'"secured"' in reply, reply


class _Rest(_Http):
    _LINK = f"/v1/links/{FIRST_LINK}"

    def read(self) -> None:
        self._request("GET", self._LINK)

    def change(self, cipher: str) -> None:
        self._request("PATCH", self._LINK, {"cipher": cipher})

    def rotate(self) -> None:
        self._request("POST", f"{self._LINK}/rotate")


class _Restconf(_Http):
    """Through OpenDaylight, and from there over NETCONF."""

    def _call(self, operation: str, **inputs: str) -> None:
        path = f"/restconf/operations/{mounted(MOUNT)}:{operation}"
        self._request("POST", path, {"input": {"link": FIRST_LINK, **inputs}})

    def read(self) -> None:
        self._request("GET", f"/restconf/data/{mounted(MOUNT)}:links/link={FIRST_LINK}")

    def change(self, cipher: str) -> None:
        self._call("change-cipher", cipher=cipher)

    def rotate(self) -> None:
        self._call("rotate")


class _Grpc:
    def __init__(self, lab: Lab, stack: ExitStack) -> None:
        self._stub = ControllerStub(stack.enter_context(lab.grpc_channel()))
        self._token = (("authorization", f"Bearer {lab.description['token']}"),)

    def read(self) -> None:
        self._stub.GetLink(pb.Id(id=FIRST_LINK), metadata=self._token)

    def change(self, cipher: str) -> None:
        change = pb.LinkChange(id=FIRST_LINK, settings=pb.LinkSettings(cipher=cipher))
        self._stub.ChangeLink(change, metadata=self._token)

    def rotate(self) -> None:
        self._stub.RotateKey(pb.Id(id=FIRST_LINK), metadata=self._token)


class _Netconf:
    _MODEL = 'xmlns="urn:qtrunk:controller"'

    def __init__(self, lab: Lab, stack: ExitStack) -> None:
        files = (Path(lab.description[name]) for name in ("client_cert", "client_key", "ca"))
        address = split_address(lab.description["netconf"])
        self._socket = stack.enter_context(
            Credentials(*files)
            .client_context()
            .wrap_socket(socket.create_connection(address), server_hostname=address[0])
        )
        self._receive()
        capability = "<capability>urn:ietf:params:netconf:base:1.0</capability>"
        self._send(f'<hello xmlns="{BASE}"><capabilities>{capability}</capabilities></hello>')

    def _send(self, message: str) -> None:
        self._socket.sendall(f"{message}]]>]]>".encode())

    def _receive(self) -> bytes:
        message = b""
        while not message.endswith(b"]]>]]>"):
            piece = self._socket.recv(1 << 16)
            assert piece, "the controller ended the session"
            message += piece
        return message

    def _call(self, operation: str) -> None:
        self._send(f'<rpc xmlns="{BASE}" message-id="1">{operation}</rpc>')
        reply = self._receive()
        assert b">secured<" in reply, reply

    def read(self) -> None:
        link = f"<links {self._MODEL}><link><id>{FIRST_LINK}</id></link></links>"
        self._call(f"<get><filter>{link}</filter></get>")

    def change(self, cipher: str) -> None:
        inputs = f"<link>{FIRST_LINK}</link><cipher>{cipher}</cipher>"
        self._call(f"<change-cipher {self._MODEL}>{inputs}</change-cipher>")

    def rotate(self) -> None:
        self._call(f"<rotate {self._MODEL}><link>{FIRST_LINK}</link></rotate>")


def _row(name: str, face: _Face) -> list[str | float]:
    rounds = [
        (timed(face.read), timed(partial(face.change, VARIANTS[count % 2])), timed(face.rotate))
        for count in range(ROUNDS)
    ]
    read, change, rotate = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    return [name, read, change, rotate, change / read, rotate / read]


def run() -> None:
    options = Options(engine="cpu", key_rate=1e7, opendaylight=True)
    with temporary_lab(options) as lab, ExitStack() as stack:
        rows = [
            _row("REST", _Rest(lab, stack, lab.plan.faces["rest"])),
            _row("gRPC", _Grpc(lab, stack)),
            _row("NETCONF", _Netconf(lab, stack)),
            _row("RESTCONF", _Restconf(lab, stack, lab.plan.restconf)),
        ]
    report(
        f"Until both ends send with it, cpu engine, under traffic: measured ms, median of {ROUNDS}",
        ("face", "read", "change", "rotate", "change / read", "rotate / read"),
        rows,
    )
