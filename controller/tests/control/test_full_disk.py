"""A controller whose state is on a small disk of its own, which fills."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from qtrunk.client import ApiError
from qtrunk_lab.testing import LINK, NO_FAULTS, lab_fixture, qtrunk, wait_for

UNSHARE = ["unshare", "--user", "--map-root-user", "--mount"]
MOUNT = 'mount -t tmpfs -o size=16m disk "$0" && echo && read line'

lab = lab_fixture(engine="cpu")


@pytest.fixture
def state(lab, tmp_path):
    """Moves the controller's state to the disk, which a process of its own keeps mounted."""
    if "CI" not in os.environ and subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("mounting a disk needs user namespaces")
    controller, old = lab.parts["controller"], lab.plan.controller_file.parent / "state"
    controller.stop()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*UNSHARE, "sh", "-c", MOUNT, old.resolve()], **pipes) as holder:
        assert holder.stdout.readline()
        disk = Path(f"/proc/{holder.pid}/root{old.resolve()}")
        shutil.copytree(
            old, disk, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.sock", "reserve")
        )
        enter = ["nsenter", "--target", str(holder.pid), "--user", "--mount"]
        controller.command = [*enter, "--preserve-credentials", *controller.command]
        controller.start()
        yield disk
        controller.stop()


def test_changes_are_refused_zeroize_works_and_nothing_is_lost(lab, state, audited, scrape):
    lab.api.patch(LINK, {"cipher": "aes-192-gcm"})
    with suppress(OSError):
        (state / "filler").write_bytes(bytes(16 << 20))
    for _ in range(2):
        for method, path, body in [
            ("PATCH", LINK, {"cipher": "aes-128-gcm"}),
            ("DELETE", LINK, None),
            ("POST", "/v1/links", {"nodes": ["alice", "carol"]}),
            ("DELETE", "/v1/nodes/carol", None),
        ]:
            with pytest.raises(ApiError, match=r"nothing was changed, because the disk .* is full"):
                lab.api.call(method, path, body)
        assert (lab.link()["cipher"], lab.faults()) == ("aes-192-gcm", NO_FAULTS)
        assert scrape(lab.api, "audit_log_writable") == [0]
        lab.parts["controller"].start()  # it also comes up on a full disk

    lab.api.post(f"{LINK}/zeroize")
    with suppress(OSError):  # the reserve goes too
        (state / "more filler").write_bytes(bytes(16 << 20))
    with pytest.raises(ApiError, match=r"zeroized at both ends, but .* cannot write its database"):
        for _ in range(10):  # until the database's last block is used up
            lab.api.post(f"{LINK}/zeroize")
    assert lab.await_state("blocked")["zeroized"]

    (state / "filler").unlink()
    wait_for(lambda: scrape(lab.api, "audit_log_writable") == [1])
    lab.api.post(f"{LINK}/resume")
    assert lab.await_state("secured")["cipher"] == "aes-192-gcm"
    assert len(lab.api.get("/v1/nodes")) == 3
    ca = lab.description["ca"]
    for fields in ({"action": "link.zeroized"}, {"alarm": "storage.failed", "raised": False}):
        wait_for(lambda fields=fields: audited(state, ca, **fields))
    assert len(audited(state, ca, kind="refusal", outcome="storage-failed")) == 9
    qtrunk("audit", "verify", state, "--ca", ca)
