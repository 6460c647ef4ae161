"""Observations of a running lab's links."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from qtrunk.errors import QtrunkError
from qtrunk_experiment.progress import progress
from qtrunk_experiment.results import Kind, Result
from qtrunk_lab.lab import Lab
from qtrunk_lab.options import FIRST_LINK

LINK = f"/v1/links/{FIRST_LINK}"
_PATIENCE_S = 90
_LOOK_S = 0.02


def await_link(lab: Lab, link: str, what: str, holds: Callable[[Any], object]) -> Any:
    deadline = time.monotonic() + _PATIENCE_S
    while not holds(found := lab.api.get(link)):
        if time.monotonic() > deadline:
            state = " ".join([found["state"], found["reason"]])
            raise QtrunkError(f"waited {_PATIENCE_S} s for {what}; {found['id']} is {state}")
        time.sleep(_LOOK_S)
    return found


def _next_key(lab: Lab, link: str) -> tuple[int, float]:
    """The count of keys at the next one, and when that began to serve."""
    before = lab.api.get(link)["keys_consumed"]
    found = await_link(lab, link, "a new key", lambda now: now["keys_consumed"] > before)
    return found["keys_consumed"], time.monotonic() - (found["key_age_s"] or 0)


def keys_per_s(lab: Lab, links: list[str], window_s: float, title: str) -> list[float]:
    """Counts from the start of one key to that of another, so that a slow rate is exact too."""
    firsts = [_next_key(lab, link) for link in links]
    ticks = range(round(10 * window_s))
    for _ in progress(ticks, title):
        time.sleep(0.1)
    lasts = [_next_key(lab, link) for link in links]
    return [
        (count - first_count) / (end - start)
        for (first_count, start), (count, end) in zip(firsts, lasts, strict=True)
    ]


def frame_counts(lab: Lab) -> Iterator[Result]:
    """The checkers' counts, once they cover frames that came after this call."""
    traffic = await_link(lab, LINK, "counters", lambda now: now["traffic"])["traffic"]
    # They are samples, and each end sends its own.
    for _ in range(4):
        advanced = partial(_has_more_frames, traffic["checked_frames"])
        traffic = await_link(lab, LINK, "test frames", advanced)["traffic"]
    harmed = sum(traffic[f"{fault}_frames"] for fault in ("lost", "corrupt", "reordered"))
    for quantity, count in ("frames_checked", traffic["checked_frames"]), ("frames_harmed", harmed):
        yield Result(quantity, Kind.MEASURED, lab.options.engine, count, "frames")


def _has_more_frames(seen: int, link: Any) -> bool:
    return bool(link["traffic"] and link["traffic"]["checked_frames"] > seen)
