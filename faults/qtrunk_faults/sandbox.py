"""Runs a job in user, network and mount namespaces of its own, which needs no root.

So the faults reach nothing else on the machine, and all that was made ends with the job.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import PIPE
from typing import Any, TypeVar

from qtrunk.errors import QtrunkError

_UNSHARE = ("unshare", "--user", "--map-root-user", "--net", "--mount")

_Item = TypeVar("_Item")


def is_possible() -> bool:
    trial = [*_UNSHARE, "ip", "tuntap", "add", "mode", "tun"]
    try:
        return subprocess.run(trial, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def run(job: Callable[..., Iterator[_Item]], *arguments: Any) -> Iterator[_Item]:
    """Yields what `job` yields. Its module must be importable."""
    command = [*_UNSHARE, sys.executable, "-m", __name__]
    quiet = os.environ | {"GRPC_VERBOSITY": "NONE"}  # it logs each handshake that a fault fails
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, env=quiet) as child:
        assert child.stdin is not None and child.stdout is not None
        with child.stdin:
            pickle.dump((job, arguments), child.stdin)
        while child.stdout.peek(1):  # type: ignore[attr-defined]
            yield pickle.load(child.stdout)
    if child.returncode:
        raise QtrunkError(f"{job.__name__} ended with status {child.returncode}")


def ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def set_kernel(setting: str, value: int) -> None:
    """For settings under net, which belong to the namespace."""
    Path("/proc/sys/net", setting).write_text(str(value))


def mount_disk(folder: Path, megabytes: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    options = f"size={megabytes}m,mode=700"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "disk", folder], check=True)


def _serve() -> None:
    ip("link set lo up")
    if Path("/proc/sys/net/ipv6").exists():
        set_kernel("ipv6/conf/default/disable_ipv6", 1)  # the kernel then sends no frame of its own
    job, arguments = pickle.load(sys.stdin.buffer)
    for item in job(*arguments):
        pickle.dump(item, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        _serve()
    except QtrunkError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
