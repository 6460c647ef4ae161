import select
import socket
import threading

import pytest

from qtrunk_lab.testing import wait_for

CLEAR_START = bytes.fromhex("88b50100")


class Relay:
    """Carries the line between alice and bob, and keeps the latest cell from each."""

    def __init__(self):
        self.facing = {node: socket.socket(type=socket.SOCK_DGRAM) for node in ("alice", "bob")}
        for side in self.facing.values():
            side.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
            side.bind(("127.0.0.1", 0))
        self.ends, self.latest = {}, {}
        self.done = threading.Event()

    def address(self, node):
        return "{}:{}".format(*self.facing[node].getsockname())

    @property
    def options(self):
        """For a lab whose line passes here. An idle line still carries cells."""
        ends = (("alice", "bob"), ("bob", "alice"))
        detours = {end: self.address(end[0]) for end in ends}
        return {"engine": "cpu", "traffic": False, "unprotected": ends[0], "detours": detours}

    def run(self):
        while not self.done.is_set():
            ready = select.select(self.facing.values(), [], [], 0.1)[0]
            for node, peer in (("alice", "bob"), ("bob", "alice")):
                if self.facing[node] in ready:
                    self.latest[node], self.ends[node] = self.facing[node].recvfrom(1 << 16)
                    if peer in self.ends:
                        self.facing[peer].sendto(self.latest[node], self.ends[peer])

    def kinds(self):
        """What protects the latest cells. Only plain and xor leave the tag zero."""
        return {
            "sealed" if any(cell[-16:]) else "plain" if cell[28:32] == CLEAR_START else "xor"
            for cell in list(self.latest.values())
        }

    def check_that_cells_follow(self, change_cipher):
        wait_for(lambda: len(self.latest) == 2)
        assert self.kinds() == {"sealed"}
        for cipher, kind in (("plain", "plain"), ("xor", "xor"), ("aes-256-gcm", "sealed")):
            change_cipher(cipher)
            wait_for(self.kinds, {kind}.__eq__)


@pytest.fixture(scope="module")
def relay():
    relay = Relay()
    thread = threading.Thread(target=relay.run)
    thread.start()
    yield relay
    relay.done.set()
    thread.join()
