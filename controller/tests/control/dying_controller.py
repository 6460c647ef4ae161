"""For each line of input, a number N, forks a controller that dies at step N of a change.

A step is the moment before or after a call to an agent or a write to the database, within a
request by the token `victim`. Each controller prints its process ID, and then `ready`.
"""

import itertools
import os
import signal
import sys
from contextlib import contextmanager
from pathlib import Path

import uvloop

from qtrunk.control import server
from qtrunk.control.agent import Agent
from qtrunk.control.audit import Audit
from qtrunk.control.config import load_config
from qtrunk.control.store import Store


def arm(last_step):
    steps, victims = itertools.count(1), []
    request, call, transaction = Audit.request, Agent._call, Store._transaction

    def step():
        if victims and next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    @contextmanager
    def watched_request(self, caller, *arguments, **asked):
        victims.extend([caller] * (caller.name == "victim"))
        with request(self, caller, *arguments, **asked):
            yield
        victims.clear()

    async def watched_call(self, pending):
        step()  # gRPC may or may not have sent it
        reply = await call(self, pending)
        step()
        return reply

    @contextmanager
    def watched_transaction(self, *arguments):
        with transaction(self, *arguments) as database:
            yield database
            step()
        step()

    Audit.request, Agent._call = watched_request, watched_call
    Store._transaction = watched_transaction


if __name__ == "__main__":
    for line in sys.stdin:
        if (child := os.fork()) == 0:
            arm(int(line))
            print(os.getpid(), flush=True)
            uvloop.run(server.serve(load_config(Path(sys.argv[1]))))
            os._exit(0)
        os.waitpid(child, 0)
