"""All that lies outside the two sites: their clients, the line, and the routed network.

One thread carries it, and shows it to the observer. Faults set the fields of a `Path`.
"""

import fcntl
import os
import select
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from random import Random

from qtrunk_faults import sandbox
from qtrunk_faults.observer import Finding, LineWatch, Stream
from qtrunk_lab.ports import HOST

PEERS = {"alice": "bob", "bob": "alice"}
BURSTS_PER_S = 12

_TUNSETIFF, _IFF_TUN_NO_PI, _ETH_P_ALL = 0x400454CA, 0x1001, 3
_IP_HEADER_BYTES = 20
_TCP_FLAGS, _TCP_CHECKSUM = _IP_HEADER_BYTES + 13, _IP_HEADER_BYTES + 16
_SYN, _RESET, _PUSH = 0x02, 0x04, 0x08
_AMBUSH_S = 0.03

# From a packet's direction, 0 or 1, and the packet to those that arrive in its place.
Meddler = Callable[[int, bytes], Iterable[bytes]]


@dataclass
class Path:
    meddler: Meddler | None = None
    delay_s: float = 0
    waiting: deque[tuple[float, Callable[[], object]]] = field(default_factory=deque)

    def carry(self, direction: int, packet: bytes, deliver: Callable[[bytes], object]) -> None:
        meddler, due = self.meddler, time.monotonic() + self.delay_s
        for each in meddler(direction, packet) if meddler else [packet]:
            self.waiting.append((due, partial(deliver, each)))

    def hold(self, seconds: float) -> None:
        self.waiting.append((time.monotonic() + seconds, lambda: None))


@dataclass
class Route(Path):
    """Each loopback port also answers at `address`, by way of this path.

    A proxy would acknowledge what it holds back. Here TCP itself meets the loss, and backs off.
    """

    address: str = ""
    resets: int = 0
    """So many of the next segments arrive as resets."""
    messages: list[int] = field(default_factory=lambda: [0, 0])
    """Segments with data that have set out, in each direction."""

    def to(self, loopback: str) -> str:
        return loopback.replace(HOST, self.address)


class Wire(ExitStack):
    def __init__(self, random: Random) -> None:
        super().__init__()
        self.findings: list[Finding] = []
        self.watch = LineWatch(self.findings)
        self.streams = {node: Stream(node, self.findings) for node in PEERS}
        self.line = Path()
        self.old_cells: list[deque[bytes]] = [deque(maxlen=2000) for _ in PEERS]
        """The latest in each direction."""
        self.channel = Route(address="10.0.0.1")
        self.kme = {"alice": Route(address="10.0.0.2"), "bob": Route(address="10.0.0.3")}
        self._routes = {socket.inet_aton(r.address): r for r in (self.channel, *self.kme.values())}
        self._random = random
        self._ambush = (0, threading.Event())
        self._readers: dict[int, Callable[[], None]] = {}
        self._ends: dict[str, socket.socket] = {}
        self._clients: dict[str, socket.socket] = {}
        self._open_network()
        for node in PEERS:
            self._open_site(node)
        self._running = True
        self.thread = threading.Thread(target=self._run)
        self.thread.start()
        self.callback(self.thread.join)
        self.callback(setattr, self, "_running", False)

    def interface(self, node: str) -> str:
        """Where the node's engine finds its client."""
        return f"to-{node}"

    def far_end(self, node: str) -> str:
        """Where the node's engine sends its cells."""
        return f"{HOST}:{self._ends[node].getsockname()[1]}"

    def plug_in(self, node: str, line_address: str) -> None:
        self._ends[node].connect((HOST, int(line_address.split(":")[1])))

    def ambush(self, messages: int) -> threading.Event:
        """Sets the event at that message of the peer channel, which is held up for a moment."""
        self._ambush = (messages, threading.Event())
        return self._ambush[1]

    def _open_network(self) -> None:
        self._tun = os.open("/dev/net/tun", os.O_RDWR)
        self.callback(os.close, self._tun)
        fcntl.ioctl(self._tun, _TUNSETIFF, struct.pack("16sH22x", b"routed", _IFF_TUN_NO_PI))
        sandbox.set_kernel("ipv4/conf/routed/route_localnet", 1)
        sandbox.ip("link set routed up", f"route add 10.0.0.0/24 dev routed src {HOST}")
        self._readers[self._tun] = self._route

    def _open_site(self, node: str) -> None:
        host, engine = f"at-{node}", self.interface(node)
        sandbox.ip(f"link add {host} up type veth peer name {engine}", f"link set {engine} up")
        client = self._clients[node] = self.enter_context(
            socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        )
        client.bind((host, _ETH_P_ALL))
        end = self._ends[node] = self.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        end.bind((HOST, 0))
        for each in (client, end):
            each.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        arrived = self.streams[PEERS[node]].arrived
        self._readers[client.fileno()] = lambda: arrived(client.recv(1 << 16))
        self._readers[end.fileno()] = partial(self._relay, node)

    def _run(self) -> None:
        paths, burst_at = [self.line, *self._routes.values()], time.monotonic()
        while self._running:
            now = time.monotonic()
            if now >= burst_at:
                burst_at = now + self._random.uniform(0, 2 / BURSTS_PER_S)
                self._send_burst()
            for path in paths:
                while path.waiting and path.waiting[0][0] <= now:
                    path.waiting.popleft()[1]()
            wake = min([burst_at, *(path.waiting[0][0] for path in paths if path.waiting)])
            for descriptor in select.select(self._readers, [], [], wake - now)[0]:
                self._readers[descriptor]()

    def _send_burst(self) -> None:
        for node, client in self._clients.items():
            for _ in range(self._random.choice((1, 1, 1, 3))):
                client.send(self.streams[node].next_frame())

    def _relay(self, node: str) -> None:
        with suppress(ConnectionRefusedError):  # the engine was away when a cell came for it
            cell = self._ends[node].recv(1 << 16, socket.MSG_DONTWAIT)
            direction = list(PEERS).index(node)
            self.watch.cell(node, cell)
            self.old_cells[direction].append(cell)
            self.line.carry(direction, cell, partial(self._deliver_cell, PEERS[node]))

    def _deliver_cell(self, node: str, cell: bytes) -> None:
        with suppress(OSError):
            self._ends[node].send(cell)

    def _route(self) -> None:
        packet = os.read(self._tun, 1 << 16)
        route = self._routes[packet[16:20]]
        self.watch.packet("the routed network", packet)
        # Swapping the addresses leaves all checksums right.
        packet = packet[:12] + packet[16:20] + packet[12:16] + packet[20:]
        flags = packet[_TCP_FLAGS]
        if route.resets and not flags & (_SYN | _RESET):
            route.resets -= 1
            packet = _as_reset(packet)
        messages, sprung = self._ambush
        if route is self.channel and flags & _PUSH and messages:
            self._ambush = (messages - 1, sprung)
            if messages == 1:
                route.hold(_AMBUSH_S)
                sprung.set()
        source, target = struct.unpack_from("!HH", packet, _IP_HEADER_BYTES)
        route.messages[source < target] += bool(flags & _PUSH)
        route.carry(source < target, packet, partial(os.write, self._tun))


def _as_reset(packet: bytes) -> bytes:
    changed = bytearray(packet)
    changed[_TCP_FLAGS] |= _RESET
    (checksum,) = struct.unpack_from("!H", packet, _TCP_CHECKSUM)
    struct.pack_into("!H", changed, _TCP_CHECKSUM, (checksum - _RESET) % 0xFFFF)
    return bytes(changed)
