"""Keeps a lab running, and shows its state, until a signal ends it."""

import os
import shlex
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from qtrunk.errors import QtrunkError
from qtrunk_lab import status
from qtrunk_lab.folder import announce, default_folder
from qtrunk_lab.lab import Lab
from qtrunk_lab.options import Options

RESTART_DELAY_S = 2.0
_AFTER_FAILED_START_S = 8.0
_REFRESH_S = 1.0
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _Stop(BaseException):
    pass


def _stop(*_: object) -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not cut the clean-up short
    raise _Stop


def run(folder: Path | None, options: Options) -> None:
    folder = (folder or default_folder()).resolve()
    with suppress(_Stop):
        for number in _STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, _stop)
        with announce(folder), Lab(folder, options) as lab:
            print(status.welcome(lab, _how_to_call()), flush=True)
            with status.display() as display:
                _supervise(lab, display)


def _how_to_call() -> str:
    """`make lab` puts the command on its own PATH, which the user's next terminal lacks."""
    if "MAKELEVEL" not in os.environ and shutil.which("qtrunk"):
        return "qtrunk"
    script = os.path.abspath(sys.argv[0])
    if not os.access(script, os.X_OK):
        return shlex.join([sys.executable, "-m", "qtrunk"])
    return shlex.quote(min(script, os.path.join(os.curdir, os.path.relpath(script)), key=len))


def _supervise(lab: Lab, display: status.Display) -> NoReturn:
    """Starts again what has died, as a service manager would, so that faults can be tried."""
    lab.api.set_timeout(5)
    died: dict[str, float] = {}
    while True:
        for name, part in lab.parts.items():
            if part.running:
                continue
            if name not in died:
                died[name] = time.monotonic()
                display.tell(f"{name} stopped: {part.last_words()}")
            elif time.monotonic() - died[name] >= RESTART_DELAY_S:
                try:
                    lab.restart(part)
                except QtrunkError as error:
                    display.tell(str(error))
                    died[name] = time.monotonic() + _AFTER_FAILED_START_S
                else:
                    display.tell(f"{name} runs again, as process {part.pid}")
                    del died[name]
        try:
            display.show(lab.api.get("/v1/links"))
        except QtrunkError as error:
            display.tell(str(error))
        time.sleep(_REFRESH_S)
