"""Cycles per signature, and the time of `qtrunk sign` and `qtrunk verify` beside OpenSSL's."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from qtrunk_companions.ecdsa.design import ECDSA
from qtrunk_companions.ecdsa.driver import Signer
from qtrunk_companions.simulator import Simulator


def _time_commands(count: int, size: int) -> None:
    qtrunk, openssl = (str(Path(sys.executable).with_name(name)) for name in ("qtrunk", "openssl"))
    with tempfile.TemporaryDirectory() as scratch:

        def timed(*command: str) -> str:
            start = time.perf_counter()
            subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.DEVNULL)
            return f"{time.perf_counter() - start:.2f} s"

        files = list(map(str, range(count)))
        for file in files:
            Path(scratch, file).write_bytes(os.urandom(size))
        timed(openssl, "ecparam", "-name", "prime256v1", "-genkey", "-out", "key")
        print(
            f"{count:,} x {size:,} bytes:",
            f"sign {timed(qtrunk, 'sign', *files, '--key', 'key', '--out', 'out')},",
            f"verify one {timed(qtrunk, 'verify', '0', 'out', '--key', 'key')},",
            f"OpenSSL's hashing alone {timed(openssl, 'sha256', *files)}",
        )


def main() -> None:
    print("\necdsa: simulated cycles for one signature, bus transfers included")
    board = Simulator(ECDSA)
    for curve in (ec.SECP256R1(), ec.SECP256K1()):
        signer = Signer(board, ec.generate_private_key(curve))
        start = board.cycles
        signer.sign(b"", hashes.SHA256())
        print(f"{curve.name}: {board.cycles - start:,}")
    print("\nqtrunk sign and verify: measured wall time")
    for count, size in ((1, 1000), (10_000, 1000), (4, 128 << 20)):
        _time_commands(count, size)
