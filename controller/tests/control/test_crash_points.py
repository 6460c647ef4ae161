"""Kills the controller at every step of each kind of change, and looks at what comes back."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from qtrunk.client import ApiError, Client
from qtrunk.control.database import open_database
from qtrunk.control.store import Store
from qtrunk.control.tokens import Role
from qtrunk.errors import QtrunkError
from qtrunk_lab.testing import LINK, NO_FAULTS, lab_fixture, qtrunk, wait_for

OTHER = "/v1/links/alice-carol"
CREATE, DELETE = ("POST", "/v1/links", {"nodes": ["alice", "carol"]}), ("DELETE", OTHER)
ZEROIZE, RESUME = ("POST", f"{OTHER}/zeroize"), ("POST", f"{OTHER}/resume")
SENDING, HELD, ABSENT = "aes-256-gcm", "zeroized", "absent"

lab = lab_fixture(engine="cpu", key_rate=1e6)


def set_cipher(cipher):
    return "PATCH", LINK, {"cipher": cipher}


@pytest.fixture(scope="module")
def restart(lab):
    """Starts a controller that will die at the given step."""
    lab.parts["controller"].stop()
    script = Path(__file__).with_name("dying_controller.py")
    command, running = [sys.executable, script, lab.plan.controller_file], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def end():
        with suppress(ProcessLookupError, IndexError):
            os.kill(running.pop(), signal.SIGKILL)

    def start(step):
        end()
        print(step, file=forker.stdin, flush=True)
        running.append(int(forker.stdout.readline()))
        assert forker.stdout.readline() == "ready\n"

    with subprocess.Popen(command, **pipes) as forker:
        yield start
        end()


@pytest.fixture(scope="module")
def victim(lab):
    token = lab.new_token("victim", Role.OPERATOR)
    with Client(lab.description["controller"], token, lab.description["ca"]) as client:
        yield client


def settled(lab, path):
    """The link's condition, once the controller's database and both its agents agree on it."""
    link_id = path.rpartition("/")[2]
    with closing(open_database(lab.plan.controller_file.parent / "state/controller.db")) as stored:
        wanted = Store(stored).links.get(link_id)
    ends = [lab.api.get(f"/v1/nodes/{node}") for node in link_id.split("-")]
    holders = [line["link"] for end in ends for line in end["lines"]].count(link_id)
    if wanted is None:
        return holders == 0 and ABSENT
    link = lab.link(path)
    if link["zeroized"]:
        return link["state"] == "blocked" and HELD
    sends = (holders, link["state"], link["cipher"]) == (2, "secured", wanted.settings.cipher)
    return sends and link["cipher"]


@pytest.mark.parametrize(
    ("path", "undo", "before", "change", "after"),
    [
        (LINK, set_cipher(SENDING), SENDING, set_cipher("ascon-aead128"), "ascon-aead128"),
        (OTHER, DELETE, ABSENT, CREATE, SENDING),
        (OTHER, RESUME, SENDING, ZEROIZE, HELD),
        (OTHER, ZEROIZE, HELD, RESUME, SENDING),
        (OTHER, CREATE, SENDING, DELETE, ABSENT),
    ],
    ids=["change", "create", "zeroize", "resume", "delete"],
)
def test_a_change_is_made_whole_or_not_at_all(
    lab, restart, victim, path, undo, before, change, after
):
    def condition():
        return wait_for(lambda: settled(lab, path))

    restart(1)
    if path == OTHER and change != CREATE and condition() == ABSENT:
        lab.api.call(*CREATE)
    for step in itertools.count(1):
        if condition() != before:
            lab.api.call(*undo)
        assert condition() == before
        try:
            victim.call(*change)
            break
        except ApiError:
            raise
        except QtrunkError:
            restart(step + 1)
        assert condition() in (before, after), step
    assert step > 4
    restart(0)
    assert condition() == after  # what was answered lasts
    assert lab.faults() == NO_FAULTS
    qtrunk(
        "audit", "verify", lab.plan.controller_file.parent / "state", "--ca", lab.description["ca"]
    )
