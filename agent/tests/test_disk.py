"""Power cuts and a full disk, on an ext4 file system in an image file."""

import fcntl
import os
import struct
import subprocess
from contextlib import suppress

import pytest

from qtrunk.generated import agent_pb2 as pb
from qtrunk_lab.testing import wait_for

from .pair import LINK, needs_root

pytestmark = needs_root
# ext4's own call for this: it writes nothing more, not even its journal.
SHUTDOWN, NO_LOG_FLUSH = 0x8004587D, 2


class Disk:
    def __init__(self, agent):
        self.agent = agent
        self.image, self.folder = agent.folder / "disk.img", agent.folder / "state"
        self.folder.mkdir()
        subprocess.run(["mkfs.ext4", "-q", "-m0", "-b4096", self.image, "16M"], check=True)
        self.mount()

    def mount(self):
        subprocess.run(["mount", "-o", "loop", self.image, self.folder], check=True)

    def unmount(self):
        self.agent.process.kill()
        subprocess.run(["umount", self.folder], check=True)

    def cut_power(self):
        """Gives the link as the agent has it once it runs again."""
        descriptor = os.open(self.folder, os.O_RDONLY)
        fcntl.ioctl(descriptor, SHUTDOWN, struct.pack("I", NO_LOG_FLUSH))
        os.close(descriptor)
        self.unmount()
        self.mount()
        self.agent.start()
        return self.agent.link()

    def fill(self):
        with (self.folder / "filler").open("wb", buffering=0) as file:
            for size in (1 << 20, 4096):
                with suppress(OSError):
                    while True:
                        file.write(bytes(size))
                os.fsync(file.fileno())


@pytest.fixture
def disk(pair):
    disk = Disk(pair.alice)
    yield disk
    disk.unmount()


def test_what_was_answered_outlives_a_power_cut(pair, disk):
    pair.secure(cipher="aes-128-gcm")
    pair.alice.apply(cipher="aes-192-gcm")
    pair.alice.apply(cipher="aes-256-gcm", min_strength_bits=256)
    settings = disk.cut_power().settings
    assert (settings.cipher, settings.min_strength_bits) == ("aes-256-gcm", 256)

    wait_for(lambda: pair.alice.audit("--keys"), bool)
    pair.alice.call("ZeroizeLink", id=LINK)
    assert disk.cut_power().zeroized
    pair.alice.call("DeleteLink", id=LINK)
    assert disk.cut_power().id == ""
    assert pair.alice.audit("--keys")


def test_a_full_disk_stops_no_key_and_no_zeroize_and_loses_no_entry(pair, disk):
    pair.secure(rekey_interval_s=0.005)
    disk.fill()
    wait_for(pair.alice.log, lambda log: "audit log: entries wait in memory: No space" in log)
    start = pair.alice.apply(cipher="aes-128-gcm", rekey_interval_s=0.005).keys.switches
    wait_for(pair.alice.link, lambda link: link.keys.switches > start + 20)
    switches = pair.alice.apply(rekey_interval_s=0).keys.switches
    (disk.folder / "filler").unlink()
    wait_for(lambda: pair.alice.audit("--keys"), lambda keys: len(keys) == switches)

    disk.fill()
    pair.alice.call("ZeroizeLink", id=LINK)
    link = disk.cut_power()
    assert link.zeroized and link.state == pb.LINK_STATE_BLOCKED
    alarms = [
        a["raised"] for a in pair.alice.audit("--kind=alarm") if a["alarm"] == "audit_failing"
    ]
    assert alarms[0]
