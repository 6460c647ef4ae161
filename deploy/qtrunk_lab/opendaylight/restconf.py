"""RESTCONF's paths, and as much of a client as the lab needs."""

import time
from pathlib import Path

import httpx

from qtrunk.client import Client
from qtrunk.errors import QtrunkError

TOPOLOGY = "network-topology:network-topology/topology=topology-netconf"
MOUNT_SETTINGS = "netconf-node-topology:netconf-node"


def mounted(name: str) -> str:
    """The path of a mounted controller's model, under /data or /operations. `:NAME` follows."""
    return f"{TOPOLOGY}/node={name}/yang-ext:mount/qtrunk-controller"


class Restconf:
    def __init__(self, url: str, token: str, ca: Path) -> None:
        self.http = Client(url, token, ca).http

    def mount_status(self, name: str) -> str | None:
        """`connecting`, `connected` or `unable-to-connect`; None where there is no such mount."""
        try:
            reply = self.http.get(f"/data/{TOPOLOGY}/node={name}?content=nonconfig")
        except httpx.TransportError as error:
            raise QtrunkError(f"no OpenDaylight answers at {self.http.base_url}: {error}") from None
        if not reply.is_success:
            return None
        [node] = reply.json()["network-topology:node"]
        status: str | None = node.get(MOUNT_SETTINGS, {}).get("connection-status")
        return status

    def await_mount(self, name: str, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while (status := self.mount_status(name)) != "connected":
            if time.monotonic() > deadline:
                raise QtrunkError(f"OpenDaylight's mount {name} is {status or 'missing'}")
            time.sleep(0.2)
