"""Brings the agents to the desired state, and keeps them there."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from qtrunk.control.ciphers import Ciphers, holds
from qtrunk.control.events import Events
from qtrunk.control.model import MAX_SECONDS
from qtrunk.control.nodes import End, Nodes
from qtrunk.control.paths import Paths, auto_interval_s
from qtrunk.control.problems import Conflict, Problem, Unreachable
from qtrunk.control.store import DesiredLink, Store
from qtrunk.control.turns import Turns
from qtrunk.generated import agent_pb2 as pb

_CHECK_S = 1.0
_LONGEST_PAUSE_S = 30.0


@dataclass(frozen=True)
class Setback:
    """Why a link is not as desired, and when to try again."""

    reason: str
    pause_s: float
    retry_at: float


async def unless_absent(call: Awaitable[pb.Link]) -> None:
    """For calls that have nothing to do at an end that does not hold the link."""
    try:
        await call
    except Problem as problem:
        if problem.members.get("cause") != "not-found":
            raise


class Reconciler:
    """Works from what the agents report by themselves, so agreement costs no calls."""

    def __init__(
        self,
        store: Store,
        nodes: Nodes,
        ciphers: Ciphers,
        paths: Paths,
        events: Events,
        min_strength_bits: int,
    ) -> None:
        self._store = store
        self._nodes = nodes
        self._ciphers = ciphers
        self._paths = paths
        self._events = events
        self.min_strength_bits = min_strength_bits
        self.turns = Turns()
        self.setbacks: dict[str, Setback] = {}
        self._announced: set[str] = set()

    async def apply(self, link: DesiredLink, *, new_cipher: bool = False) -> pb.Link:
        """Hands the settings to the leading end. Call it in the link's turn."""
        ends = leader, _ = self._nodes.ends(link.nodes)
        if link.zeroized and leader.line.link.id != link.id:
            # An agent that has lost its state has lost the hold too, and would start to send.
            raise Conflict(
                f"link {link.id} is zeroized, and {leader.agent.name} lost it: resume it"
            )
        cipher = link.settings.cipher
        if new_cipher or not all(holds(end, cipher) for end in ends):
            await self._ciphers.deliver(cipher, ends)
        applied = await leader.agent.apply_link(
            link.id, leader.line.name, self._wanted(link, leader)
        )
        self.setbacks.pop(link.id, None)
        return applied

    async def remove(self, link_id: str) -> None:
        """Tells the nodes that are to forget a link. Call it in the link's turn."""
        for name in sorted(node for link, node in self._store.removals if link == link_id):
            agent = self._nodes.agents.get(name)
            if agent is not None and agent.connected:
                await agent.delete_link(link_id)
                self._store.confirm_removal(link_id, name)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as repairs:
            while True:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._nodes.returned.wait(), _CHECK_S)
                    self.setbacks.clear()
                self._nodes.returned.clear()
                for link_id in self._astray():
                    repairs.create_task(self._repair_in_turn(link_id))

    def _astray(self) -> list[str]:
        agents, now = self._nodes.agents, time.monotonic()
        astray = {link for link, node in self._store.removals if agents[node].connected}
        astray.update(link.id for link in self._store.links.values() if self._differs(link))
        self.setbacks = {link: self.setbacks[link] for link in astray & self.setbacks.keys()}
        for link_id in self._announced - astray:
            self._events.publish("link.repaired", link_id, "there is nothing more to repair")
        self._announced &= astray
        return [
            link
            for link in astray
            if not self.turns.busy(link)
            and (link not in self.setbacks or self.setbacks[link].retry_at <= now)
        ]

    def _differs(self, link: DesiredLink) -> bool:
        if link.zeroized:
            return bool(self._not_zeroized(link))
        try:
            ends = leader, _ = self._nodes.ends(link.nodes)
        except Problem:
            return False
        return (
            leader.line.link.id != link.id
            or leader.line.link.settings != self._wanted(link, leader)
            or any(
                end.agent.connected
                and end.line.HasField("module_target")
                and not holds(end, link.settings.cipher)
                for end in ends
            )
        )

    def _not_zeroized(self, link: DesiredLink) -> list[str]:
        return [
            agent.name
            for agent in map(self._nodes.agents.__getitem__, link.nodes)
            for line in agent.lines.values()
            if agent.connected and line.link.id == link.id and not line.link.zeroized
        ]

    async def _repair_in_turn(self, link_id: str) -> None:
        with suppress(Conflict):  # requests got ahead; the next check comes back to it
            await self.turns.run(link_id, partial(self._repair, link_id))

    async def _repair(self, link_id: str) -> None:
        try:
            await self.remove(link_id)
            link = self._store.links.get(link_id)
            if link is not None and link.zeroized:
                for name in self._not_zeroized(link):
                    await unless_absent(self._nodes.agent(name).zeroize(link_id))
            elif link is not None:
                await self.apply(link)
        except Problem as problem:
            self._set_back(link_id, problem)

    def _set_back(self, link_id: str, problem: Problem) -> None:
        last = self.setbacks.get(link_id)
        if last is None or last.reason != str(problem):
            self._events.publish("link.astray", link_id, str(problem))
            self._announced.add(link_id)
        # What was refused once is likely to be refused again.
        refused_again = last is not None and not isinstance(problem, Unreachable)
        pause_s = (
            min(2 * last.pause_s, _LONGEST_PAUSE_S) if last and refused_again else _CHECK_S / 2
        )
        self.setbacks[link_id] = Setback(str(problem), pause_s, time.monotonic() + pause_s)

    def _wanted(self, link: DesiredLink, leader: End) -> pb.LinkSettings:
        settings = link.settings
        interval_s = settings.rekey_interval_s
        if interval_s == "auto":
            share_bps = self._paths.shares_bps.get(link.id)
            if share_bps is not None:
                interval_s = min(auto_interval_s(share_bps, settings.key_reserve), MAX_SECONDS)
            elif leader.line.link.id == link.id:
                interval_s = leader.line.link.settings.rekey_interval_s
            else:
                interval_s = 1.0
        return pb.LinkSettings(
            cipher=settings.cipher,
            rekey_interval_s=interval_s,
            rekey_bytes=settings.rekey_bytes,
            min_rekey_interval_s=settings.min_rekey_interval_s,
            max_key_age_s=settings.max_key_age_s,
            continue_without_qkd=settings.continue_without_qkd,
            min_strength_bits=max(settings.min_strength_bits, self.min_strength_bits),
        )
