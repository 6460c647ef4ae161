"""Simulated throughput of the SDLS builds, and the wall time of `qtrunk sdls`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, get_args

from qtrunk_companions.sdls.association import Direction
from qtrunk_companions.sdls.design import KEY_BYTES, NONCE_BYTES, Cipher, sdls
from qtrunk_companions.sdls.driver import Coprocessor, FrameProcessor
from qtrunk_companions.sdls.sa_file import parse
from qtrunk_companions.simulator import Simulator

CLOCK_MHZ = 100
PAYLOADS = [16 << n for n in range(12)]
FRAMES = (64, 256, 1115, 2048)


def message_cycles(board: Simulator, payload: int) -> tuple[int, int]:
    """To encrypt and to decrypt one message, from its first word in to its last word out."""
    device = Coprocessor(board)
    device.install_key(bytes(KEY_BYTES[device.cipher]))
    nonce = bytes(NONCE_BYTES[device.cipher][0])
    device.encrypt(nonce, b"", b"")  # gives the cipher its key
    start = board.cycles
    sealed = device.encrypt(nonce, b"", bytes(payload))
    middle = board.cycles
    device.decrypt(nonce, b"", *sealed)
    return middle - start, board.cycles - middle


def _telemetry(cipher: Cipher, frame_bytes: int) -> tuple[dict[str, Any], bytes]:
    """An association with the usual profile, and a frame for it."""
    iv_bytes = NONCE_BYTES[cipher][0]
    sa: dict[str, Any] = {"spi": 1, "service": "authenticated-encryption", "cipher": cipher}
    sa |= {"key": "5a" * KEY_BYTES[cipher], "iv_len": iv_bytes, "iv_field_len": iv_bytes}
    channel = {"scid": 0, "vcid": 0, "frame_len": frame_bytes, "fecf": True}
    return {"type": "tm", "channel": channel, "sa": sa, "iv": "00" * iv_bytes}, bytes(frame_bytes)


def frame_cycles(board: Simulator, frame_bytes: int) -> tuple[int, int]:
    """To protect and to unprotect one TM frame, likewise."""
    device = FrameProcessor(board)
    document, frame = _telemetry(device.cipher, frame_bytes)
    association = parse(document)
    device.install_key(association.sa.key)
    device.start(0, association, "protect", key_id=0)
    device.start(1, association, "unprotect", key_id=0)
    device.process([frame], "tm", "protect")  # gives the cipher its key
    start = board.cycles
    [protected] = device.process([frame], "tm", "protect")
    middle = board.cycles
    [(verdict, _)] = device.process([protected.frame], "tm", "unprotect")
    if verdict != "ok":
        raise RuntimeError(f"the benchmark's frame is {verdict}")
    return middle - start, board.cycles - middle


def _table(title: str, rows: dict[int, list[int]]) -> None:
    print(f"\n{title}: simulated MB/s at {CLOCK_MHZ} MHz (cycles), bus transfers included")
    columns = [f"{cipher} {way}" for cipher in get_args(Cipher) for way in ("enc", "dec")]
    print(f"{'bytes':>8}", *(f"{column:>18}" for column in columns))
    for size, cycles in rows.items():
        print(f"{size:>8,}", *(f"{f'{size * CLOCK_MHZ / n:.0f} ({n:,})':>18}" for n in cycles))


def _time_command(cipher: Cipher, frame_bytes: int, frames: int) -> None:
    document, frame = _telemetry(cipher, frame_bytes)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "sa.json").write_text(json.dumps(document))
        Path(scratch, "plain").write_bytes(frame * frames)
        figures = []
        for direction, *files in zip(
            get_args(Direction), ("plain", "sent"), ("sent", "received"), strict=True
        ):
            command = [sys.executable, "-m", "qtrunk", "sdls", direction, "--sa", "sa.json", *files]
            start = time.perf_counter()
            subprocess.run(command, cwd=scratch, check=True, capture_output=True)
            figures.append(f"{direction} {time.perf_counter() - start:.2f} s")
    print(f"{cipher}, {frames:,} x {frame_bytes:,} bytes: {', '.join(figures)}")


def main() -> None:
    boards = [Simulator(sdls("coprocessor", cipher)) for cipher in get_args(Cipher)]
    rows = {size: [n for board in boards for n in message_cycles(board, size)] for size in PAYLOADS}
    _table("coprocessor", rows)
    boards = [Simulator(sdls("frames", cipher)) for cipher in get_args(Cipher)]
    _table("frames", {size: [n for b in boards for n in frame_cycles(b, size)] for size in FRAMES})
    print("\nqtrunk sdls: measured wall time")
    for cipher in get_args(Cipher):
        for frame_bytes, frames in ((1115, 1), (64, 10_000), (1115, 10_000)):
            _time_command(cipher, frame_bytes, frames)
