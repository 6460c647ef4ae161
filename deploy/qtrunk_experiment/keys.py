"""How fast a link takes keys when the QKD network has plenty."""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from qtrunk_experiment.link import LINK, keys_per_s
from qtrunk_experiment.progress import progress
from qtrunk_experiment.results import Kind, Result
from qtrunk_experiment.settings import KEY_COUNTS, USUAL_CIPHER, Settings
from qtrunk_lab.bench.measure import timed
from qtrunk_lab.lab import Lab

_SHORTEST_INTERVAL_S = 0.0001
# These samples are quick to take, so there are more of them.
_SAMPLES_PER_REPEAT = 5


def _rotate(lab: Lab, count: int) -> None:
    for _ in range(count):
        lab.api.post(f"{LINK}/rotate")


def install_times(lab: Lab, settings: Settings) -> Iterator[Result]:
    """One request after another, each until both ends send with a fresh QKD key."""
    engine = lab.options.engine
    lab.api.patch(LINK, {"cipher": USUAL_CIPHER, "rekey_interval_s": 0})
    counts = list(KEY_COUNTS) * settings.repeats * _SAMPLES_PER_REPEAT
    random.Random(settings.seed).shuffle(counts)
    times = defaultdict(list)
    for count in progress(counts, f"Installing keys, {engine}"):
        times[count].append(1000 * timed(partial(_rotate, lab, count)))
    for count in KEY_COUNTS:
        case = Result("install_time", Kind.MEASURED, engine, 0, "ms", USUAL_CIPHER, keys=count)
        yield case.median_of(times[count])


def highest_use(lab: Lab, settings: Settings) -> Result:
    engine = lab.options.engine
    lab.api.patch(LINK, {"rekey_interval_s": _SHORTEST_INTERVAL_S})
    [rate] = keys_per_s(lab, [LINK], settings.window_s / 2, f"Highest use of keys, {engine}")
    lab.api.patch(LINK, {"rekey_interval_s": 0})
    return Result("key_use", Kind.MEASURED, engine, rate, "keys/s", USUAL_CIPHER)
