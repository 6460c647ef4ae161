"""A node's container: its agent, and its simulated boards if it has any."""

import json
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

from qtrunk_containers.site import COMMANDS


def run(commands: list[list[str]]) -> int:
    """Ends all programs once one ends, so that the container is restarted as a whole."""
    if len(commands) == 1:
        os.execvp(commands[0][0], commands[0])
    awaited = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD}
    unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    unblock = partial(signal.pthread_sigmask, signal.SIG_SETMASK, unblocked)
    programs = [subprocess.Popen(command, preexec_fn=unblock) for command in commands]
    agent = programs[-1]
    while all(program.poll() is None for program in programs):
        if (number := signal.sigwait(awaited)) != signal.SIGCHLD:
            agent.send_signal(number)
    status = 0 if agent.poll() == 0 else 1
    for program in reversed(programs):
        program.terminate()
        program.wait()
    return status


if __name__ == "__main__":
    sys.exit(run(json.loads(Path(COMMANDS).read_bytes())))
