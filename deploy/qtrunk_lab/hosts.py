"""A network namespace for each node, behind client port 0 of its lines."""

import hashlib
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

from qtrunk.errors import QtrunkError
from qtrunk_lab.options import NODES

_NAMESPACES = Path("/run/netns")


def address_of(node: str) -> str:
    return f"10.14.0.{NODES.index(node) + 1}"


def _ip(*commands: str, namespace: str | None = None) -> None:
    inside = ["-netns", namespace] if namespace else []
    done = subprocess.run(
        ["ip", *inside, "-batch", "-"], input="\n".join(commands), text=True, capture_output=True
    )
    if done.returncode:
        raise QtrunkError(f"--hosts: ip failed: {done.stderr}")


class Hosts:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        if os.geteuid() != 0:
            raise QtrunkError("--hosts needs root, to make network namespaces")
        if shutil.which("ip") is None:
            raise QtrunkError("--hosts needs the ip command, from iproute2")
        # The names follow from the folder, so that the next lab there clears a killed one's.
        self._tag = hashlib.sha256(os.fsencode(folder)).hexdigest()[:6]
        self._remove()
        stack.callback(self._remove)
        _ip(*(f"netns add {self.namespace(node)}" for node in NODES))

    def namespace(self, node: str) -> str:
        return f"qtrunk-{self._tag}-{node}"

    def tap(self, node: str, peer: str) -> str:
        """The name under which an engine makes its client port."""
        return f"qt{self._tag}{node[0]}{peer[0]}"

    def attach(self, node: str, peers: list[str]) -> None:
        """Moves the TAP devices of these lines into the node's host.

        eth0 leads to the node's first peer and has the address; eth1 leads to the other.
        """
        address, inside = address_of(node), ["link set lo up"]
        for peer in peers:
            device = f"eth{[other for other in NODES if other != node].index(peer)}"
            # The same Ethernet address after a restart keeps the far host's neighbour entry right.
            hardware = f"02:71:74:0e:{NODES.index(node) + 1:02x}:{NODES.index(peer) + 1:02x}"
            inside.append(f"link set {self.tap(node, peer)} name {device} address {hardware}")
            inside.append(f"link set {device} up")
            if device == "eth0":
                inside.append(f"address add {address}/24 dev eth0")
            else:
                inside.append(f"address add {address} peer {address_of(peer)} dev eth1")
        _ip(*(f"link set {self.tap(node, peer)} netns {self.namespace(node)}" for peer in peers))
        _ip(*inside, namespace=self.namespace(node))

    def _remove(self) -> None:
        names = [name for name in map(self.namespace, NODES) if (_NAMESPACES / name).exists()]
        if names:
            _ip(*(f"netns delete {name}" for name in names))
