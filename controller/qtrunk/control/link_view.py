"""Joins what is desired of a link with what its agents and the QKD network report."""

from typing import Any

from qtrunk.control import traffic
from qtrunk.control.model import Link
from qtrunk.control.nodes import Nodes, state_name
from qtrunk.control.paths import Paths
from qtrunk.control.problems import Problem
from qtrunk.control.reconciler import Reconciler
from qtrunk.control.store import DesiredLink
from qtrunk.generated import agent_pb2 as pb


class LinkView:
    def __init__(self, nodes: Nodes, paths: Paths, reconciler: Reconciler) -> None:
        self._nodes = nodes
        self._paths = paths
        self._reconciler = reconciler

    async def fetch(self, link: DesiredLink) -> Link:
        """Asks the leading agent. Traffic comes from the latest samples, to spare the engine."""
        try:
            leader, _ = self._nodes.ends(link.nodes)
            return self.describe(link, await leader.agent.get_link(link.id))
        except Problem as problem:
            return self._down(link, str(problem))

    def recall(self, link: DesiredLink) -> Link:
        """As the leading agent last reported it by itself."""
        try:
            leader, _ = self._nodes.ends(link.nodes)
        except Problem as problem:
            return self._down(link, str(problem))
        if leader.line.link.id != link.id:
            return self._down(link, f"{leader.agent.name} does not hold the link")
        return self.describe(link, leader.line.link)

    def _down(self, link: DesiredLink, reason: str) -> Link:
        return self._assemble(link, {"state": "down", "reason": reason})

    def describe(self, link: DesiredLink, reported: pb.Link) -> Link:
        settings = reported.settings
        interval_s = settings.rekey_interval_s
        state: dict[str, Any] = {
            "state": state_name(reported),
            "reason": reported.reason,
            "cipher": reported.cipher or settings.cipher,
            "changing_to": reported.changing_to or None,
            "key_id": reported.key_id or None,
            "key_age_s": reported.key_age_s if reported.key_id else None,
            "keys_consumed": reported.keys.consumed,
            "without_qkd": reported.without_qkd,
            "zeroized": link.zeroized or reported.zeroized or reported.peer_zeroized,
            "effective_rekey_interval_s": interval_s
            and max(interval_s, settings.min_rekey_interval_s),
        }
        if reported.HasField("last_change"):
            state["last_change"] = _change(reported.last_change)
        return self._assemble(link, state)

    def _assemble(self, link: DesiredLink, state: dict[str, Any]) -> Link:
        if setback := self._reconciler.setbacks.get(link.id):
            state["reason"] = setback.reason
        route = self._paths.routes.get(link.id)
        meters = self._meters(link)
        return Link.model_validate(
            link.settings.model_dump()
            | {
                "id": link.id,
                "nodes": link.nodes,
                "zeroized": link.zeroized,
                "qkd_path": route.spans if route else [],
                "key_rate_bps": route.key_rate_bps if route else None,
                "goodput_bps": sum(meter.goodput_bps() for meter in meters.values()),
                "simulated_goodput_bps": traffic.simulated_goodput_bps(meters),
                "traffic": traffic.total(meters) if len(meters) == 2 else None,
            }
            | state
        )

    def _meters(self, link: DesiredLink) -> dict[str, traffic.Meter]:
        agents = [self._nodes.agents[name] for name in link.nodes if name in self._nodes.agents]
        return {
            agent.name: agent.meters[line.name]
            for agent in agents
            for line in agent.lines.values()
            if agent.connected and line.link.id == link.id and line.name in agent.meters
        }


def _change(change: pb.CipherChange) -> dict[str, Any]:
    def members(message: pb.CipherChange | pb.Preparation) -> dict[str, Any]:
        return {field.name: getattr(message, field.name) for field in message.DESCRIPTOR.fields}

    return members(change) | {
        "leader": members(change.leader),
        "follower": members(change.follower),
    }
