"""Puts the emulator together: certificates, sockets and the two applications."""

import asyncio
import contextlib
import fcntl
import os
import resource
import signal
import socket
import ssl
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa

from qtrunk.errors import QtrunkError
from qtrunk.pki import AUTHORITY_DAYS, Authority, Credentials, read_certificates
from qtrunk_qkd import etsi014, management, ready
from qtrunk_qkd.kme import kme_id
from qtrunk_qkd.network import Network
from qtrunk_qkd.quirks import Quirks
from qtrunk_qkd.serving import Service
from qtrunk_qkd.topology import Topology

_MANAGEMENT = "management"


@dataclass(frozen=True)
class Address:
    bind: str
    advertised: str  # in URLs and certificates
    first_port: int | None  # the management API's; the KMEs follow in the topology's order


class _Vendor:
    """A CA of the emulator. Its certificates stay across restarts, so that pins hold."""

    def __init__(self, folder: Path, name: str, rsa_bits: int | None = None) -> None:
        self._folder = folder
        self._rsa_bits = rsa_bits
        home = folder / f"{name}-ca"
        if (home / "ca.key").exists():
            self._authority = Authority.open(home)
        else:
            self._authority = Authority.create(home, f"qtrunk emulator {name}")

    def credentials(self, subfolder: str, name: str, hosts: tuple[str, ...] = ()) -> Credentials:
        folder = self._folder / subfolder
        files = Credentials.in_folder(folder)
        if files.ca.exists() and self._still_fits(files, name, hosts):
            return files
        return self._authority.issue(
            name, folder, hosts, days=AUTHORITY_DAYS, rsa_bits=self._rsa_bits
        )

    def _still_fits(self, files: Credentials, name: str, hosts: tuple[str, ...]) -> bool:
        certificate = read_certificates(files.certificate)[0]
        named = {
            str(entry.value)
            for extension in certificate.extensions
            if isinstance(extension.value, x509.SubjectAlternativeName)
            for entry in extension.value
        }
        is_rsa = isinstance(certificate.public_key(), rsa.RSAPublicKey)
        return named | {name} == {name, *hosts} and is_rsa == bool(self._rsa_bits)


class _Sockets:
    """Binds the listeners, on the ports of the last run where those are still free."""

    def __init__(self, folder: Path, address: Address, listeners: list[str]) -> None:
        self._address = address
        self.bound: dict[str, socket.socket] = {}
        if address.first_port is not None:
            for port, name in enumerate(listeners, address.first_port):
                self.bound[name] = self._bind(port)
            return
        if (folder / ready.FILE_NAME).exists():
            last = ready.Ready.read(folder)
            urls = {sae.kme_id: sae.kme for sae in last.saes.values()}
            for name, url in (urls | {_MANAGEMENT: last.management.url}).items():
                if name in listeners:
                    with contextlib.suppress(QtrunkError):
                        self.bound[name] = self._bind(urlsplit(url).port or 0)
        for name in listeners:
            if name not in self.bound:
                self.bound[name] = self._bind(0)

    def _bind(self, port: int) -> socket.socket:
        host = self._address.bind
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            return socket.create_server((host, port), family=family, backlog=1024)
        except (OSError, OverflowError) as error:
            raise QtrunkError(f"cannot listen on {host}: {error}") from None


def _claim(folder: Path) -> None:
    """Locks the folder until this process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise QtrunkError(f"another emulator is running in {folder}") from None


def _listeners(topology: Topology) -> list[str]:
    return [_MANAGEMENT, *(kme_id(node.id) for node in topology.nodes)]


def issue(
    folder: Path,
    topology: Topology,
    quirks: Quirks,
    address: Address,
    ports: Mapping[str, int] | None = None,
) -> ready.Ready:
    """Makes the certificates and emulator.json. Without `ports`, `address` must have the first."""
    if ports is None:
        assert address.first_port is not None
        ports = {name: port for port, name in enumerate(_listeners(topology), address.first_port)}
    host = address.advertised
    urls = {
        name: f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
        for name, port in ports.items()
    }
    hosts = (host, "localhost") if host == "127.0.0.1" else (host,)

    operator = _Vendor(folder, "management")
    operator.credentials(_MANAGEMENT, _MANAGEMENT, hosts)
    manager, monitor = (
        ready.Management(url=urls[_MANAGEMENT], **asdict(operator.credentials(name, name)))
        for name in ("manager", management.MONITOR)
    )
    vendor = _Vendor(folder, "keys", rsa_bits=2048 if quirks.rsa else None)
    saes = {}
    for node in topology.nodes:
        name = kme_id(node.id)
        vendor.credentials(name, name, () if quirks.foreign_name else hosts)
        for sae in node.sae_ids:
            files = vendor.credentials(f"sae-{sae}", sae)
            url = urls[name] + quirks.url_prefix
            saes[sae] = ready.Sae(kme=url, kme_id=name, sae_id=sae, **asdict(files))

    issued = ready.Ready(management=manager, monitor=monitor, saes=saes)
    draft = folder / f".{ready.FILE_NAME}"
    draft.write_text(issued.model_dump_json() + "\n", encoding="utf-8")
    draft.replace(folder / ready.FILE_NAME)
    return issued


async def run(
    folder: Path,
    topology: Topology,
    network: Network,
    quirks: Quirks,
    address: Address,
    issued: bool = False,
) -> None:
    """Serves until SIGINT or SIGTERM. Once `issued`, it needs only its listeners' certificates."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    folder = folder.resolve()
    _claim(folder)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # a socket per node
    sockets = _Sockets(folder, address, _listeners(topology)).bound
    line = "ready"
    if not issued:
        ports = {name: bound.getsockname()[1] for name, bound in sockets.items()}
        line = issue(folder, topology, quirks, address, ports).model_dump_json()

    tls = Credentials.in_folder(folder / _MANAGEMENT).server_context()
    service = Service(management.create_app(network))
    servers = [asyncio.create_task(service.serve(_MANAGEMENT, sockets[_MANAGEMENT], tls))]
    service = Service(etsi014.create_app(network, quirks))
    for node in topology.nodes:
        name = kme_id(node.id)
        tls = Credentials.in_folder(folder / name).server_context()
        if quirks.tls12_only:
            tls.maximum_version = ssl.TLSVersion.TLSv1_2
        servers.append(asyncio.create_task(service.serve(node.id, sockets[name], tls)))
    print(line, flush=True)

    await stop.wait()
    for server in servers:
        server.cancel()
