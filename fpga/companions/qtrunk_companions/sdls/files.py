"""Passes a file of frames through the logic."""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from qtrunk.errors import QtrunkError
from qtrunk_companions.bus import Bus
from qtrunk_companions.sdls.association import Association, Direction
from qtrunk_companions.sdls.driver import FrameProcessor
from qtrunk_companions.sdls.sa_file import SaFile

BATCH_BYTES = 1 << 20  # between two stores of the counters
ACCEPTED = ("ok", "clear", "idle")

_TC_HEADER_BYTES = 5


class Report(NamedTuple):
    offset: int
    verdict: str


def batches(source: IO[bytes], association: Association) -> Iterator[list[bytes]]:
    """Frames lie back to back. A rest that is no whole frame goes to the logic to be refused."""
    rest = b""
    while chunk := source.read(BATCH_BYTES):
        data, at, frames = rest + chunk, 0, []
        while at + _TC_HEADER_BYTES <= len(data):
            stated = ((data[at + 2] & 3) << 8 | data[at + 3]) + 1
            end = at + (association.channel.frame_len or max(stated, _TC_HEADER_BYTES))
            if end > len(data):
                break
            frames.append(data[at:end])
            at = end
        rest = data[at:]
        yield frames
    if rest:
        yield [rest]


def check_paths(sa: Path, source: Path, target: Path) -> None:
    """Counters are spent before the output is opened, so see first that it can be."""
    if target.exists():
        for other, role in ((sa, "the SA file"), (source, "the input")):
            if target.is_file() and target.samefile(other):
                raise QtrunkError(f"{target}: the output would overwrite {role}")
        if target.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR), target)
    elif not (target := target.resolve().parent).is_dir():
        raise QtrunkError(f"{target}: there is no such folder for the output")
    if not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), target)


def _write(output: IO[bytes], data: bytes, target: Path) -> None:
    try:
        while data:
            data = data[output.write(data) :]
        if target.is_file():  # an accepted frame cannot be had a second time
            os.fsync(output.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, target) from None


def convert(
    bus: Bus, sa_file: SaFile, direction: Direction, source: IO[bytes], target: Path
) -> Iterator[Report]:
    """Reports on each frame. If none is released and any is refused, `target` stays as it was."""
    association, device = sa_file.association, FrameProcessor(bus)
    with ExitStack() as stack:
        device.install_key(association.sa.key)
        stack.callback(device.erase_key)
        device.start(0, association, direction, key_id=0)
        output, offset, refused = None, 0, False
        for frames in batches(source, association):
            outcomes = device.process(frames, association.type, direction)
            if (counters := device.counters(0)) != sa_file.association.counters(direction):
                sa_file.advance(direction, counters)
            if released := b"".join(outcome.frame for outcome in outcomes):
                output = output or stack.enter_context(target.open("wb", buffering=0))
                _write(output, released, target)
            for frame, outcome in zip(frames, outcomes, strict=True):
                refused = refused or outcome.verdict not in ACCEPTED
                yield Report(offset, outcome.verdict)
                offset += len(frame)
        if output is None and not refused:
            target.write_bytes(b"")
