"""Follows docs/two-sites.md with the wheel, and then gives the doctor faults to find."""

import json
import os
import re
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]
STEPS = re.findall(r"```sh\n# On (.*?)\n(.*?)```", (ROOT / "docs/two-sites.md").read_text(), re.S)
UNIT = "etc/systemd/system/qtrunk-agent.service"
PYTHON = "/opt/qtrunk/bin/python"

ECHO = """
import socket
with socket.create_server(("", 7)) as server:
    print("listening", flush=True)
    with server.accept()[0] as client:
        while data := client.recv(65536):
            client.sendall(data)
"""
CALL = """
import os, socket, time
deadline = time.monotonic() + 90
while (client := socket.socket()).connect_ex(("10.0.0.2", 7)):
    assert time.monotonic() < deadline
    time.sleep(0.05)
replies = client.makefile("rb")
for _ in range(20):
    client.sendall(data := os.urandom(30000))
    assert replies.read(len(data)) == data
"""


def wire(one, name, other, other_name):
    one.run(f"ip link add {name} type veth peer {other_name} netns {other.pid}")


def stand_in(machine, name, script):
    program = machine.root / "usr/local/bin" / name
    program.write_text(f"#!/bin/bash\n{script}\n")
    program.chmod(0o755)


@pytest.fixture(scope="module")
def world(machine, wheel):
    """Two sites with a host each, routed through the workstation, after steps 1 to 5."""
    alice, bob, workstation = map(machine, ("alice", "bob", "workstation"))
    hosts = [machine("host-a"), machine("host-b")]
    workstation.run("ip address add 203.0.113.1 dev lo; echo 1 > /proc/sys/net/ipv4/ip_forward")
    for number, (site, network) in enumerate(((alice, "192.0.2"), (bob, "198.51.100"))):
        name, host = site.home.name, hosts[number]
        wire(site, "eth0", workstation, name)
        wire(site, "eth2", host, "eth0")
        workstation.run(f"ip address add {network}.254/24 dev {name}; ip link set {name} up")
        site.run(f"ip address add {network}.1/24 dev eth0; ip link set eth0 up")
        site.run(f"ip route add default via {network}.254")
        # A real key manager is local, and so is spared what the tests do to the path.
        site.run(f"ip route add 203.0.113.1 via {network}.254 mtu 1280")
        host.run(f"ip address add 10.0.0.{number + 1}/24 dev eth0; ip link set eth0 up")
        shutil.copy(wheel, site.home)
        stand_in(site, "systemctl", 'echo "$@"')
    stand_in(workstation, "qtrunk", 'exec /opt/qtrunk/bin/qtrunk "$@"')
    to_roots = f"s|root@alice:|{alice.root}|; s|root@bob:|{bob.root}|"
    stand_in(workstation, "scp", f'cp $(sed "{to_roots}" <<< "$*")')

    sites = {"alice": alice, "bob": bob}
    (_, install), *steps, (_, start) = STEPS
    for site in sites.values():
        pinned = f"export PIP_CONSTRAINT={ROOT}/toolchain/python.lock\n{install}"
        site.run(pinned, online=True, path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    for where, script in steps:
        if where.endswith("leave it running"):
            assert json.loads(workstation.start(f"exec {script}").stdout.readline())
        elif where.startswith("both servers"):
            reports = list(map(alice.finish, [site.start(script) for site in sites.values()]))
        else:
            sites.get(where, workstation).run(script)
    return SimpleNamespace(
        **sites, workstation=workstation, hosts=hosts, reports=reports, start=start
    )


def start_service(site, config):
    """Does with the installed unit what systemd would, short of its sandbox."""
    lines = (site.root / UNIT).read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line)
    user = unit["User"]
    site.run(
        f"install -d -o {user} -m {unit['StateDirectoryMode']} /var/lib/{unit['StateDirectory']}"
    )
    allowed = unit["AmbientCapabilities"].lower().replace("cap_", "+").replace(" ", ",")
    limits = [f"--{kind}=-all,{allowed}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
    identity = f"--reuid={user} --regid={user} --clear-groups --no-new-privs"
    command = unit["ExecStart"].replace("agent.toml", config)
    agent = site.start(f"exec setpriv {identity} {' '.join(limits)} {command}")
    assert "ready\n" in iter(agent.stdout.readline, "")
    return agent


@contextmanager
def running(world, config="agent.toml"):
    sites = (world.bob, world.alice)
    for site in sites:
        assert site.run(world.start) == "enable --now qtrunk-agent\n"
    agents = [start_service(site, config) for site in sites]
    try:
        yield
    finally:
        for agent in agents:
            agent.terminate()
        logs = list(map(world.alice.finish, agents))
    assert "secured" in logs[1]


def exchange(hosts):
    server = hosts[1].start(f"exec {PYTHON} -c '{ECHO}'")
    assert server.stdout.readline() == "listening\n"
    hosts[0].run(f"{PYTHON} -c '{CALL}'")
    hosts[1].finish(server)


def test_the_doctor_passes_both_sites(world):
    for report in world.reports:
        assert {line.split()[0] for line in report.splitlines()} == {"ok"}, report
        assert "both KMEs gave the same 256 bits" in report
        assert "from bob to alice: cells of 1476 bytes arrive" in report


def test_the_link_carries_traffic_while_the_doctor_visits(world):
    with running(world):
        exchange(world.hosts)
        report = world.alice.run("qtrunk doctor")
        assert {line.split()[0] for line in report.splitlines()} == {"ok"}, report
        assert "both KMEs gave the same" in report and "cells of 1476 bytes arrive" in report
        assert "Run the doctor at alice" in world.bob.run("qtrunk doctor")
        exchange(world.hosts)
    verdict = world.alice.run("qtrunk audit verify --ca /etc/qtrunk/peer/ca.pem")
    assert 'are sound, signed by "alice"' in verdict
    assert world.alice.run(f"systemd-analyze verify /{UNIT}") == ""
    world.alice.run(f"systemd-analyze security --offline=true --threshold=25 /{UNIT}")


def test_the_installed_lab_runs_without_the_checkout(world):
    assert "verilator" not in world.alice.run("command -v verilator qtrunk")
    assert (
        world.alice.run(
            "patchelf --print-rpath /opt/qtrunk/bin/qtrunk-agent", path=os.environ["PATH"]
        )
        == "\n"
    )
    lab = world.alice.start("exec qtrunk lab --engine cpu --dir lab")
    try:
        assert any("secured" in line for line in iter(lab.stdout.readline, ""))
        assert "ascon" in world.alice.run("qtrunk set alice-bob --cipher ascon-aead128")
    finally:
        lab.terminate()
    world.alice.finish(lab)


@contextmanager
def changed(machine, change, undo):
    machine.run(change)
    try:
        yield
    finally:
        machine.run(undo)


def examine(world, status=1, alice=(), bob=()):
    """Runs the doctors, on files with these replacements, and returns what alice's printed."""
    for site, replacements in ((world.alice, alice), (world.bob, bob)):
        text = (site.root / "etc/qtrunk/agent.toml").read_text()
        for pattern, replacement in replacements:
            text, count = re.subn(pattern, replacement, text)
            assert count, pattern
        (site.root / "etc/qtrunk/trial.toml").write_text(text)
    doctor = "exec /opt/qtrunk/bin/qtrunk-agent --config /etc/qtrunk/trial.toml --doctor 90"
    far = world.bob.start(doctor)
    try:
        return world.alice.run(doctor, status=status)
    finally:
        far.terminate()
        far.wait()


def assert_finds(report, finding, advice):
    assert re.search(f"(?m)^{finding}.*\n +.*{advice}", report), report


def test_it_measures_a_path_that_drops_large_cells_without_notice(world):
    # A veth takes frames of four bytes more than its MTU, for a VLAN tag.
    with changed(world.workstation, "ip link set alice mtu 1396", "ip link set alice mtu 1500"):
        report = examine(world)
        assert_finds(report, "FAIL +to-bob: path from alice to bob", "`cell_limit = 1376` at alice")
        # The other way, the router says so, and the engine would follow.
        assert "from bob to alice: cells of 1372 bytes arrive" in report
        examine(world, status=0, alice=[("# cell_limit = 9216", "cell_limit = 1376")])
        with running(world, "trial.toml"):
            exchange(world.hosts)
    world.bob.run("ip route flush cache")


def test_it_probes_raw_ethernet(world):
    wire(world.alice, "eth3", world.bob, "eth3")
    for site in (world.alice, world.bob):
        site.run("ip link set eth3 mtu 9198 up")
    raw = [("line = {.*}", 'line = { interface = "eth3" }')]
    assert "cells of 9216 bytes arrive" in examine(world, status=0, alice=raw, bob=raw)
    assert_finds(examine(world, alice=raw), "FAIL .*raw Ethernet, and the other UDP", "same kind")


def test_it_finds_key_managers_that_disagree(world):
    world.workstation.run("cp -r qkd-net rogue")
    command = (
        "qtrunk emulator run --dir rogue --bind 203.0.113.1 --port 9440 --quirk different-keys"
    )
    assert json.loads(world.workstation.start(f"exec {command}").stdout.readline())
    rogue = [(":844", ":944")]
    assert_finds(examine(world, alice=rogue, bob=rogue), "FAIL .*different keys", "out of step")
    assert_finds(examine(world, alice=rogue), "FAIL .*at bob: .*not found", "partners")


@pytest.mark.parametrize(
    ("alice", "bob", "finding", "advice"),
    [
        ([("peer/key", "kme/key")], [], "configuration: .*is not the key of", "Correct"),
        ([('(?m)^name = "alice"', 'name = "ann"')], [], "certificate .*not ann", "issued for ann"),
        ([("peer/ca", "kme/ca")], [], "peer: .*valid CA in /etc/qtrunk/kme/ca.pem", "other's CA"),
        ([], [("peer/ca", "kme/ca")], "peer: .*refused our certificate", "other's CA"),
        ([], [('(?m)^name = "alice"', 'name = "ann"')], "peer: bob hung up", "must have the name"),
        ([(":8441", ":8449")], [], "key manager: .*Connection refused", "Check `url`"),
        ([(":8441", ":8442")], [], "key manager: .*401", "knows this certificate"),
        ([('"eth2"', '"eth9"')], [], "client port 0: .*does not exist", "ip link"),
        ([("0.0.0.0:7402", "192.0.2.9:7402")], [], "line: bind 192.0.2.9", "ip address"),
        ([("1:7402", "1:7403")], [], "path from alice to bob: nothing arrives", "firewall"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_says_what_to_do_about_a_wrong_setting(world, alice, bob, finding, advice):
    assert_finds(examine(world, alice=alice, bob=bob), f"FAIL +(to-bob: )?{finding}", advice)


@pytest.mark.parametrize(
    ("change", "undo", "finding", "advice"),
    [
        ("ip link set eth2 down", "ip link set eth2 up", "FAIL .*is down", "ip link set eth2 up"),
        ("ip a add 10.9.9.9 dev eth2", "ip -4 a flush eth2", "WARN .*IPv4 address", "Remove"),
        ("chmod o+r {key}", "chmod o-r {key}", "WARN .*every user", "mode 600"),
    ],
)
def test_it_says_what_to_do_about_the_host(world, change, undo, finding, advice):
    key = "/etc/qtrunk/peer/key.pem"
    with changed(world.alice, change.format(key=key), undo.format(key=key)):
        assert_finds(examine(world, status=int(finding.startswith("FAIL"))), finding, advice)


def test_it_warns_of_expiry_and_of_an_absent_peer(world):
    world.workstation.run("qtrunk pki issue peer-ca alice --days 10 --out brief")
    brief = [('"peer/', f'"{world.workstation.home}/brief/')]
    assert_finds(examine(world, status=0, alice=brief), "WARN .*ends in 9 days", "Replace")
    report = world.alice.run("qtrunk doctor", status=1)
    assert_finds(report, "FAIL +to-bob: peer: 198.51.100.1:7401", "Start the agent")
