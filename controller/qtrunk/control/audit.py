"""What the controller writes to its audit log, and whether a change may begin.

A change has two entries: `request` before anything is done, then `change` or `refusal`. So a
controller that is killed in between has still said who asked for what.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qtrunk.audit import AuditLog
from qtrunk.control import problems
from qtrunk.control.events import Events
from qtrunk.control.model import Event
from qtrunk.control.problems import Problem, StorageFailed
from qtrunk.control.request import Request
from qtrunk.control.reserve import Reserve
from qtrunk.control.tokens import Caller, Tokens
from qtrunk.validation import printable

# The log is bounded, so whoever could add entries at will could push the old ones out.
REFUSALS_PER_WINDOW = 30
REFUSAL_WINDOW_S = 60.0
_CHECK_S = 1.0
_FAILED_FLUSHES = 3  # fewer may be a slow disk, and the entries wait in memory meanwhile

# The kinds of event that are alarms. Within a group, any other kind ends them.
_ALARMS_AND_ENDS = {
    ("link.starved", "link.blocked", "link.down"): ("link.secured", "link.deleted"),
    ("link.without_qkd",): ("link.with_qkd", "link.deleted"),
    ("link.astray",): ("link.repaired",),
    ("link.bad_tags",): (),  # a count has no end
    ("node.down",): ("node.up", "node.removed"),
    ("span.cut", "span.no_key"): ("span.active", "span.off"),
    ("qkd.down",): ("qkd.up",),
    ("certificate.expiring", "certificate.unusable"): ("certificate.renewed",),
    ("storage.failed",): ("storage.ok",),
}
# Outside a change, these only answer a read.
_NO_REFUSALS = (problems.NotFound, problems.NotSupported, problems.Unreachable)


def _who(caller: Caller) -> dict[str, object]:
    return {"by": caller.name, "face": caller.face, "from": caller.host}


class Audit:
    def __init__(self, log: AuditLog, folder: Path, tokens: Tokens, events: Events) -> None:
        self._log = log
        self._reserve = Reserve(folder)
        self._tokens = tokens
        self._events = events
        self._log_fault = ""
        self._raised: dict[tuple[tuple[str, ...], str], str] = {}
        self._refusals: Counter[str | None] = Counter()
        self._window_end = time.monotonic() + REFUSAL_WINDOW_S
        self._last_token_change = 0
        events.recorder = self._record

    def fault(self) -> str:
        """Why a change could not be stored and recorded now."""
        return self._reserve.check() or self._log_fault

    @contextmanager
    def request(
        self, caller: Caller, action: str, subject: str, *, urgent: bool = False, **asked: object
    ) -> Iterator[None]:
        """Surrounds each change. An `urgent` one goes ahead even if it cannot be recorded yet."""
        family = "link" if action == "rotate_key" else action.rpartition("_")[2]
        entry = {**_who(caller), "action": action, family: printable(subject)}
        try:
            caller.require_operator()
            if (fault := self.fault()) and not urgent:
                raise StorageFailed(f"nothing was changed, because {fault}")
        except Problem as problem:
            self._refuse_sparingly(caller.name, entry, problem)
            raise
        self._log.append("request", **entry, **({"asked": asked} if asked else {}))
        try:
            yield
        except Problem as problem:
            self._refuse(entry, problem)
            raise

    def finished(self, request: Request) -> None:
        """Records a refusal that came before the service layer, such as that of a token."""
        problem, caller = request.problem, request.caller
        if problem is not None and not problem.recorded and not isinstance(problem, _NO_REFUSALS):
            who = _who(caller) if caller else {"face": request.face, "from": request.host}
            name = caller.name if caller else None
            self._refuse_sparingly(name, {**who, "action": request.operation}, problem)

    def _refuse(self, entry: dict[str, object], problem: Problem) -> None:
        problem.recorded = True
        self._log.append("refusal", **entry, outcome=problem.kind, reason=str(problem))

    def _refuse_sparingly(
        self, name: str | None, entry: dict[str, object], problem: Problem
    ) -> None:
        problem.recorded = True
        self._refusals[name] += 1
        if self._refusals[name] <= REFUSALS_PER_WINDOW:
            self._refuse(entry, problem)

    def _close_window(self) -> None:
        for name, count in self._refusals.items():
            if count > REFUSALS_PER_WINDOW:
                self._log.append("refusals", by=name, omitted=count - REFUSALS_PER_WINDOW)
        self._refusals.clear()
        self._window_end = time.monotonic() + REFUSAL_WINDOW_S

    def _record(self, event: Event, caller: Caller | None) -> None:
        about = {event.kind.partition(".")[0]: event.subject}
        is_alarm = False
        for alarms, ends in _ALARMS_AND_ENDS.items():
            is_alarm |= event.kind in alarms
            if event.kind in alarms + ends:
                ended = self._raised.pop((alarms, event.subject), event.kind)
                if ended != event.kind:
                    self._log.append("alarm", alarm=ended, raised=False, **about)
            if event.kind in alarms and ends:
                self._raised[alarms, event.subject] = event.kind
        if is_alarm:
            self._log.append("alarm", alarm=event.kind, raised=True, **about, reason=event.message)
        elif caller is None:
            self._log.append("event", event=event.kind, **about, message=event.message)
        elif event.kind != "link.refused":  # `request` has recorded that
            who = _who(caller)
            self._log.append("change", **who, action=event.kind, **about, outcome=event.message)

    def _record_token_changes(self) -> None:
        """Tokens are changed by another process, which leaves word in the database."""
        for change in self._tokens.changes_after(self._last_token_change):
            self._last_token_change = change.pop("sequence")
            self._log.append("change", face="command", **change)

    async def run(self) -> None:
        failures, announced, forgotten = 0, "", 0
        try:
            while True:
                self._record_token_changes()
                if time.monotonic() >= self._window_end:
                    self._close_window()
                recorded = self._last_token_change
                error = (await asyncio.to_thread(self._log.flush)).error
                failures = failures + 1 if error else 0
                self._log_fault = (
                    f"the audit log cannot be written: {error}"
                    if failures >= _FAILED_FLUSHES
                    else ""
                )
                if not error and recorded > forgotten:
                    with suppress(StorageFailed):
                        self._tokens.forget_changes(recorded)
                        forgotten = recorded
                announced = self._announce(announced)
                await asyncio.sleep(_CHECK_S)
        finally:
            self._close_window()

    def _announce(self, announced: str) -> str:
        fault = self.fault()
        if fault and not announced:
            self._events.publish("storage.failed", "state_dir", f"changes are refused: {fault}")
        elif announced and not fault:
            self._events.publish("storage.ok", "state_dir", "changes are taken again")
        return fault
