"""What two simulated boards carry, and how fast they take keys, in simulated time."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

from qtrunk.errors import QtrunkError
from qtrunk_experiment.progress import progress
from qtrunk_experiment.results import Kind, Result
from qtrunk_experiment.settings import KEY_COUNTS, USUAL_CIPHER, USUAL_FRAME_SIZE, Settings
from qtrunk_fpga import measure, sim

# Far less than a change of key takes, so that each follows the last at once.
_BACK_TO_BACK_US = 0.01
_simulated = partial(Result, kind=Kind.SIMULATED, platform="rtl")


def _simulate(settings: Settings, cipher: str, size: str, *more: object) -> sim.Report:
    try:
        return measure.full_load(
            cipher, size, settings.simulated_us, "--seed", settings.seed, *more
        )
    except RuntimeError as error:
        raise QtrunkError(f"simulating {cipher} failed: {error}") from None


def goodput(settings: Settings) -> Iterator[Result]:
    cases = list(product(settings.ciphers, settings.frame_sizes))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        reports = pool.map(lambda case: _simulate(settings, *case), cases)
        for (cipher, size), report in zip(progress(cases, "Goodput"), reports, strict=True):
            case = partial(_simulated, cipher=cipher, frame_size=size)
            yield case("goodput", value=report["goodput_gbps"], unit="Gb/s")
            yield case("frames_checked", value=report["delivered_frames"], unit="frames")
            yield case("frames_harmed", value=report["lost_frames"], unit="frames")


def board_install_time(settings: Settings) -> Iterator[Result]:
    report = _simulate(
        settings, USUAL_CIPHER, USUAL_FRAME_SIZE, "--rekey-every-us", _BACK_TO_BACK_US
    )
    case = partial(_simulated, cipher=USUAL_CIPHER, note="keys back to back")
    key_ms = report["simulated_us"] / report["key_switches"] / 1000
    yield case("board_time_per_key", value=key_ms, unit="ms", samples=report["key_switches"])
    yield case("frames_checked", value=report["delivered_frames"], unit="frames")
    yield case("frames_harmed", value=report["lost_frames"], unit="frames")
    for count in KEY_COUNTS:
        yield Result(
            "board_install_time",
            Kind.CALCULATED,
            "rtl",
            count * key_ms,
            "ms",
            keys=count,
            note="keys times board_time_per_key; no PCIe",
        )
