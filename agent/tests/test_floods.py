"""Floods on the agents' own listeners and line, over loopback."""

import random
import socket
import ssl
import threading
from collections import deque
from contextlib import ExitStack, contextmanager, suppress

import pytest

from qtrunk.generated import agent_pb2 as pb
from qtrunk.generated.agent_pb2_grpc import AgentServiceStub
from qtrunk_lab.ports import HOST, reserve_address
from qtrunk_lab.testing import PATIENCE_S, wait_for

from .pair import connect, open_channel

STRANGERS = 128


def client_hello(protocol):
    context, sent = ssl.create_default_context(), ssl.MemoryBIO()
    context.set_alpn_protocols([protocol])
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="bob").do_handshake()
    return sent.read()


def unfinished_hello():
    """As much of a 64 KiB handshake message as a server must keep."""
    body = b"\x01\x00\xff\xf0" + bytes(60_000)
    pieces = (body[at : at + 16_000] for at in range(0, len(body), 16_000))
    return b"".join(b"\x16\x03\x01" + len(piece).to_bytes(2) + piece for piece in pieces)


def knock(address, source, greeting):
    host, port = address.split(":")
    stranger = socket.create_connection((host, int(port)), PATIENCE_S, (source, 0))
    with suppress(ConnectionError):
        stranger.sendall(greeting)
    return stranger


def await_close(connection):
    with suppress(ConnectionError):
        while connection.recv(1 << 16):
            pass


@contextmanager
def in_background(step, most):
    """Repeats a step until the block ends, and gives a list that counts the steps."""
    stop, steps = threading.Event(), []

    def repeat():
        while len(steps) < most and not stop.wait(0.001):
            steps.append(step())

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield steps
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def listeners(pair):
    """Bob's addresses, with the protocol of each."""
    tables = pair.bob.tables
    tables["metrics"] = {"listen": reserve_address(pair), "clients": ["controller"]}
    return {
        pair.channel_address: "qtrunk-peer/1",
        tables["api"]["listen"]: "h2",
        tables["metrics"]["listen"]: "http/1.1",
    }


def test_a_flood_of_every_listener_stops_no_key_and_locks_nobody_out(pair, listeners):
    pair.secure(rekey_interval_s=0.01)
    before, chance, held = pair.bob.resident_mib(), random.Random(1), deque()
    greetings = {
        address: [b"", b"GET / HTTP/1.1\r\n\r\n", client_hello(protocol), unfinished_hello()]
        for address, protocol in listeners.items()
    }

    def step():
        for address in listeners:
            source = f"127.0.0.{chance.randint(2, 4)}"
            held.append(knock(address, source, chance.choice(greetings[address])))
        while len(held) > 900:
            held.popleft().close()

    with ExitStack() as stack, in_background(step, 20_000) as steps:
        stack.callback(lambda: [stranger.close() for stranger in held])
        wait_for(lambda: len(steps), lambda count: count > 600)
        pair.alice.start()
        start = pair.alice.await_state(pb.LINK_STATE_SECURED).keys.consumed
        wait_for(pair.alice.link, lambda link: link.keys.consumed > start + 20)
        with open_channel(pair.bob.tables["api"]["listen"], pair.controller) as channel:
            AgentServiceStub(channel).GetAgent(pb.GetAgentRequest(), timeout=PATIENCE_S)
        assert "qtrunk_agent_link_state" in pair.bob.scrape(pair.controller)
        assert pair.bob.resident_mib() < before + 48
        assert len(steps) < 20_000


@pytest.mark.parametrize(
    ("sources", "greeting"),
    [([HOST], b""), (["127.0.0.2"], b"\x16"), ([f"127.0.1.{n}" for n in range(200)], b"\x16")],
    ids=["idle, from its own address", "stalled, from another", "stalled, from many"],
)
def test_a_slow_client_outlasts_any_number_of_strangers(pair, sources, greeting):
    pair.bob.start()
    pair.bob.line()
    address, hello = pair.bob.tables["api"]["listen"], client_hello("h2")
    with ExitStack() as stack:
        slow = stack.enter_context(knock(address, HOST, hello[:20]))
        strangers = [
            stack.enter_context(knock(address, sources[count % len(sources)], greeting))
            for count in range(3 * STRANGERS)
        ]
        await_close(strangers[0])
        slow.sendall(hello[20:])
        assert slow.recv(1) == b"\x16"


def test_one_clients_idle_connections_close_only_its_own(pair):
    pair.bob.tables["api"]["clients"].append("monitor")
    pair.bob.start()
    watch = pair.bob.stub.WatchLines(pb.WatchLinesRequest(), wait_for_ready=True)
    next(watch)
    context = pair.authority.issue("monitor", pair.folder / "monitor").client_context()
    with ExitStack() as stack:
        address = pair.bob.tables["api"]["listen"]
        idle = [
            stack.enter_context(context.wrap_socket(connect(address), server_hostname=HOST))
            for _ in range(70)
        ]
        await_close(idle[0])
        pair.alice.start()
        assert next(watch).peer_connected
        with open_channel(address, pair.controller) as channel:
            AgentServiceStub(channel).GetAgent(pb.GetAgentRequest(), timeout=PATIENCE_S)
    watch.cancel()


def test_junk_on_the_line_is_counted_raises_an_alarm_and_stops_no_key(pair):
    line, chance = pair.relay_line(), random.Random(2)
    pair.secure(rekey_interval_s=0.01)
    before = pair.bob.resident_mib()

    def step():
        cell = line.latest
        forged = cell[:16] + b"\xff" + cell[17:]
        for _ in range(10):
            for junk in (cell, forged, cell[:28] + bytes(9000), chance.randbytes(200), b""):
                line.inject(junk)

    wait_for(lambda: line.latest, bool)
    with in_background(step, 20_000) as steps:
        start = pair.bob.link().keys.consumed
        wait_for(pair.bob.link, lambda link: link.keys.consumed > start + 50 and len(steps) > 500)
        wait_for(pair.bob.log, lambda log: "ALARM failed_tags" in log)
    traffic = pair.bob.traffic()
    assert traffic.line.cells_dropped_bad_tag and traffic.line.cells_dropped_malformed
    assert not (traffic.checker.corrupt_frames or traffic.checker.reordered_frames)
    assert pair.bob.resident_mib() < before + 16
    pair.await_frames()
    wait_for(lambda: str(pair.bob.audit("--kind=alarm")), lambda text: "failed_tags" in text)
