"""A running lab for pytest: `lab = lab_fixture(engine="cpu")` in a test module."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import pytest

from qtrunk_lab.lab import Lab
from qtrunk_lab.options import FIRST_LINK, Options

LINK = f"/v1/links/{FIRST_LINK}"
PATIENCE_S = 90.0
_LOG_LINES = 40
_FAULTS = ("lost_frames", "corrupt_frames", "reordered_frames")

_Value = TypeVar("_Value")


def wait_for(look: Callable[[], _Value], holds: Callable[[_Value], object] = bool) -> _Value:
    """Looks until the value satisfies `holds`, and returns it."""
    deadline, pause_s = time.monotonic() + PATIENCE_S, 0.01
    while not holds(value := look()):
        assert time.monotonic() < deadline, f"gave up waiting; the last value was {value!r}"
        time.sleep(pause_s)
        pause_s = min(2 * pause_s, 0.2)
    return value


def qtrunk(*arguments: object, status: int = 0, **how: Any) -> subprocess.CompletedProcess[str]:
    """Runs the command, and checks its exit status."""
    command = [sys.executable, "-m", "qtrunk", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **how)
    assert done.returncode == status, done.stderr
    return done


class LabUnderTest(Lab):
    def link(self, path: str = LINK) -> Any:
        return self.api.get(path)

    def await_state(self, state: str, path: str = LINK) -> Any:
        return wait_for(lambda: self.link(path), lambda link: link["state"] == state)

    def await_traffic(self, path: str = LINK) -> Any:
        """Waits for counters that show frames which came after this call, in both directions."""
        traffic = wait_for(lambda: self.link(path)["traffic"])
        # The counters are samples, so the first two advances may still be old news.
        for _ in range(3):
            traffic = self._await_advance(traffic["delivered_to"], path)
        return traffic

    def _await_advance(self, seen: dict[str, int], path: str) -> Any:
        return wait_for(
            lambda: self.link(path)["traffic"],
            lambda now: now and all(now["delivered_to"][node] > seen[node] for node in seen),
        )

    def faults(self, path: str = LINK) -> dict[str, int]:
        """Frames lost, damaged and reordered so far, once traffic is seen to go on."""
        traffic = self.await_traffic(path)
        assert traffic["checked_frames"], "no test frames arrive, so nothing counts the faults"
        return {name: traffic[name] for name in _FAULTS}

    def logs(self) -> str:
        return "\n".join(
            f"{name}: {line}"
            for name, part in self.parts.items()
            for line in part.log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
        )


NO_FAULTS = dict.fromkeys(_FAULTS, 0)


def lab_fixture(**options: Any) -> Any:
    """A fixture with one lab, of these `Options`, for all tests of a module."""

    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory: pytest.TempPathFactory) -> Iterator[LabUnderTest]:
        folder: Path = tmp_path_factory.mktemp("lab")
        with LabUnderTest(folder, Options(**{"sample_interval_s": 0.25, **options})) as lab:
            yield lab
            (folder / "logs.txt").write_text(lab.logs())

    return fixture
