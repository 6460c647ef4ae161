"""Uses the lab of docker-compose.yml as its page describes. ../podman.sh runs these, in order."""

import json
import os
import ssl
import subprocess
from contextlib import suppress

import httpx
import pytest

from qtrunk.client import Client
from qtrunk.errors import QtrunkError
from qtrunk_lab.opendaylight.restconf import Restconf, mounted
from qtrunk_lab.options import MOUNT, NODES
from qtrunk_lab.testing import NO_FAULTS, LabUnderTest, wait_for

WITH_OPENDAYLIGHT = "opendaylight" in os.environ.get("COMPOSE_PROFILES", "")
# All but Grafana, for whose image there is no stand-in.
LASTING = [*NODES, "emulator", "controller", "prometheus"] + ["opendaylight"] * WITH_OPENDAYLIGHT
CONTROLLER = "https://127.0.0.1:8443"


def compose(*arguments):
    command = ["docker-compose", "--progress=quiet", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def up():
    # Podman 4 gives a network's name as its ID, so Compose would take every container for stale.
    compose("up", "--no-build", "--no-recreate", "--wait", "--wait-timeout=300", *LASTING)


def qtrunk(*arguments):
    return compose("exec", "controller", "qtrunk", *arguments)


class ComposedLab(LabUnderTest):
    def __init__(self, folder):
        self.ca = folder / "ca.pem"
        self.ca.write_text(compose("exec", "controller", "cat", "/lab/operator/ca.pem"))
        self.token = compose("exec", "controller", "cat", "/lab/operator/token")
        self.api = Client(CONTROLLER, self.token, self.ca)

    def await_recovery(self):
        def secured():
            with suppress(QtrunkError):
                return self.link()["state"] == "secured"

        wait_for(secured)
        self.await_traffic()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    try:
        up()
        yield ComposedLab(tmp_path_factory.mktemp("lab"))
    finally:
        print(compose("logs", "--tail=12"))


def test_the_first_start_gives_a_secured_link_with_traffic(lab):
    assert lab.link()["state"] == "secured"
    assert lab.await_traffic()["simulated"] == (os.environ["QTRUNK_ENGINE"] == "rtl")
    assert "alice-bob" in qtrunk("status")
    assert "The lab is ready" in compose("logs", "first-link")


def test_a_change_of_cipher_loses_nothing(lab):
    for cipher in ("camellia-256-gcm", "ascon-aead128"):
        qtrunk("set", "alice-bob", "--cipher", cipher)
        assert lab.link()["cipher"] == cipher
    assert lab.faults() == NO_FAULTS


def test_the_console_is_served_and_no_log_has_its_token(lab):
    link = compose("exec", "controller", "sign-in").strip()
    assert link.startswith(CONTROLLER) and link.endswith(lab.token)
    trust = ssl.create_default_context(cafile=lab.ca)
    page = httpx.get(link, headers={"Accept": "text/html"}, verify=trust, trust_env=False)
    assert "<form" in page.text  # to sign in; only a browser's script sees the token
    assert lab.token not in compose("logs")


def test_prometheus_reads_every_part(lab):
    def healths():
        reply = httpx.get("http://127.0.0.1:9090/api/v1/targets", trust_env=False)
        return [target["health"] for target in reply.json()["data"]["activeTargets"]]

    wait_for(healths, lambda found: found == ["up"] * (len(NODES) + 2))


def test_a_cut_fibre_sends_the_keys_round_the_ring(lab):
    compose("exec", "emulator", "qtrunk", "emulator", "span", "--dir", ".", "L1", "--cut")
    wait_for(lambda: lab.link()["qkd_path"] == ["L2", "L3"])


def test_the_running_containers_have_no_privilege(lab):
    for service in LASTING:
        status = compose("exec", service, "cat", "/proc/1/status").splitlines()
        found = {name: value.split() for name, _, value in (s.partition(":") for s in status)}
        assert set(found["Uid"]) == {"65534"}
        assert (int(found["CapBnd"][0], 16), found["NoNewPrivs"]) == (0, ["1"])


if WITH_OPENDAYLIGHT:

    def test_opendaylight_changes_the_cipher(lab):
        restconf = Restconf("https://127.0.0.1:8181/restconf", lab.token, lab.ca)
        restconf.await_mount(MOUNT, 120)
        for cipher in ("aes-128-gcm", "ascon-aead128"):
            restconf.http.post(
                f"/operations/{mounted(MOUNT)}:change-cipher",
                json={"input": {"link": "alice-bob", "cipher": cipher}},
            ).raise_for_status()
            assert lab.link()["cipher"] == cipher


def test_up_disturbs_no_running_lab(lab):
    before = lab.link()["keys_consumed"]
    up()
    assert lab.faults() == NO_FAULTS
    assert lab.link()["keys_consumed"] > before


@pytest.mark.parametrize("services", [["bob"], ["alice", "emulator"], []])
def test_the_link_returns_after_a_restart(lab, services):
    compose("restart", *services)
    lab.await_recovery()


def test_down_and_up_keep_links_settings_and_trust(lab):
    qtrunk("links", "add", "alice", "carol")
    qtrunk("zeroize", "alice-carol")
    compose("down")
    up()
    lab.await_recovery()
    links = {link["id"]: link for link in json.loads(qtrunk("links", "--json"))}
    assert links["alice-bob"]["cipher"] == "ascon-aead128"
    assert links["alice-carol"]["zeroized"]
    if WITH_OPENDAYLIGHT:
        test_opendaylight_changes_the_cipher(lab)
