"""Floods and renewals on all three faces of a controller."""

import asyncio
import os
import resource
import socket
import ssl
import threading
from contextlib import ExitStack, closing, suppress
from http.client import HTTPResponse

import grpc
import pytest
import uvloop
from grpc_health.v1 import health_pb2, health_pb2_grpc

from qtrunk import listening
from qtrunk.control.grpc_face import MAX_OPEN_CHECKS
from qtrunk.control.netconf.server import MAX_SESSIONS
from qtrunk.generated import controller_pb2 as pb
from qtrunk.generated.controller_pb2_grpc import ControllerStub
from qtrunk.listening import MAX_STRANGERS
from qtrunk.pki import read_certificates
from qtrunk.validation import split_address
from qtrunk_lab.testing import PATIENCE_S, wait_for

FACES = ("rest", "grpc", "netconf")


@pytest.fixture(scope="module", autouse=True)
def many_files():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="module")
def tls(bare):
    return bare.authority.issue("admin", bare.folder / "admin").client_context()


def connect(bare, face, tls=None, source="127.0.0.1"):
    address = split_address(bare.faces[face])
    plain = socket.create_connection(address, PATIENCE_S, (source, 0))
    return tls.wrap_socket(plain, server_hostname=address[0]) if tls else plain


def channel(bare):
    trust = grpc.ssl_channel_credentials(bare.ca.read_bytes())
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return closing(grpc.secure_channel(bare.faces["grpc"], trust, options))


def list_links(bare, opened):
    token = [("authorization", f"Bearer {bare.secret}")]
    return ControllerStub(opened).ListLinks(pb.Empty(), metadata=token, timeout=PATIENCE_S)


def ask(bare, connection):
    head = f"GET /v1/links HTTP/1.1\r\nAuthorization: Bearer {bare.secret}\r\n\r\n"
    connection.sendall(head.encode())
    reply = HTTPResponse(connection)
    reply.begin()
    assert (reply.status, reply.read()) == (200, b"[]")


def serves_a_newcomer(bare, face, tls):
    if face == "grpc":
        with channel(bare) as opened:
            list_links(bare, opened)
        return
    with connect(bare, face, tls) as connection:
        if face == "rest":
            ask(bare, connection)
        else:
            assert b"<hello" in connection.recv(4096)


def read_to_end(connection):
    received = b""
    with suppress(ConnectionError, ssl.SSLError):
        while piece := connection.recv(1 << 16):
            received += piece
    return received


@pytest.mark.parametrize("face", FACES)
def test_a_flood_displaces_itself_and_leaves_nothing(bare, tls, scrape, face):
    def open_files():
        return len(os.listdir(f"/proc/{bare.part.pid}/fd"))

    before = open_files()
    with ExitStack() as stack:
        opened = stack.enter_context(channel(bare))
        list_links(bare, opened)
        for number in range(3 * MAX_STRANGERS):
            # NETCONF's handshake needs a certificate, so its flood gets no further.
            shakes = face != "netconf" and number % 8 == 0
            stack.enter_context(connect(bare, face, tls if shakes else None, "127.0.0.2"))
        serves_a_newcomer(bare, face, tls)
        assert scrape(bare.api, "connections", face=face, authenticated="false")[0] <= MAX_STRANGERS
        assert scrape(bare.api, "connections_evicted_total", face=face)[0] > 0
        assert scrape(bare.api, "connections", face="grpc", authenticated="true")[0] >= 1
        assert open_files() < before + MAX_STRANGERS * 1.5
    wait_for(open_files, lambda count: count <= before + 5)


def test_a_slow_client_outlasts_a_flood_from_another_address(bare, tls):
    with ExitStack() as stack:
        slow = stack.enter_context(connect(bare, "rest", tls))
        first = stack.enter_context(connect(bare, "rest", source="127.0.0.2"))
        for _ in range(MAX_STRANGERS):
            stack.enter_context(connect(bare, "rest", source="127.0.0.2"))
        assert read_to_end(first) == b""
        ask(bare, slow)


@pytest.mark.parametrize(
    "sent",
    [
        b"GET / HTTP/1.1\r\nA: " + b"a" * 50_000,
        b"GET /" + b"a" * 50_000,
        b"GET / HTTP/1.1\r\n" + b"a:\r\n" * 200,
        b"GET /healthz HTTP/1.1\r\n\r\n" * 500,
    ],
    ids=["long header", "long path", "many headers", "many requests"],
)
def test_a_request_cannot_grow_without_end(bare, tls, sent):
    with connect(bare, "rest", tls) as connection:
        connection.sendall(sent)
        assert read_to_end(connection).startswith(b"HTTP/1.1 400")
    assert "WARNING" not in bare.part.log.read_text()


def test_health_checks_go_on_for_ever_but_few_may_hold_back_their_message(bare):
    with channel(bare) as opened:
        check = health_pb2_grpc.HealthStub(opened).Check
        for _ in range(300):
            check(
                health_pb2.HealthCheckRequest(), metadata=[("pad-bin", os.urandom(300))], timeout=20
            )
        release = threading.Event()
        held = opened.stream_unary("/grpc.health.v1.Health/Check")
        calls = [held.future(iter(release.wait, True)) for _ in range(MAX_OPEN_CHECKS + 3)]
        wait_for(lambda: sum(call.done() for call in calls) == 3)
        release.set()
        assert sum(call.code() == grpc.StatusCode.OK for call in calls) == MAX_OPEN_CHECKS


def test_idle_netconf_sessions_of_one_name_keep_nobody_else_out(bare, tls):
    bare.new_token("idler", "read-only")
    idler = bare.authority.issue("idler", bare.folder / "idler").client_context()
    with ExitStack() as stack:
        sessions = []
        for context in [tls] + MAX_SESSIONS * [idler]:
            sessions.append(stack.enter_context(connect(bare, "netconf", context)))
            assert b"<hello" in sessions[-1].recv(4096)
        assert read_to_end(sessions[1]) == b""
        serves_a_newcomer(bare, "netconf", tls)
        sessions[0].setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            sessions[0].recv(1)


def test_a_renewed_certificate_serves_on_every_face_and_a_broken_one_on_none(bare, tls, audited):
    def serials():
        found = set()
        for face in FACES:
            with connect(bare, face, tls) as connection:
                found.add(int(connection.getpeercert()["serialNumber"], 16))
        return found

    def serial():
        return read_certificates(bare.tls.certificate)[0].serial_number

    old = serial()
    with connect(bare, "rest", tls) as earlier:
        ask(bare, earlier)
        bare.tls.key.write_text("not a key")
        wait_for(lambda: "certificate.unusable faces" in bare.part.log.read_text())
        assert serials() == {old}
        bare.authority.issue("controller", bare.folder, ["127.0.0.1"], days=3)
        wait_for(serials, lambda found: found == {serial()})
        wait_for(lambda: audited(bare.state, bare.ca, alarm="certificate.expiring", raised=True))
        ask(bare, earlier)


def test_a_silent_stranger_goes_and_a_member_stays_until_its_name_needs_the_place(
    bare, tls, monkeypatch
):
    monkeypatch.setattr(listening, "STRANGER_SILENCE_S", 1)
    monkeypatch.setattr(listening, "MAX_MEMBERS", 3)
    server_tls, names = bare.tls.server_context(), iter(["one", "many", "many", None, "many"])

    def admit(connection):
        if name := next(names):
            connection.admit(name)
        return asyncio.Protocol()

    async def scenario(port):
        listener = listening.Listener(lambda: server_tls, admit)
        serving, streams = asyncio.create_task(listener.serve(port)), []
        for _ in range(5):
            streams.append(await asyncio.open_connection(*port.getsockname(), ssl=tls))
        for gone in (1, 3):
            with suppress(ConnectionError):
                assert await streams[gone][0].read() == b""
        assert (listener.strangers.taken, listener.members.taken) == (0, 3)
        serving.cancel()
        listener.abort_all()

    with socket.create_server(("127.0.0.1", 0)) as port:
        uvloop.run(scenario(port))
