"""Trials that break a promise on purpose, to show that its check notices."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from random import Random

from qtrunk_faults.catalogue import Fault, meddle
from qtrunk_faults.meddling import lose
from qtrunk_faults.rig import LINK, Rig, running_rig
from qtrunk_faults.trial import Outcome, Trials
from qtrunk_faults.wire import Meddler
from qtrunk_lab.testing import wait_for

_CELLS = 40


def break_promises() -> Iterator[tuple[str, Outcome]]:
    with running_rig(("cpu", "cpu"), Random(0), unprotected=True) as rig:
        trials = Trials(rig, Random(0), limit_s=float("inf"))

        def run(strike: Callable[[], AbstractContextManager[None]], lossy: bool = False) -> Outcome:
            return trials.run([Fault("control", "", strike, 0, 0, lossy)], changes=False)

        rig.api.patch(LINK, {"rekey_interval_s": 0})
        yield "nothing", run(nullcontext)
        yield "a cut line", run(partial(_meddle_for_a_while, rig, lose))
        for cipher in ("aes-256-gcm", "xor", "plain"):
            rig.api.patch(LINK, {"cipher": cipher})
            yield f"{cipher}, altered", run(partial(_meddle_for_a_while, rig, _alter), lossy=True)
        yield "plain, replayed", run(partial(_meddle_for_a_while, rig, _replay), lossy=True)
        trials.patience_s = 1
        yield "a hold", run(partial(_hold, rig), lossy=True)


@contextmanager
def _meddle_for_a_while(rig: Rig, meddler: Meddler) -> Iterator[None]:
    with meddle(rig.wire.line, lambda: meddler):
        start = rig.wire.watch.cells
        wait_for(lambda: rig.wire.watch.cells > start + _CELLS)
        yield
    rig.api.post(f"{LINK}/rotate")  # the receivers' packet numbers may have run ahead


@contextmanager
def _hold(rig: Rig) -> Iterator[None]:
    rig.api.post(f"{LINK}/zeroize")
    yield


def _alter(_: int, cell: bytes) -> list[bytes]:
    """Flips a bit in the first frame's source address."""
    return [cell[:44] + bytes([cell[44] ^ 1]) + cell[45:]]


def _replay(_: int, cell: bytes) -> list[bytes]:
    """Sends each cell under two packet numbers, which only a tag would prevent."""
    number = 2 * int.from_bytes(cell[16:20])
    return [cell[:16] + each.to_bytes(4) + cell[20:] for each in (number, number + 1)]
