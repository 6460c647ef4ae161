"""What has happened, for the log and for those who watch."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice

from qtrunk.control.model import Event
from qtrunk.control.tokens import Caller
from qtrunk.validation import printable

KEPT_EVENTS = 4096
HEARTBEAT_S = 5.0

_log = logging.getLogger("qtrunk.events")


class Events:
    """Keeps the latest events once, for all watchers, so that a slow one costs no memory."""

    def __init__(self) -> None:
        self._kept: deque[Event] = deque(maxlen=KEPT_EVENTS)
        # Starting from the clock keeps the numbers growing across restarts.
        self._sequence = time.time_ns() // 1000
        self._news = asyncio.Event()
        self._closed = False
        self.counts: Counter[str] = Counter()
        self.recorder: Callable[[Event, Caller | None], None] = lambda event, caller: None

    def publish(self, kind: str, subject: str, message: str, caller: Caller | None = None) -> None:
        self._sequence += 1
        event = Event(
            sequence=self._sequence,
            time=datetime.now(UTC),
            kind=kind,
            subject=printable(subject),
            message=printable(message),
            caller=caller.name if caller else None,
        )
        self.recorder(event, caller)
        self._kept.append(event)
        self.counts[kind] += 1
        by = f" ({caller.name})" if caller else ""
        _log.info("%s %s: %s%s", kind, event.subject, event.message, by)
        self._news.set()
        self._news = asyncio.Event()

    def watch(self, after: int | None, *, once: bool = False) -> AsyncIterator[Event | None]:
        """The kept events after that number, or none of them, then (unless `once`) each new one.

        None is a heartbeat: it comes when there has been no event for a while.
        """
        return self._follow(self._sequence if after is None else min(after, self._sequence), once)

    def close(self) -> None:
        self._closed = True
        self._news.set()

    async def _follow(self, seen: int, once: bool) -> AsyncIterator[Event | None]:
        while not self._closed:
            unseen = min(self._sequence - seen, len(self._kept))
            if unseen:
                for event in reversed(list(islice(reversed(self._kept), unseen))):
                    seen = event.sequence
                    yield event
                continue
            if once:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), HEARTBEAT_S)
                continue
            yield None
