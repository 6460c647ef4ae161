"""The time to change from each cipher to each other one, in a running lab."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import permutations

from qtrunk_experiment.link import LINK
from qtrunk_experiment.progress import progress
from qtrunk_experiment.results import Kind, Result
from qtrunk_experiment.settings import Settings
from qtrunk_lab.bench.changes import LOAD_BYTES, PORT_BYTES_PER_S
from qtrunk_lab.bench.measure import timed
from qtrunk_lab.lab import Lab

LOADED = "a module was loaded"


def walk(settings: Settings, modules: Mapping[str, str], start: str) -> list[tuple[str, bool]]:
    """The ciphers to change to, and whether to time each change. `modules` holds each one's module.

    A board keeps the last module in its idle slot. A change back to that one would load nothing,
    so it is never timed: an untimed change to a third module clears the slot first.
    """
    shuffler = random.Random(settings.seed)
    waiting = list(permutations(settings.ciphers, 2)) * settings.repeats
    shuffler.shuffle(waiting)
    steps: list[tuple[str, bool]] = []
    current, idle = start, None
    while waiting:
        ready = [pair for pair in waiting if pair[0] == current and modules[pair[1]] != idle]
        if ready:
            waiting.remove(ready[0])
            moves = [(ready[0][1], True)]
        else:
            old, new = waiting[0]
            moves = [(old, False)] if old != current else []
            if modules[new] == (idle if modules[old] == modules[current] else modules[current]):
                pair = (modules[old], modules[new])
                third = next(cipher for cipher in modules if modules[cipher] not in pair)
                moves = [(third, False), (old, False)]
        for cipher, _ in moves:
            if modules[cipher] != modules[current]:
                idle = modules[current]
            current = cipher
        steps += moves
    return steps


def change_times(lab: Lab, settings: Settings, modules: Mapping[str, str]) -> Iterator[Result]:
    engine = lab.options.engine
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    loads: dict[tuple[str, str], bool] = {}
    steps = walk(settings, modules, lab.api.get(LINK)["cipher"])
    for cipher, counts in progress(steps, f"Changes of cipher, {engine}"):
        time_s = timed(partial(lab.api.patch, LINK, {"cipher": cipher}))
        if counts:
            change = lab.api.get(LINK)["last_change"]
            pair = change["from_cipher"], change["to_cipher"]
            times[pair].append(1000 * time_s)
            loaded = engine == "rtl" and change["leader"]["load_s"] > 0
            loads[pair] = loads.get(pair, True) and loaded
    for old, new in permutations(settings.ciphers, 2):
        note = LOADED if loads[old, new] else ""
        case = Result("change_time", Kind.MEASURED, engine, 0, "ms", new, old, note=note)
        yield case.median_of(times[old, new])


def board_load_times() -> Iterator[Result]:
    for port, rate in PORT_BYTES_PER_S.items():
        yield Result(
            "load_time", Kind.CALCULATED, "vcu108", 1000 * LOAD_BYTES / rate, "ms", note=port
        )
