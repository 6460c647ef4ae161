"""`qtrunk lab` as users run it: start, status, faults and a clean end."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from qtrunk.errors import QtrunkError
from qtrunk_lab.lab import Lab
from qtrunk_lab.options import Options
from qtrunk_lab.testing import PATIENCE_S, qtrunk, wait_for


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """Keeps these labs and those of the machine's user from finding each other."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    return tmp_path / "tmp"


@contextmanager
def started(*arguments):
    command = [sys.executable, "-m", "qtrunk", "lab", *arguments]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as lab:
        try:
            yield lab
        finally:
            lab.kill()


def read_until(lab, pattern):
    shown = ""
    for line in lab.stdout:
        shown += line
        if re.search(pattern, line):
            return shown
    raise AssertionError(f"the lab ended: {shown}{lab.stderr.read()}")


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def alive(pids):
    def runs(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    return list(filter(runs, pids))


def test_the_default_lab_shows_frames_and_its_hints_work(temporary):
    with started() as lab:
        shown = read_until(
            lab, r"secured, aes-256-gcm.* wall time, [1-9]\d* frames delivered, 0 lost"
        )
        assert "\x1b" not in shown
        assert re.search(r"^Console: +https://127.0.0.1:\d+/#token=qt_", shown, re.MULTILINE)
        [prometheus] = re.findall(r"^Prometheus: (http://\S+)", shown, re.MULTILINE)
        foreign = {"Origin": "https://example.org"}
        targets = httpx.get(f"{prometheus}/api/v1/targets", headers=foreign, trust_env=False)
        assert targets.is_success and "access-control-allow-origin" not in targets.headers
        hints = re.findall(r"^  (\S.*?)(?: +#.*)?$", shown, re.MULTILINE)
        replies = [
            subprocess.run(shlex.split(hint), capture_output=True, text=True, check=True).stdout
            for hint in hints
            if not hint.endswith("watch")
        ]
        links = {link["id"]: link for link in json.loads(replies[-1])}
        assert sorted(links) == ["alice-bob", "alice-carol"]
        assert links["alice-bob"]["cipher"] == "camellia-256-gcm"
        assert links["alice-bob"]["qkd_path"] == ["L2", "L3"]

        parts = children(lab.pid)
        lab.send_signal(signal.SIGINT)
        assert (lab.wait(PATIENCE_S), lab.stderr.read()) == (0, "")
    assert len(parts) == 12 and not alive(parts)
    assert not list(temporary.iterdir())


def test_a_lab_restarts_a_dead_agent_and_keeps_the_users_files(tmp_path):
    folder = tmp_path / "my lab"
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    with started("--dir", folder, "--engine", "cpu", "--key-rate", "5000", "--no-traffic") as lab:
        read_until(lab, "secured")
        described = json.loads((folder / "lab.json").read_text())
        assert {"controller", "grpc", "prometheus", "token", "ca", "nodes"} <= described.keys()
        assert (folder / "lab.json").stat().st_mode & 0o077 == 0
        assert "a lab is running in" in qtrunk("lab", "--dir", folder, status=1).stderr
        status = json.loads(qtrunk("status", "--json").stdout)
        assert {span["key_rate_bps"] for span in status["spans"]} == {5000}

        os.kill(described["nodes"]["bob"]["pid"], signal.SIGKILL)
        assert "agent-bob stopped: ended by SIGKILL" in read_until(lab, "agent-bob runs again")
        read_until(lab, "secured.* 0 frames delivered")
        parts = children(lab.pid)
        assert json.loads((folder / "lab.json").read_text())["nodes"]["bob"]["pid"] in parts
        lab.terminate()
        assert lab.wait(PATIENCE_S) == 0
    assert not alive(parts)
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_a_killed_lab_leaves_no_process_and_the_next_clears_its_files(tmp_path):
    with started("--dir", tmp_path / "lab", "--engine", "cpu") as lab:
        read_until(lab, "secured")
        parts = children(lab.pid)
    wait_for(lambda: not alive(parts))
    assert "no lab is running" in qtrunk("status", status=1).stderr

    with started("--dir", tmp_path / "lab", "--engine", "cpu") as lab:
        parts = wait_for(lambda: children(lab.pid))
        lab.terminate()  # while it is still starting
        assert (lab.wait(PATIENCE_S), lab.stderr.read()) == (0, "")
    assert not alive(parts) and not list((tmp_path / "lab").iterdir())


@pytest.mark.parametrize("name", ["qtrunk-lab/notes.txt", "lab.json"])
def test_a_lab_never_clears_files_that_no_lab_made(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(QtrunkError, match="is in the way"), Lab(tmp_path, Options()):
        pass
    assert (tmp_path / name).read_text() == "mine"


def test_a_part_that_fails_to_start_is_named_with_its_reason(tmp_path):
    lab = Lab(tmp_path / "lab", Options(engine="cpu", agent_tables={"bob": {"polcy": {}}}))
    with pytest.raises(QtrunkError, match=r"agent-bob failed to start: .*polcy"), lab:
        pass
    assert not any(part.running for part in lab.parts.values())
    assert not (tmp_path / "lab").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ("--engine", "gpu"),
        ("--engine", "dave=cpu"),
        ("--key-rate", "-1"),
        ("--key-rate", "nan"),
        ("--allow-unprotected", "dave"),
        ("--dir", __file__),
        ("--colour",),
    ],
)
def test_a_bad_option_gets_one_line_that_names_it(arguments):
    [line] = qtrunk("lab", *arguments, status=2).stderr.splitlines()
    assert arguments[0] in line
