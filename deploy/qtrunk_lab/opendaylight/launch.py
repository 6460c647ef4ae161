"""Builds OpenDaylight where that is needed, and turns this process into it."""

import base64
import fcntl
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from qtrunk.control.config import Tls
from qtrunk.errors import QtrunkError
from qtrunk.pki import read_certificates
from qtrunk.validation import split_address
from qtrunk_fpga.paths import BUILD, ROOT
from qtrunk_lab.opendaylight.config import Cluster, Config
from qtrunk_lab.opendaylight.state import State

BUILT_ELSEWHERE = "QTRUNK_OPENDAYLIGHT"
_MAIN = "qtrunk.opendaylight.Main"
_JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # halves the start
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:+DisableAttachMechanism",
    "-XX:-UsePerfData",
    "-Djava.io.tmpdir=.",
)


def find_program() -> tuple[Path, Path]:
    """Java, and the folder that deploy/opendaylight/build made."""
    if BUILT_ELSEWHERE in os.environ:
        built = Path(os.environ[BUILT_ELSEWHERE]).absolute()
        if not (built / "qtrunk.jar").is_file():
            raise QtrunkError(f"{BUILT_ELSEWHERE}: {built} holds no qtrunk.jar")
        home = os.environ.get("JAVA_HOME")
        java = shutil.which("java", path=home and f"{home}/bin")
        if java is None:
            raise QtrunkError("OpenDaylight needs Java 21, in JAVA_HOME or on the path")
        return Path(java).absolute(), built
    pom = ROOT / "deploy" / "opendaylight" / "pom.xml"
    if not pom.exists():
        raise QtrunkError(f"run `make opendaylight` in a checkout, and set {BUILT_ELSEWHERE}")
    with pom.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two labs may start at once
        make = ["make", "--silent", "-C", str(ROOT), "opendaylight"]
        if subprocess.run(make, stdin=subprocess.DEVNULL, stdout=sys.stderr.fileno()).returncode:
            raise QtrunkError("OpenDaylight could not be built; the cause is above")
    return ROOT / ".tools/java/env/lib/jvm/bin/java", BUILD / "opendaylight"


def serve(config: Config) -> NoReturn:
    state = State(config.state_dir)
    state.claim()
    # The settings hold private keys, so they come on standard input, from a file without a name.
    with tempfile.TemporaryFile("w+", dir=state.folder) as file:
        json.dump(_settings(config, state), file, default=_base64)
        file.seek(0)
        os.dup2(file.fileno(), 0)
    java, built = find_program()
    # Akka's own jars hold classes that OpenDaylight's copy must replace, so that comes first.
    path = [built / "qtrunk.jar", *built.glob("lib/repackaged-akka-*.jar"), built / "lib" / "*"]
    os.chdir(state.folder)
    os.umask(0o077)
    os.execv(java, [str(java), *_JAVA_OPTIONS, "-cp", os.pathsep.join(map(str, path)), _MAIN])


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _settings(config: Config, state: State) -> dict[str, Any]:
    """For Settings.java."""
    cluster = config.cluster
    return {
        **_address(config.listen),
        "identity": _identity(config.tls.certificate, config.tls.private_key),
        "keystore_key": state.keystore_key(cluster.keystore_key if cluster else None),
        "controllers": [
            {"name": each.name, **_address(each.address), **_mutual(each.tls)}
            for each in config.controller
        ],
        "cluster": _membership(cluster) if cluster else None,
    }


def _membership(cluster: Cluster) -> dict[str, Any]:
    place = {"members": cluster.members, "index": cluster.members.index(cluster.own)}
    return place | _address(cluster.own) | _mutual(cluster.tls)


def _mutual(tls: Tls) -> dict[str, Any]:
    identity = _identity(tls.certificate, tls.private_key)
    return {"identity": identity, "authorities": _certificates(tls.ca)}


def _address(text: str) -> dict[str, Any]:
    return dict(zip(("host", "port"), split_address(text), strict=True))


def _certificates(path: Path) -> list[bytes]:
    return [certificate.public_bytes(Encoding.DER) for certificate in read_certificates(path)]


def _identity(certificate: Path, key_file: Path) -> dict[str, Any]:
    try:
        key = load_pem_private_key(key_file.read_bytes(), password=None)
    except (ValueError, TypeError):
        raise QtrunkError(f"{key_file}: not an unencrypted PEM private key") from None
    if not isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey):
        raise QtrunkError(f"{key_file}: OpenDaylight needs an ECDSA or RSA key")
    if key.public_key() != read_certificates(certificate)[0].public_key():
        raise QtrunkError(f"{key_file}: not the key of {certificate}")
    return {
        "algorithm": "RSA" if isinstance(key, rsa.RSAPrivateKey) else "EC",
        "key": key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption()),
        "chain": _certificates(certificate),
    }
