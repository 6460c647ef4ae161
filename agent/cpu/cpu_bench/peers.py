"""The encryptors to compare with. Each yields its process IDs, with a host on port 0."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from cpu_bench.sites import ENDS, A, running, wait_until
from qtrunk.errors import QtrunkError
from qtrunk.pki import Authority
from qtrunk_lab.part import Part

_WIREGUARD_PORT = 51820
_WIREGUARD_OVERHEAD_BYTES = 80


@contextmanager
def wireguard(program: Path, folder: Path, line_mtu: int) -> Iterator[list[int]]:
    keys = {site: X25519PrivateKey.generate() for site, _ in ENDS}
    with ExitStack() as stack:
        parts = []
        for site, far in ENDS:
            device = f"wg-{site.name}"
            command = site.command(program, "--foreground", device)
            parts.append(stack.enter_context(running(Part(device, command, folder))))
            control = stack.enter_context(socket.socket(socket.AF_UNIX))
            path = f"/var/run/wireguard/{device}.sock"
            wait_until(partial(_connects, control, path), device)
            control.sendall(
                f"set=1\nprivate_key={keys[site].private_bytes_raw().hex()}\n"
                f"listen_port={_WIREGUARD_PORT}\n"
                f"public_key={keys[far].public_key().public_bytes_raw().hex()}\n"
                f"endpoint={far.line}:{_WIREGUARD_PORT}\nallowed_ip={far.host(0)}/32\n\n".encode()
            )
            if not control.recv(100).startswith(b"errno=0"):
                raise QtrunkError("wireguard-go refused its settings")
            site.add_host(device, 0, mtu=min(1500, line_mtu - _WIREGUARD_OVERHEAD_BYTES))
        yield [part.pid for part in parts]


def _connects(client: socket.socket, path: str) -> bool:
    return client.connect_ex(path) == 0


@contextmanager
def openvpn(folder: Path) -> Iterator[list[int]]:
    authority = Authority.create(folder / "ca", "benchmark")
    with ExitStack() as stack:
        parts = []
        for site, far in ENDS:
            own = authority.issue(site.name, folder / site.name)
            command = site.command(
                *("openvpn", "--dev", "tap0", "--local", site.line, "--remote", far.line),
                *(["--tls-server", "--dh", "none"] if site == A else ["--tls-client"]),
                *("--ca", own.ca, "--cert", own.certificate, "--key", own.key),
                *("--data-ciphers", "AES-256-GCM", "--fast-io", "--verb", "0"),
            )
            parts.append(stack.enter_context(running(Part(f"vpn-{site.name}", command, folder))))
        for site, _ in ENDS:
            wait_until(partial(site.has, "tap0"), "OpenVPN's device")
            site.add_host("tap0", 0)
        yield [part.pid for part in parts]
