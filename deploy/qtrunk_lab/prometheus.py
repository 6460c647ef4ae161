"""The folder that deploy/prometheus/prometheus.yml expects, and the program that reads it."""

import http.client
import json
import os
import shutil
import sysconfig
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from qtrunk.pki import Credentials
from qtrunk_qkd.ready import Management

_IN_CHECKOUT = Path(__file__).resolve().parents[1] / "prometheus"
_INSTALLED = Path(sysconfig.get_path("data"), "share", "qtrunk", "prometheus")
FILES = _IN_CHECKOUT if _IN_CHECKOUT.is_dir() else _INSTALLED


def find_program() -> str | None:
    """`make setup` puts it beside Python. An installed qtrunk may have none."""
    folders = [sysconfig.get_path("scripts"), *os.get_exec_path()]
    return shutil.which("prometheus", path=os.pathsep.join(folders))


def arguments(folder: Path, address: str) -> list[str]:
    return [
        f"--config.file={folder / 'prometheus.yml'}",
        f"--web.listen-address={address}",
        f"--storage.tsdb.path={folder / 'data'}",
        "--storage.tsdb.retention.time=1d",
        "--web.cors.origin=^$",  # otherwise any page in the user's browser may read the metrics
    ]


def answers(address: str) -> bool:
    with closing(http.client.HTTPConnection(address, timeout=5)) as connection:
        try:
            connection.request("GET", "/-/ready")
            return connection.getresponse().status == http.HTTPStatus.OK
        except OSError:
            return False


def furnish(
    folder: Path,
    *,
    agents: Mapping[str, str],
    agents_tls: Credentials,
    controller: str,
    controller_ca: Path,
    token: str,
    emulator: Management,
) -> None:
    """`agents` gives each node's HOST:PORT for metrics; `token` is for the controller."""
    jobs = {
        "agents": [{"targets": [at], "labels": {"node": node}} for node, at in agents.items()],
        "controller": [{"targets": [controller]}],
        "emulator": [{"targets": [urlsplit(emulator.url).netloc]}],
    }
    for job, targets in jobs.items():
        (folder / job).mkdir(parents=True, exist_ok=True)
        (folder / job / "targets.json").write_text(json.dumps(targets, indent=2) + "\n")
    for name in ("prometheus.yml", "alerts.yml"):
        shutil.copy(FILES / name, folder)
    _copy(agents_tls, Credentials.in_folder(folder / "agents"))
    _copy(emulator.credentials, Credentials.in_folder(folder / "emulator"))
    shutil.copy(controller_ca, folder / "controller" / "ca.pem")
    (folder / "controller" / "token").touch(mode=0o600)
    (folder / "controller" / "token").write_text(token)


def _copy(source: Credentials, target: Credentials) -> None:
    if source != target:
        shutil.copy(source.certificate, target.certificate)
        shutil.copy(source.key, target.key)
        shutil.copy(source.ca, target.ca)
