"""Fills each container's volume with its certificates and configuration, and with nothing else.

It runs at each `up`. Authorities, tokens and state stay; the rest is written anew, which renews
the certificates.
"""

import json
import os
import secrets
import shutil
import sys
import tomllib
from dataclasses import asdict
from pathlib import Path
from typing import TypeVar

import tomli_w

from qtrunk.control.tokens import Role
from qtrunk.errors import QtrunkError
from qtrunk.pki import Credentials
from qtrunk_containers import site
from qtrunk_lab.options import NODES, TOKEN_NAME
from qtrunk_lab.plan import Plan
from qtrunk_qkd import emulator, ready, topology
from qtrunk_qkd.quirks import Quirks

_Access = TypeVar("_Access", ready.Sae, ready.Management)


def _moved(access: _Access, source: Path, folder: Path) -> _Access:
    shutil.copytree(source, folder, dirs_exist_ok=True)
    return access.model_copy(update=asdict(Credentials.in_folder(folder)))


def _write_qkd_network(lab: Path) -> ready.Ready:
    """Hands each party of the emulated network its own credentials."""
    home = lab / "pki" / "qkd"
    address = emulator.Address("0.0.0.0", "emulator", site.EMULATOR_PORT)
    network = emulator.issue(home, topology.load(topology.RING), Quirks.parse(()), address)

    served = lab / "emulator"
    for sae in network.saes.values():
        shutil.copytree(home / sae.kme_id, served / sae.kme_id, dirs_exist_ok=True)
    # With this file, `qtrunk emulator span` works in the emulator's container.
    own = _moved(network.management, home / "management", served / "management")
    described = ready.Ready(management=own, monitor=own, saes={})
    (served / ready.FILE_NAME).write_text(described.model_dump_json())

    manager = network.management
    return ready.Ready(
        management=_moved(manager, manager.key.parent, lab / "controller" / "qkd-tls"),
        monitor=network.monitor,
        saes={
            node: _moved(sae, sae.key.parent, lab / node / "kme-tls")
            for node, sae in network.saes.items()
        },
    )


def _write_node(plan: Plan, node: str, network: ready.Ready) -> None:
    plan.write_agent_file(node, network)
    file, options = plan.agent_file(node), site.options()
    tables = tomllib.loads(file.read_text())
    tables["metrics"]["clients"].append(node)  # for its own health check
    file.write_text(tomli_w.dumps(tables))

    boards = [
        ["qtrunk-board", "--build", str(site.MODELS), "serve", *plan.board_arguments(node, peer)]
        for peer in options.peers_of(node)
        if options.has_boards
    ]
    commands = [*boards, ["qtrunk-agent", "--config", str(file)]]
    file.with_name(site.COMMANDS).write_text(json.dumps(commands))


def _write_grafana(folder: Path, source: Path) -> None:
    for part in source.iterdir():
        shutil.rmtree(folder / part.name, ignore_errors=True)
        shutil.copytree(part, folder / part.name)
    for name in ("admin-password", "secret-key"):
        if not (folder / name).exists():
            (folder / "draft").write_text(secrets.token_urlsafe(24) + "\n")
            (folder / "draft").rename(folder / name)


def write(lab: Path, grafana_files: Path) -> None:
    plan = Plan(lab, site.options(), site.address)
    network = _write_qkd_network(lab)
    plan.write_controller_file(network)
    plan.fill_library(site.MODELS / "library")
    for node in NODES:
        _write_node(plan, node, network)
    plan.write_prometheus_folder(network)
    plan.write_opendaylight_file()
    _write_grafana(lab / "grafana", grafana_files)
    (lab / "operator" / "token").write_text(plan.kept_token(TOKEN_NAME, Role.OPERATOR))
    shutil.copy(plan.operators_ca.ca, lab / "operator")


if __name__ == "__main__":
    os.umask(0o077)
    try:
        write(site.LAB, site.IMAGE / "grafana")
    except (QtrunkError, OSError) as error:
        sys.exit(f"qtrunk: {error}")
