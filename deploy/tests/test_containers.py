"""What docker-compose.yml promises, as far as that shows without running a container."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from qtrunk.programs import find_program
from qtrunk_containers import setup, site
from qtrunk_fpga.paths import BUILD, ROOT
from qtrunk_lab import prometheus
from qtrunk_lab.options import NODES
from qtrunk_lab.testing import wait_for

CONTAINERFILE = (ROOT / "deploy/containers/Containerfile").read_text()


def resolved(**variables):
    command = ["docker-compose", "--profile", "*", "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def services():
    return resolved()["services"]


@pytest.fixture
def set_up(services, tmp_path, monkeypatch):
    """Does the work of the service `setup`, with a folder for each of its volumes."""
    for name, value in services["setup"]["environment"].items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(site, "MODELS", BUILD)
    lab = tmp_path / "lab"
    for mount in services["setup"]["volumes"]:
        assert mount["target"] == str(site.LAB / mount["source"])
        (lab / mount["source"]).mkdir(parents=True)
    (tmp_path / "grafana" / "dashboards").mkdir(parents=True)

    def run():
        setup.write(lab, tmp_path / "grafana")
        return lab

    return run


def volumes_of(service):
    return {mount["source"] for mount in service["volumes"]}


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_no_service_has_a_privilege(services):
    granting = {"cap_add", "privileged", "devices", "pid", "ipc", "userns_mode", "sysctls"}
    for service in services.values():
        assert not granting & service.keys()
        assert (service["user"], service["cap_drop"]) == ("65534:65534", ["ALL"])
        assert service["read_only"]
        assert service["security_opt"] == ["no-new-privileges:true"]
        assert service.get("network_mode") in (None, "none")
        assert {mount["type"] for mount in service["volumes"]} == {"volume"}
    assert services["setup"]["network_mode"] == "none"


def test_only_loopback_ports_are_published(services):
    ports = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert ports.keys() == {"controller", "prometheus", "grafana", "opendaylight"}
    assert {port["host_ip"] for listed in ports.values() for port in listed} == {"127.0.0.1"}
    networks = resolved()["networks"]
    for name in services.keys() - ports.keys():
        assert all(networks[network]["internal"] for network in services[name].get("networks", {}))


def test_each_lasting_service_has_a_health_check(services):
    for service in services.values():
        assert ("healthcheck" in service) == (service["restart"] != "no")


def test_images_are_pinned_or_built_here(services):
    built = {service["image"] for service in services.values() if "build" in service}
    for service in services.values():
        if service["image"] in built:
            assert service["pull_policy"] in ("build", "never")
        else:
            assert re.fullmatch(r"\w+/\w+:v?\d+\.\d+\.\d+", service["image"])
    for service in (*services.values(), resolved(QTRUNK_ENGINE="rtl")["services"]["setup"]):
        if "build" in service:
            assert f" AS {service['build']['target']}\n" in CONTAINERFILE
    [owned] = re.findall(r"for name in (.*);", CONTAINERFILE)
    assert set(owned.split()) == volumes_of(services["setup"])


def test_prometheus_has_the_flags_of_the_lab(services):
    flags = {flag.replace("$$", "$") for flag in services["prometheus"]["command"]}
    others = set(prometheus.arguments(site.LAB / "prometheus", "")) - flags
    assert {flag.partition("=")[0] for flag in others} == {
        "--web.listen-address",
        "--storage.tsdb.path",
    }


def test_no_secret_is_fixed(services, set_up):
    for service in services.values():
        for name in service.get("environment", {}):
            assert name.endswith("FILE") or not re.search("PASSWORD|SECRET|TOKEN", name)
    lab = set_up()
    password = lab / "grafana" / "admin-password"
    first = password.read_text()
    password.unlink()
    set_up()
    assert len(first) > 30 and password.read_text() != first


def test_each_private_key_is_in_one_container(services, set_up):
    lab, holders = set_up(), defaultdict(set)
    assert {path.name for path in lab.iterdir()} == volumes_of(services["setup"])
    for name in services.keys() - {"setup"}:
        assert "pki" not in volumes_of(services[name])
        for volume in volumes_of(services[name]):
            for path in files_in(lab / volume):
                if b"PRIVATE KEY" in path.read_bytes():
                    assert path.name == "key.pem"  # no CA's, and not the signer's
                    holders[path.read_bytes()].add(name)
    assert all(len(names) == 1 for names in holders.values())
    assert set().union(*holders.values()) == services.keys() - {"setup", "first-link", "grafana"}


@pytest.mark.parametrize("engine", ["cpu", "RTL"])
def test_each_node_needs_only_its_own_volume(set_up, monkeypatch, engine):
    monkeypatch.setenv("QTRUNK_ENGINE", engine)
    monkeypatch.setenv("QTRUNK_LINES", "127.9.8")
    lab = set_up()
    services = resolved(QTRUNK_LINES="127.9.8")["services"]
    for name in (*NODES, "controller", "opendaylight"):
        [file] = (lab / name).glob("*.toml")
        assert set(re.findall(rf"{lab}/(\w+)", file.read_text())) == {name}
    for node in NODES:
        *boards, agent = json.loads((lab / node / site.COMMANDS).read_text())
        assert len(boards) == (2 if engine == "RTL" else 0)
        subprocess.run([find_program(agent[0]), *agent[1:], "--check"], check=True)
        host = services[node]["networks"]["lines"]["ipv4_address"]
        assert site.address(node, "line-to-bob").bind.startswith(f"{host}:")


def test_a_second_start_renews_certificates_and_keeps_trust(set_up):
    lab = set_up()
    kept = [*lab.rglob("ca.pem"), lab / "operator/token", lab / "grafana/admin-password"]
    renewed = lab / "alice/peer-tls/cert.pem"
    before = {path: path.read_bytes() for path in (*kept, renewed)}
    set_up()
    assert [path for path in before if path.read_bytes() != before[path]] == [renewed]


@pytest.mark.parametrize(("victim", "status"), [("node", 0), ("board", 1), ("agent", 1)])
def test_a_node_ends_as_a_whole(tmp_path, victim, status):
    script = "trap 'exit 0' TERM; echo $$ > new-$0; mv new-$0 $0; while sleep 0.05; do :; done"
    commands = [["sh", "-c", script, name] for name in ("board", "agent")]
    (tmp_path / site.COMMANDS).write_text(json.dumps(commands))
    with subprocess.Popen([sys.executable, "-m", "qtrunk_containers.node"], cwd=tmp_path) as node:
        wait_for(lambda: (tmp_path / "board").exists() and (tmp_path / "agent").exists())
        pids = {name: int((tmp_path / name).read_text()) for name in ("board", "agent")}
        if victim == "node":
            node.terminate()
        else:
            os.kill(pids[victim], signal.SIGKILL)
    assert node.returncode == status
    assert not any(Path(f"/proc/{pid}").exists() for pid in pids.values())
