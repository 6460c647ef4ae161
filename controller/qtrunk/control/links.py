"""What operators do with links.

A change is stored only after both ends have made it. If the controller dies in between, nobody has
had an answer, and the reconciler takes the link back to what is stored.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from qtrunk.control.agent import Agent
from qtrunk.control.audit import Audit
from qtrunk.control.ciphers import Ciphers
from qtrunk.control.events import Events
from qtrunk.control.link_view import LinkView
from qtrunk.control.model import Link, LinkChange, LinkSettings, NewLink
from qtrunk.control.nodes import Nodes, state_name
from qtrunk.control.paths import Paths
from qtrunk.control.problems import (
    Conflict,
    Invalid,
    NotFound,
    NotSupported,
    Problem,
    Refused,
    StorageFailed,
    Unreachable,
)
from qtrunk.control.reconciler import Reconciler, unless_absent
from qtrunk.control.store import DesiredLink, Store
from qtrunk.control.tokens import Caller
from qtrunk.generated import agent_pb2 as pb
from qtrunk.validation import check_name, shown

SOUND_STRENGTH_BITS = 128
_RESUME_PAUSES_S = (0.002, 0.01, 0.05, 0.25, 1.0)

_Result = TypeVar("_Result")


class Links:
    def __init__(
        self,
        store: Store,
        nodes: Nodes,
        ciphers: Ciphers,
        paths: Paths,
        reconciler: Reconciler,
        events: Events,
        audit: Audit,
    ) -> None:
        self._audit = audit
        self._store = store
        self._nodes = nodes
        self._ciphers = ciphers
        self._paths = paths
        self._reconciler = reconciler
        self._events = events
        self._turns = reconciler.turns
        self._view = LinkView(nodes, paths, reconciler)
        # The NETCONF session that alone may create, change and delete links for now.
        self.locked_by: int | None = None

    def desired(self) -> dict[str, DesiredLink]:
        return dict(sorted(self._store.links.items()))

    async def describe(self, links: Iterable[DesiredLink]) -> Sequence[Link]:
        return await asyncio.gather(*map(self._view.fetch, links))

    def as_last_reported(self) -> Iterable[Link]:
        return map(self._view.recall, self.desired().values())

    async def get(self, link_id: str) -> Link:
        return await self._view.fetch(self._desired(link_id))

    async def create(self, caller: Caller, request: NewLink) -> Link:
        first, second = request.nodes
        link_id = request.id or f"{first}-{second}"
        settings = request.model_dump(exclude={"id", "nodes"})
        with self._audit.request(caller, "create_link", link_id, nodes=request.nodes, **settings):
            self._require_unlocked(caller)
            try:
                check_name(link_id)
            except ValueError:
                raise Invalid("id: the nodes' names are too long to make one; give one") from None
            link = DesiredLink(link_id, (first, second), LinkSettings.model_validate(settings))
            return await self._turns.run(link_id, partial(self._create, caller, link))

    async def change(self, caller: Caller, link_id: str, change: LinkChange) -> Link:
        changes = change.model_dump(exclude_unset=True)
        with self._audit.request(caller, "change_link", link_id, **changes):
            self._require_unlocked(caller)
            return await self._in_turn(link_id, partial(self._change, caller, link_id, changes))

    async def delete(self, caller: Caller, link_id: str) -> None:
        """A node that is away forgets the link when it returns."""
        with self._audit.request(caller, "delete_link", link_id):
            self._require_unlocked(caller)
            await self._in_turn(link_id, partial(self._delete, caller, link_id))

    async def rotate(self, caller: Caller, link_id: str) -> Link:
        with self._audit.request(caller, "rotate_key", link_id):
            return await self._in_turn(link_id, partial(self._rotate, caller, link_id))

    async def zeroize(self, caller: Caller, link_id: str) -> Link:
        """Waits for no other change. An end that is away is zeroized when it returns."""
        with self._audit.request(caller, "zeroize_link", link_id, urgent=True):
            return await asyncio.shield(self._zeroize(caller, self._desired(link_id)))

    async def resume(self, caller: Caller, link_id: str) -> Link:
        with self._audit.request(caller, "resume_link", link_id):
            return await self._in_turn(link_id, partial(self._resume, caller, link_id))

    async def _in_turn(self, link_id: str, change: Callable[[], Awaitable[_Result]]) -> _Result:
        self._desired(link_id)
        return await self._turns.run(link_id, change)

    def _require_unlocked(self, caller: Caller) -> None:
        if self.locked_by not in (None, caller.session):
            raise Conflict(f"NETCONF session {self.locked_by} has locked the links' settings")

    def _desired(self, link_id: str) -> DesiredLink:
        if link_id not in self._store.links:
            raise NotFound(f"no link is named {shown(link_id)}")
        return self._store.links[link_id]

    async def _create(self, caller: Caller, link: DesiredLink) -> Link:
        self._check_place(link)
        await self._check_policy(link, link.settings.min_strength_bits)
        await self._reconciler.remove(link.id)
        leader, _ = self._nodes.ends(link.nodes)
        # A link that the agents already run is taken over, and must outlive a refusal.
        if leader.line.link.id != link.id:
            self._store.remove_link(link.id, link.nodes)  # undoes it, should the controller die
        try:
            applied = await self._reconciler.apply(link, new_cipher=True)
        except Problem:
            with suppress(Problem):
                await self._reconciler.remove(link.id)
            raise
        self._store.put_link(link)
        self._events.publish("link.created", link.id, " to ".join(link.nodes), caller)
        if state_name(applied) == "down":
            self._events.publish("link.down", link.id, applied.reason)
        await self._paths.route()
        return self._view.describe(link, applied)

    def _check_place(self, link: DesiredLink) -> None:
        for name in link.nodes:
            if name not in self._store.nodes:
                raise Invalid(f"nodes: {name} is not enrolled")
        if link.nodes[0] == link.nodes[1]:
            raise Invalid("nodes: a link needs two different nodes")
        if link.id in self._store.links:
            raise Conflict(f"link {link.id} exists")
        for other in self._store.links.values():
            if other.nodes in (link.nodes, link.nodes[::-1]):
                raise Conflict(f"link {other.id} already joins {' and '.join(link.nodes)}")

    async def _check_policy(self, link: DesiredLink, min_strength_bits: int) -> None:
        cipher = link.settings.cipher
        strength = await self._ciphers.strength(cipher, self._nodes.ends(link.nodes))
        minimum = max(min_strength_bits, self._reconciler.min_strength_bits)
        if strength < minimum:
            raise Refused(
                f"{cipher} has a strength of {strength} bits, under the minimum of {minimum}",
                cause="policy",
            )
        if link.settings.rekey_interval_s == "auto" and not self._paths.managed:
            raise NotSupported("auto needs the key rate, and the QKD network only delivers keys")

    async def _change(self, caller: Caller, link_id: str, changes: dict[str, Any]) -> Link:
        before = self._desired(link_id).settings
        link = replace(self._desired(link_id), settings=before.model_copy(update=changes))
        account = ", ".join(f"{name} = {value}" for name, value in changes.items())
        try:
            # One request cannot both lower the minimum and go under the old one.
            minimum = max(before.min_strength_bits, link.settings.min_strength_bits)
            await self._check_policy(link, minimum)
            # Were a power failure to undo the change, would the link still be protected?
            safe_to_undo = changes.keys() == {"cipher"} and any(
                held.name == before.cipher and held.strength_bits >= SOUND_STRENGTH_BITS
                for held in self._nodes.ends(link.nodes)[0].line.ciphers
            )
            applied = await self._reconciler.apply(
                link, new_cipher=link.settings.cipher != before.cipher
            )
        except Problem as problem:
            self._events.publish("link.refused", link_id, f"{account}: {problem}", caller)
            raise
        link = replace(self._desired(link_id), settings=link.settings)  # it may be zeroized by now
        if link.settings != before:
            self._store.put_link(link, flush_later=safe_to_undo)
            self._events.publish("link.changed", link_id, account, caller)
        return self._view.describe(link, applied)

    async def _delete(self, caller: Caller, link_id: str) -> None:
        self._store.remove_link(link_id, self._desired(link_id).nodes)
        self._events.publish("link.deleted", link_id, "deleted", caller)
        with suppress(Problem):  # the reconciler tries again
            await self._reconciler.remove(link_id)

    async def _rotate(self, caller: Caller, link_id: str) -> Link:
        link = self._desired(link_id)
        leader, _ = self._nodes.ends(link.nodes)
        rotated = await leader.agent.rotate(link_id)
        self._events.publish("link.rotated", link_id, f"key {rotated.key_id}", caller)
        return self._view.describe(link, rotated)

    async def _zeroize(self, caller: Caller, link: DesiredLink) -> Link:
        failures = await _failures(
            *(unless_absent(self._nodes.agents[name].zeroize(link.id)) for name in link.nodes)
        )
        self._events.publish("link.zeroized", link.id, failures or "at both ends", caller)
        try:
            self._store.put_link(replace(self._desired(link.id), zeroized=True))
        except StorageFailed as problem:
            done = f"not zeroized everywhere ({failures})" if failures else "zeroized at both ends"
            raise StorageFailed(f"the link is {done}, but {problem}; repeat this later") from None
        if failures:
            raise Unreachable(f"{failures}; the hold is stored, and applies there on its return")
        return await self.get(link.id)

    async def _resume(self, caller: Caller, link_id: str) -> Link:
        link = replace(self._desired(link_id), zeroized=False)
        leader, follower = self._nodes.ends(link.nodes)
        follower.agent.require_connection()
        await unless_absent(follower.agent.resume(link_id))
        await unless_absent(_resume_leader(leader.agent, link_id))
        if leader.line.link.id != link_id:
            await self._reconciler.apply(link)
        self._store.put_link(link)
        self._events.publish("link.resumed", link_id, "at both ends", caller)
        return await self.get(link_id)

    async def list(self) -> list[Link]:
        return [*await self.describe(self.desired().values())]


async def _resume_leader(leader: Agent, link_id: str) -> pb.Link:
    """It answers at once while it takes its peer to be held, and that news may be on its way."""
    link = await leader.resume(link_id)
    for pause_s in _RESUME_PAUSES_S:
        if not link.peer_zeroized:
            break
        await asyncio.sleep(pause_s)
        link = await leader.resume(link_id)
    return link


async def _failures(*calls: Awaitable[None]) -> str:
    """Makes all calls, and says what went wrong."""
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    return "; ".join(str(outcome) for outcome in outcomes if outcome is not None)
