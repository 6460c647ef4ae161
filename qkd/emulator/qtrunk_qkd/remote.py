"""Acts on a running emulator through its management API."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path

from qtrunk.qkd import ManagedNetwork, Span
from qtrunk_qkd import rates
from qtrunk_qkd.etsi015 import LinkChange
from qtrunk_qkd.ready import Ready


def _connect(folder: Path) -> aclosing[ManagedNetwork]:
    management = Ready.read(folder).management
    return aclosing(ManagedNetwork(management.url, management.credentials))


async def change(folder: Path, span_id: str, change: LinkChange) -> Span:
    async with _connect(folder) as network:
        return await network.change(span_id, change)


async def replay(
    folder: Path, path: Path, speed: float, report: Callable[[float, Span], None]
) -> None:
    """Applies each row at its time. The whole file is checked first, and the last rates stay."""
    async with _connect(folder) as network:
        samples = rates.load(path, [span.id for span in await network.spans()])
        start = time.monotonic()
        for sample in samples:
            elapsed = sample.time_s - samples[0].time_s
            await asyncio.sleep(start + elapsed / speed - time.monotonic())
            change = LinkChange(skr=sample.key_rate_bps, qtrunk_qber_percent=sample.qber_percent)
            report(elapsed, await network.change(sample.span, change))
