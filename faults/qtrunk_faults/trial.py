"""One trial: an operator asks for something, faults strike in the middle, and the link returns."""

import operator
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from random import Random

from qtrunk.errors import QtrunkError
from qtrunk.generated import agent_pb2 as pb
from qtrunk_faults.catalogue import Fault
from qtrunk_faults.observer import Breach, Finding
from qtrunk_faults.rig import LINK, PATIENCE_S, Rig
from qtrunk_faults.wire import PEERS

CIPHERS = ("aes-128-gcm", "aes-192-gcm", "aes-256-gcm", "camellia-256-gcm", "ascon-aead128")
_BRISK_INTERVAL_S = 0.2
_POLL_S = 0.04


@dataclass
class Outcome:
    engines: str
    faults: list[tuple[str, str]]
    """The kind and target of each."""
    lossless: bool
    """No frame may be lost."""
    request: str = ""
    mid_request: bool = False
    """The faults struck before the operator had an answer."""
    lasted_s: float = 0
    back_s: float | None = None
    frames: int = 0
    lost_frames: int = 0
    cells: int = 0
    findings: list[Finding] = field(default_factory=list)
    logs: str = ""


class Return:
    """Finds when a link is back, by looking alone.

    Both agents then call it secured under one key, and a frame that is sent after that arrives,
    each way. An agent may not know that a connection is dead, so both must also speak on the peer
    channel. Where rotations are brisk, the key must be a new one, and the link must stay secured
    until both KMEs have given more.
    """

    def __init__(self, rig: Rig) -> None:
        self.back_at = 0.0
        self.first_frames: list[int] = []
        """The numbers of the first frames that were sent over the secured link."""
        self._rig = rig
        self._streams = rig.wire.streams.values()
        self._first_seen: dict[str, pb.Link] = {}
        self._messages = list(rig.wire.channel.messages)

    def is_certain(self) -> bool:
        links = {node: self._rig.link_at(node) for node in PEERS}
        for node, link in links.items():
            if link.id:
                self._first_seen.setdefault(node, link)
        if any(link.state != pb.LINK_STATE_SECURED for link in links.values()):
            self.back_at, self.first_frames = 0, []
            return False
        leader, follower = links.values()
        brisk = 0 < leader.settings.rekey_interval_s <= _BRISK_INTERVAL_S
        rotated = leader.key_id != self._first_seen["alice"].key_id
        spoken = all(map(operator.gt, self._rig.wire.channel.messages, self._messages))
        if not self.first_frames:
            if spoken and leader.key_id == follower.key_id and (rotated or not brisk):
                self.first_frames = [stream.sent for stream in self._streams]
            return False
        marks = zip(self._streams, self.first_frames, strict=True)
        if not self.back_at and all(stream.expected > number for stream, number in marks):
            self.back_at = time.monotonic()
        supplied = all(links[n].keys.fetched > self._first_seen[n].keys.fetched for n in PEERS)
        return bool(self.back_at) and (supplied or not brisk)


class Trials:
    def __init__(self, rig: Rig, random: Random, limit_s: float) -> None:
        self.rig = rig
        self._random = random
        self._limit_s = limit_s
        self.patience_s = PATIENCE_S
        self._operator = ThreadPoolExecutor(1)
        self._counted = (0, 0)
        if not self._await(self._frames_cross()):
            raise QtrunkError("no frame crosses the link, even before the first fault")
        for stream in rig.wire.streams.values():
            stream.missing.clear()  # they were sent before the link existed

    def run(self, faults: Sequence[Fault], changes: bool = True) -> Outcome:
        rig, random = self.rig, self._random
        outcome = Outcome(
            "+".join(map(rig.options.engine_of, PEERS)),
            [(fault.kind, fault.target) for fault in faults],
            lossless=not any(fault.loses_frames for fault in faults),
        )
        outcome.request, request = self._choose_request(changes)
        # Most are short, so that there can be many.
        outcome.lasted_s = max(fault.longest_s for fault in faults) * random.random() ** 2
        pause_s, messages = 10 ** random.uniform(-3.5, -0.5), random.choice((0, 1, 2, 3, 4, 6))

        sprung = rig.wire.ambush(messages)
        answer = self._operator.submit(request)
        sprung.wait(0.3 if messages else pause_s)
        outcome.mid_request = not answer.done()
        try:
            with ExitStack() as struck:
                for fault in faults:
                    struck.enter_context(fault.strike())
                time.sleep(outcome.lasted_s)
        except (QtrunkError, AssertionError) as error:  # a part did not start, or did not react
            outcome.findings.append(Finding(Breach.NO_RECOVERY, str(error)))
        else:
            self._judge_return(outcome, time.monotonic(), answer.done)
        self._take_counts(outcome)
        if outcome.findings:
            outcome.logs = rig.logs(12)
        return outcome

    def _choose_request(self, changes: bool) -> tuple[str, Callable[[], None]]:
        random, change = self._random, {}
        if changes and random.random() < 0.5:
            # With no rotations, nothing but the agents' own watch finds a dead connection.
            interval_s = random.choice((0, 0.1, 0.2, 0.2, 0.2, 0.2))
            change = {"cipher": random.choice(CIPHERS), "rekey_interval_s": interval_s}

        def request() -> None:
            with suppress(QtrunkError):  # it may well fail, as long as the link is safe
                if change:
                    self.rig.api.patch(LINK, change)
                else:
                    self.rig.api.post(f"{LINK}/rotate")

        if not change:
            return "rotation", request
        return "change to {cipher}, {rekey_interval_s} s".format_map(change), request

    def _judge_return(self, outcome: Outcome, ended: float, answered: Callable[[], bool]) -> None:
        streams = self.rig.wire.streams.values()
        watch = Return(self.rig)
        if self._await(watch.is_certain):
            outcome.back_s = watch.back_at - ended
        excused = [0 if outcome.lossless else number for number in watch.first_frames]
        if outcome.back_s is None or outcome.back_s > self._limit_s:
            links = [self.rig.link_at(node) for node in PEERS]
            states = [f"{pb.LinkState.Name(link.state)} {link.reason}" for link in links]
            detail = f"took {outcome.back_s:.2f} s" if outcome.back_s else f"stays {states}"
            outcome.findings.append(Finding(Breach.NO_RECOVERY, detail))
        elif not (self._await(answered) and self._await(self._controller_agrees)):
            detail = f"the controller's view stays {self.rig.api.get(LINK)}"
            outcome.findings.append(Finding(Breach.NO_RECOVERY, detail))
        elif not self._await(self._frames_cross()):
            outcome.findings.append(Finding(Breach.NO_RECOVERY, "frames stopped again"))

        # A link that never came back has no such numbers.
        for stream, first_due in zip(streams, excused, strict=False):
            missing, stream.missing = stream.missing, []
            outcome.lost_frames += len(missing)
            if lost := [number for number in missing if number >= first_due]:
                detail = f"{len(lost)} from {stream.sender}"
                outcome.findings.append(Finding(Breach.LOST_FRAME, detail))

    def _take_counts(self, outcome: Outcome) -> None:
        wire = self.rig.wire
        if not wire.thread.is_alive():
            raise QtrunkError("the observer has stopped")
        while wire.findings:
            outcome.findings.append(wire.findings.pop(0))
        counts = (sum(stream.delivered for stream in wire.streams.values()), wire.watch.cells)
        outcome.frames, outcome.cells = counts[0] - self._counted[0], counts[1] - self._counted[1]
        self._counted = counts

    def _frames_cross(self) -> Callable[[], bool]:
        marks = [(stream, stream.sent) for stream in self.rig.wire.streams.values()]
        return lambda: all(stream.expected > sent for stream, sent in marks)

    def _controller_agrees(self) -> bool:
        try:
            link = self.rig.api.get(LINK)
        except QtrunkError:
            return False
        settled = link["state"] == "secured" and not link["reason"] and not link["changing_to"]
        return settled and link["rekey_interval_s"] == link["effective_rekey_interval_s"]

    def _await(self, holds: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + self.patience_s
        while not holds():
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_S)
        return True
