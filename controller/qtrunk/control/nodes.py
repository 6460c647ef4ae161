"""The enrolled nodes."""

import asyncio
import time
from dataclasses import dataclass

from qtrunk.control.agent import Agent
from qtrunk.control.audit import Audit
from qtrunk.control.events import Events
from qtrunk.control.identity import Identity
from qtrunk.control.model import Line, NewNode, Node
from qtrunk.control.problems import Conflict, Invalid, NotFound
from qtrunk.control.store import Store
from qtrunk.control.tokens import Caller
from qtrunk.generated import agent_pb2 as pb
from qtrunk.validation import shown

MAX_NODES = 4096
BAD_TAG_PAUSE_S = 60.0

_STATES = {
    pb.LINK_STATE_SECURED: "secured",
    pb.LINK_STATE_STARVED: "starved",
    pb.LINK_STATE_BLOCKED: "blocked",
}


@dataclass(frozen=True)
class End:
    """One end of a link, with its line as last reported."""

    agent: Agent
    line: pb.Line


def state_name(link: pb.Link) -> str:
    return _STATES.get(link.state, "down")


class Nodes:
    def __init__(
        self,
        store: Store,
        events: Events,
        audit: Audit,
        identity: Identity,
        sample_interval_s: float,
    ) -> None:
        self._store = store
        self._events = events
        self._sample_interval_s = sample_interval_s
        self._audit = audit
        self._identity = identity
        self.returned = asyncio.Event()
        self.agents = {name: self._connect(name, address) for name, address in store.nodes.items()}

    async def first_contact(self) -> None:
        """Waits until each node has answered or failed to, which takes a few seconds at most."""
        await asyncio.gather(*(agent.tried.wait() for agent in self.agents.values()))

    async def close(self) -> None:
        await asyncio.gather(*(agent.close() for agent in self.agents.values()))

    def agent(self, name: str) -> Agent:
        if name not in self.agents:
            raise NotFound(f"no node is named {shown(name)}")
        return self.agents[name]

    def ends(self, names: tuple[str, str]) -> tuple[End, End]:
        """The leading and the following end of the line between two nodes.

        The leader must be connected. A follower that has never answered has an empty line.
        """
        first, second = map(self.agent, names)
        for near, far in ((first, second), (second, first)):
            line = near.line_to(far.name)
            if line is None and near.connected:
                raise Invalid(f"the configuration file of {near.name} has no line to {far.name}")
            if line is not None and line.leads:
                near.require_connection()
                return End(near, line), End(far, far.line_to(near.name) or pb.Line())
        first.require_connection()
        second.require_connection()
        raise Invalid(f"neither {first.name} nor {second.name} is set to connect to the other")

    def list(self) -> list[Node]:
        return [self.get(name) for name in sorted(self.agents)]

    def get(self, name: str) -> Node:
        agent = self.agent(name)
        return Node(
            name=name,
            address=agent.address,
            state="up" if agent.connected else "down",
            reason=agent.reason,
            version=agent.version,
            lines=[
                Line(
                    name=line.name,
                    peer=line.peer,
                    peer_connected=line.peer_connected and agent.connected,
                    leads=line.leads,
                    engine=line.engine,
                    ciphers=[cipher.name for cipher in line.ciphers if cipher.allowed],
                    link=line.link.id or None,
                )
                for line in agent.lines.values()
            ],
        )

    async def enrol(self, caller: Caller, node: NewNode) -> Node:
        """A node that does not answer is enrolled too, and shows why it is down."""
        with self._audit.request(caller, "enrol_node", node.name, address=node.address):
            if node.name in self.agents:
                raise Conflict(f"node {node.name} is enrolled already")
            if len(self.agents) >= MAX_NODES:
                raise Conflict(f"one controller holds at most {MAX_NODES} nodes")
            self._store.put_node(node.name, node.address)
        self._events.publish("node.enrolled", node.name, f"at {node.address}", caller)
        return await self._reach(node)

    async def move(self, caller: Caller, node: NewNode) -> Node:
        """Gives a node another address. Its links go on."""
        with self._audit.request(caller, "move_node", node.name, address=node.address):
            old = self.agent(node.name)
            self._store.put_node(node.name, node.address)
        self._events.publish("node.moved", node.name, f"to {node.address}", caller)
        moved, _ = await asyncio.gather(self._reach(node), old.close())
        return moved

    async def remove(self, caller: Caller, name: str) -> None:
        with self._audit.request(caller, "remove_node", name):
            agent = self.agent(name)
            if links := [link.id for link in self._store.links.values() if name in link.nodes]:
                raise Conflict(f"delete the links of {name} first: {', '.join(links)}")
            if agent.connected and any(node == name for _, node in self._store.removals):
                raise Conflict(f"a link of {name} is being created or deleted; try again")
            self._store.remove_node(name)
        del self.agents[name]
        self._events.publish("node.removed", name, "removed", caller)
        await agent.close()

    async def _reach(self, node: NewNode) -> Node:
        agent = self.agents[node.name] = self._connect(node.name, node.address)
        await agent.tried.wait()
        return self.get(node.name)

    def _connect(self, name: str, address: str) -> Agent:
        return Agent(
            name,
            address,
            self._identity,
            self._sample_interval_s,
            self._on_connection,
            self._on_line,
        )

    def _on_connection(self, agent: Agent) -> None:
        if agent.connected:
            self._events.publish("node.up", agent.name, f"agent {agent.version} answers")
            self.returned.set()
        else:
            self._events.publish("node.down", agent.name, agent.reason)

    def _on_line(self, agent: Agent, before: pb.Line | None, line: pb.Line) -> None:
        link, old = line.link, before.link if before else pb.Link()
        # A link that is being made passes through "down", which is no alarm.
        unfinished = state_name(link) == "down" and (link.id, agent.name) in self._store.removals
        if line.leads and link.id and old.state != link.state and not unfinished:
            self._events.publish(f"link.{state_name(link)}", link.id, link.reason or link.cipher)
        if line.leads and link.cipher and link.without_qkd != (link.id in agent.without_qkd):
            agent.without_qkd ^= {link.id}
            if link.without_qkd:
                self._events.publish("link.without_qkd", link.id, "keys come from TLS alone")
            else:
                self._events.publish("link.with_qkd", link.id, "keys come from QKD again")
        bad_tags = link.traffic.line.cells_dropped_bad_tag
        if old.HasField("traffic") and bad_tags > old.traffic.line.cells_dropped_bad_tag:
            self._report_bad_tags(agent, link.id, bad_tags)

    def _report_bad_tags(self, agent: Agent, link_id: str, count: int) -> None:
        now = time.monotonic()
        if now >= agent.quiet_on_tags_until.get(link_id, now):
            agent.quiet_on_tags_until[link_id] = now + BAD_TAG_PAUSE_S
            message = f"{count:,} cells have failed their tag at {agent.name}"
            self._events.publish("link.bad_tags", link_id, message)
