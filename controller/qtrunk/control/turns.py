"""One change at a time on each link, in the order of asking."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from qtrunk.control.problems import Conflict

MAX_WAITING = 64
MAX_WAIT_S = 60.0

_Result = TypeVar("_Result")


class Turns:
    def __init__(self) -> None:
        self._locks: dict[str, asyncio.Lock] = {}
        self._users: Counter[str] = Counter()
        self._running: set[asyncio.Task[Any]] = set()

    def busy(self, link_id: str) -> bool:
        return link_id in self._locks

    async def run(self, link_id: str, change: Callable[[], Awaitable[_Result]]) -> _Result:
        """Runs a change to its end, even if the caller goes away."""
        if self._users[link_id] > MAX_WAITING:
            raise Conflict(f"{MAX_WAITING} requests already wait for link {link_id}")
        self._users[link_id] += 1
        lock = self._locks.setdefault(link_id, asyncio.Lock())
        task = asyncio.create_task(self._take_turn(link_id, lock, change))
        self._running.add(task)
        task.add_done_callback(self._finished)
        return await asyncio.shield(task)

    async def _take_turn(
        self, link_id: str, lock: asyncio.Lock, change: Callable[[], Awaitable[_Result]]
    ) -> _Result:
        try:
            try:
                async with asyncio.timeout(MAX_WAIT_S):
                    await lock.acquire()
            except TimeoutError:
                raise Conflict(f"an earlier change of link {link_id} is still under way") from None
            try:
                return await change()
            finally:
                lock.release()
        finally:
            self._users[link_id] -= 1
            if not self._users[link_id]:
                del self._users[link_id], self._locks[link_id]

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # a refusal that nobody waits for is no fault
