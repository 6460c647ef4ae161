"""The line from alice to bob, led through the test."""

import socket
import threading
from contextlib import suppress

from qtrunk_lab.ports import HOST


class Relay:
    """Both engines send to `address`, and it passes each one's cells to the other."""

    def __init__(self, alice: str, bob: str) -> None:
        self._alice, self._bob = ((HOST, int(end.split(":")[1])) for end in (alice, bob))
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((HOST, 0))
        self._socket.settimeout(0.1)
        self.address = f"{HOST}:{self._socket.getsockname()[1]}"
        self.latest = b""
        """The last cell from alice."""
        self.is_cut = False
        self._is_open = True
        self._thread = threading.Thread(target=self._pass_on)
        self._thread.start()

    def inject(self, datagram: bytes) -> None:
        self._socket.sendto(datagram, self._bob)

    def close(self) -> None:
        self._is_open = False
        self._thread.join()
        self._socket.close()

    def _pass_on(self) -> None:
        while self._is_open:
            with suppress(TimeoutError):
                cell, source = self._socket.recvfrom(1 << 16)
                if source != self._alice:
                    self._socket.sendto(cell, self._alice)
                elif not self.is_cut:
                    self.inject(cell)
                    self.latest = cell
