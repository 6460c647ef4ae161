"""An OpenDaylight cluster over one controller: its start, and the loss of the mount's owner."""

import secrets
import socket
import sys
import time
import tomllib
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import tomli_w

from qtrunk.control.tokens import Role
from qtrunk.errors import QtrunkError
from qtrunk.pki import Authority, Credentials
from qtrunk.validation import split_address
from qtrunk_lab.bench.measure import report, temporary_lab, timed
from qtrunk_lab.lab import Lab
from qtrunk_lab.opendaylight import launch
from qtrunk_lab.opendaylight.restconf import MOUNT_SETTINGS, TOPOLOGY, Restconf, mounted
from qtrunk_lab.opendaylight.state import State
from qtrunk_lab.options import FIRST_LINK, MOUNT, Options
from qtrunk_lab.part import Part
from qtrunk_lab.plan import tls_table
from qtrunk_lab.ports import HOST, reserve_address

MEMBERS = 3
PATIENCE_S = 400


def _add_members(lab: Lab, stack: ExitStack) -> dict[str, tuple[Part, Restconf]]:
    """By each member's address. They are parts of the lab, and end with it."""
    lab.plan.write_opendaylight_file()
    single, folder = lab.plan.opendaylight_file, lab.plan.folder / "cluster"
    authority = Authority.create(folder / "ca", "cluster")
    key = folder / "keystore.key"
    key.write_bytes(secrets.token_bytes(32))
    addresses, members = [reserve_address(stack) for _ in range(MEMBERS)], {}
    for number, own in enumerate(addresses, 1):
        home, listen = folder / f"member-{number}", reserve_address(stack)
        tls = tls_table(authority.issue(home.name, home, [HOST]))
        cluster = {"members": addresses, "own": own, "keystore_key": str(key), "tls": tls}
        tables = tomllib.loads(single.read_text()) | {"listen": listen, "cluster": cluster}
        (home / single.name).write_text(tomli_w.dumps(tables))
        token = State(home / "state").add_token("bench", Role.OPERATOR)
        serve = [sys.executable, "-m", "qtrunk", "opendaylight", "serve", "--config", single.name]
        part = lab.parts[home.name] = Part(home.name, serve, home)
        part.start_timeout_s = PATIENCE_S
        client = Restconf(f"https://{listen}/restconf", token, Path(lab.description["ca"]))
        stack.callback(client.http.close)
        members[own] = part, client
    return members


def _change(lab: Lab, client: Restconf, cipher: str) -> None:
    """Asks until it is done."""
    path, body = (
        f"/operations/{mounted(MOUNT)}:change-cipher",
        {"link": FIRST_LINK, "cipher": cipher},
    )
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            client.http.post(path, json={"input": body}, timeout=3).raise_for_status()
            assert lab.api.get(f"/v1/links/{FIRST_LINK}")["cipher"] == cipher
            return
        time.sleep(0.25)
    raise QtrunkError(f"{client.http.base_url} made no change within {PATIENCE_S} s")


def _admits(address: str, credentials: Credentials) -> bool:
    """Akka waits for a member to speak, and hangs up on anyone else."""
    with socket.create_connection(split_address(address), timeout=10) as plain:
        try:
            with credentials.client_context().wrap_socket(plain, server_hostname=HOST) as secure:
                secure.recv(1)
        except OSError as error:
            return isinstance(error, TimeoutError)
    return False


def run() -> None:
    launch.find_program()
    with ExitStack() as stack, temporary_lab(Options(engine="cpu", traffic=False)) as lab:
        members = _add_members(lab, stack)
        begun = time.perf_counter()
        for part, _ in members.values():
            part.launch()
        ciphers = ("aes-128-gcm", "aes-192-gcm", "ascon-aead128")
        for (part, client), cipher in zip(members.values(), ciphers, strict=True):
            part.await_ready()
            _change(lab, client, cipher)
        start_s = time.perf_counter() - begun

        address, own = next(iter(members)), Credentials.in_folder(part.log.parent)
        other = Credentials.in_folder(lab.plan.folder / "operator")
        assert _admits(address, own)
        assert not _admits(address, Credentials(other.certificate, other.key, own.ca))

        [node] = client.http.get(f"/data/{TOPOLOGY}/node={MOUNT}").json()["network-topology:node"]
        owner = node[MOUNT_SETTINGS]["clustered-connection-status"]["netconf-master-node"]
        lost, its_client = members.pop(owner.partition("@")[2])
        _, client = next(iter(members.values()))
        lost.kill()
        failover_s = timed(lambda: _change(lab, client, "aes-256-gcm"))
        return_s = timed(lost.start) + timed(lambda: _change(lab, its_client, "aes-128-gcm"))
    report(
        f"{MEMBERS} OpenDaylight members on this machine, until a change succeeds: measured once",
        ("after", "s"),
        [
            ["their start, through each", start_s],
            ["SIGKILL of the mount's owner", failover_s],
            ["its restart, through it", return_s],
        ],
    )
