"""The wheel, and machines made of namespaces."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATIENCE_S = 300
SYSTEM_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

# What a machine writes to the system's folders stays in its own mount namespace.
_BOOT = """
mount -t tmpfs tmpfs /mnt
mkdir /mnt/upper /mnt/work
mount -t overlay overlay -o lowerdir=/etc,upperdir=/mnt/upper,workdir=/mnt/work /etc
for folder in /usr/local/bin /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $folder; done
mount --bind "$1" /opt
ip link set lo up
echo up
exec cat
"""


class Machine:
    """A network and mount namespace, with the system's programs only. It ends with `stack`."""

    def __init__(self, home, opt, stack):
        self.home, self._stack = home, stack
        home.mkdir()
        command = ["unshare", "--net", "--mount", "bash", "-ec", _BOOT, "boot", opt]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.pid = stack.enter_context(holder).pid
        assert holder.stdout.readline() == "up\n"
        self.root = Path(f"/proc/{self.pid}/root")

    def start(self, script, *, path=SYSTEM_PATH, online=False):
        """`online` keeps the real network, for the package registry."""
        network = [] if online else ["--net"]
        enter = ["nsenter", "--target", str(self.pid), "--mount", *network, f"--wdns={self.home}"]
        process = subprocess.Popen(
            [*enter, "env", f"PATH={path}", "bash", "-ec", script],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._stack.enter_context(process)
        self._stack.callback(process.terminate)
        return process

    def run(self, script, *, status=0, **how):
        return self.finish(self.start(script, **how), status)

    @staticmethod
    def finish(process, status=0):
        output, _ = process.communicate(timeout=PATIENCE_S)
        assert process.returncode == status, output
        return output


@pytest.fixture(scope="session")
def wheel():
    """Built in the checkout, where `make setup` has compiled the agent already."""
    subprocess.run(["make", "wheel"], cwd=ROOT, check=True)
    return max((ROOT / "build" / "dist").glob("*.whl"), key=lambda file: file.stat().st_mtime)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """Makes machines. They share /opt, so that the wheel is unpacked once."""
    if os.geteuid() != 0 and "CI" not in os.environ:
        pytest.skip("namespaces with a second user need root")
    folder = tmp_path_factory.mktemp("machines")
    (folder / "opt").mkdir(mode=0o755)
    with ExitStack() as stack:
        yield lambda name: Machine(folder / name, folder / "opt", stack)
