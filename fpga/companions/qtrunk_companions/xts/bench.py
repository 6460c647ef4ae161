"""What the bridge adds to a command's cycles, between a host and a disk that never wait.

Also the speed of `qtrunk xts serve`, which is that of the simulation.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from qtrunk_companions.simulator import Simulator
from qtrunk_companions.xts.design import XTS
from qtrunk_companions.xts.frames import DMA, QUEUED, Opcodes
from qtrunk_companions.xts.rig import Rig, pieces

CLOCK_MHZ = 150


def measure(rig: Rig, way: Opcodes, writes: bool, size: int) -> tuple[int, int]:
    """The cycles from the command to its status, and those of a plain cable."""
    cycles, words = rig.board.cycles, rig.words
    (rig.write if writes else rig.read)(way, 0, pieces(bytes(size)))
    return rig.board.cycles - cycles, rig.words - words


def _time_server(size: int) -> None:
    uri = "nbd+unix:///?socket=socket"
    serve = [
        sys.executable,
        "-m",
        "qtrunk",
        "xts",
        "serve",
        "image",
        "--key-file=key",
        "--socket=socket",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for name, length in (("key", 64), ("image", size), ("clear", size)):
            Path(scratch, name).write_bytes(os.urandom(length))
        with subprocess.Popen(serve, cwd=scratch, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout and server.stdout.readline()
                for verb, ends in (("write", ("--flush", "clear", uri)), ("read", (uri, "null:"))):
                    for request in (4 << 10, 256 << 10):
                        start = time.perf_counter()
                        copy = ["nbdcopy", f"--request-size={request}", *ends]
                        subprocess.run(copy, cwd=scratch, check=True)
                        rate = size / (time.perf_counter() - start) / 1e6
                        print(f"{verb} in requests of {request:,} bytes: {rate:.1f} MB/s")
            finally:
                server.terminate()


def main() -> None:
    rig = Rig(Simulator(XTS))
    rig.load(bytes(range(64)))
    print(f"\nxts: one command at a time, simulated; MB/s at {CLOCK_MHZ} MHz")
    print(f"{'':14}{'Bytes':>12}{'Cycles':>10}{'Added':>8}{'':>8}{'MB/s':>8}")
    for way in (DMA, QUEUED):
        for name, writes in (("read", False), ("write", True)):
            for size in (4 << 10, 128 << 10, 1 << 20):
                cycles, bare = measure(rig, way, writes, size)
                print(
                    f"{way.protocol + ' ' + name:14}{size:>12,}{cycles:>10,}{cycles - bare:>8,}"
                    f"{cycles / bare - 1:>8.2%}{size * CLOCK_MHZ / cycles:>8.1f}"
                )
    print("\nqtrunk xts serve: measured with nbdcopy")
    if shutil.which("nbdcopy"):
        _time_server(8 << 20)
    else:
        print("left out: nbdcopy is not installed")
