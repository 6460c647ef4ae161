"""The controller's Prometheus metrics. A scrape reads what is known, and asks nobody."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import TYPE_CHECKING, get_args

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from qtrunk.control.model import Link, State
from qtrunk.control.paths import KEY_BITS
from qtrunk.listening import Listener

if TYPE_CHECKING:
    from qtrunk.control.service import Controller

PREFIX = "qtrunk_controller"
CONTENT_TYPE = prometheus.CONTENT_TYPE_PLAIN_0_0_4

_DURATIONS_S = (0.001, 0.002, 0.003, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_HELP = {
    "build_info": "The controller's version.",
    "node_up": "Whether the node's agent answers.",
    "link_info": "The two ends of a link.",
    "link_state": "1 for the link's present state.",
    "link_cipher_info": "The cipher in use, or the one that is set while none is.",
    "link_zeroized": "Whether the link is held blocked until it is resumed.",
    "link_without_qkd": "Whether the keys in use come from the peer channel alone.",
    "link_astray": "Whether the controller has failed to bring the link to its settings.",
    "link_goodput_bytes_per_second": "Client frames delivered, FCS included, both directions.",
    "link_keys_consumed_total": "QKD keys that protected traffic.",
    "link_rekey_interval_seconds": "The interval in force, after auto and the cap. 0 is off.",
    "link_path_span": "1 for each span that makes the link's keys.",
    "link_path_keys_per_second": "The key rate of the link's path, in 256-bit keys.",
    "link_path_stored_keys": "Keys that the QKD network holds for the link.",
    "link_test_frames_total": "Numbered test frames, by what the checkers found.",
    "qkd_network_up": "Whether the QKD network's management answers.",
    "span_up": "Whether the span yields key.",
    "span_enabled": "Whether key generation is started on the span.",
    "span_keys_per_second": "The span's secret key rate, in 256-bit keys.",
    "span_qber_ratio": "The span's quantum bit error rate.",
    "certificate_expiry_timestamp_seconds": "When a certificate in use, or its CA, runs out.",
    "events_total": "Events, by kind.",
    "connections": "Open connections.",
    "connections_evicted_total": "Connections that were closed to make room for newer ones.",
    "audit_log_writable": "Whether changes can be stored and recorded. At 0 they are refused.",
}


class _Page:
    def __init__(self) -> None:
        self.families: dict[str, Metric] = {}

    def add(self, name: str, value: float | None, **labels: str) -> None:
        if value is None:
            return
        if name not in self.families:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            self.families[name] = kind(f"{PREFIX}_{name}", _HELP[name])
        self.families[name].add_sample(f"{PREFIX}_{name}", labels, value)


class Metrics(Collector):
    def __init__(self, controller: "Controller") -> None:
        self._controller = controller
        self._version = version("qtrunk")
        self.listeners: dict[str, Listener] = {}
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = prometheus.CollectorRegistry()
        self._registry.register(self)
        prometheus.ProcessCollector(registry=self._registry)
        self._requests = prometheus.Counter(
            f"{PREFIX}_requests_total",
            "Requests, by their outcome: ok, or the kind of problem.",
            ("face", "operation", "outcome"),
            registry=self._registry,
        )
        self._durations = prometheus.Histogram(
            f"{PREFIX}_request_duration_seconds",
            "The time to answer a request that succeeded. A change lasts until both ends send.",
            ("face", "operation"),
            registry=self._registry,
            buckets=_DURATIONS_S,
        )

    def count(self, face: str, operation: str, outcome: str, seconds: float) -> None:
        self._requests.labels(face, operation, outcome).inc()
        if outcome == "ok" and operation != "watch_events":
            self._durations.labels(face, operation).observe(seconds)

    def render(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        controller, page = self._controller, _Page()
        page.add("build_info", 1, version=self._version)
        for name, agent in controller.nodes.agents.items():
            page.add("node_up", agent.connected, node=name)
        for link in controller.links.as_last_reported():
            self._add_link(page, link)
        if controller.paths.managed:
            page.add("qkd_network_up", not controller.paths.fault)
        for span in controller.paths.surveyed.values():
            page.add("span_up", span.status == "active", span=span.id)
            page.add("span_enabled", span.enabled, span=span.id)
            page.add("span_keys_per_second", span.key_rate_bps / KEY_BITS, span=span.id)
            page.add("span_qber_ratio", span.qber_percent / 100, span=span.id)
        for identity in controller.identities:
            expires = identity.loaded.expires
            page.add("certificate_expiry_timestamp_seconds", expires, purpose=identity.purpose)
        for kind, count in controller.events.counts.items():
            page.add("events_total", count, kind=kind)
        for face, listener in self.listeners.items():
            strangers, members = listener.strangers, listener.members
            page.add("connections", strangers.taken, face=face, authenticated="false")
            page.add("connections", members.taken, face=face, authenticated="true")
            page.add("connections_evicted_total", strangers.evicted + members.evicted, face=face)
        page.add("audit_log_writable", not controller.audit.fault())
        return iter(page.families.values())

    def _add_link(self, page: _Page, link: Link) -> None:
        def add(name: str, value: float | None, **labels: str) -> None:
            page.add(f"link_{name}", value, link=link.id, **labels)

        add("info", 1, first_node=link.nodes[0], second_node=link.nodes[1])
        for state in get_args(State):
            add("state", link.state == state, state=state)
        add("cipher_info", 1, cipher=link.cipher)
        add("zeroized", link.zeroized)
        add("without_qkd", link.without_qkd)
        add("astray", link.id in self._controller.reconciler.setbacks)
        add("goodput_bytes_per_second", link.goodput_bps / 8, clock="wall")
        if link.simulated_goodput_bps is not None:
            add("goodput_bytes_per_second", link.simulated_goodput_bps / 8, clock="simulated")
        if link.effective_rekey_interval_s is not None:  # or the leading agent is away
            add("keys_consumed_total", link.keys_consumed)
            add("rekey_interval_seconds", link.effective_rekey_interval_s)
        if route := self._controller.paths.routes.get(link.id):
            for span in route.spans:
                add("path_span", 1, span=span)
            add("path_keys_per_second", route.key_rate_bps / KEY_BITS)
            add("path_stored_keys", route.stored_keys)
        if link.traffic is not None:
            add("test_frames_total", link.traffic.checked_frames, result="good")
            add("test_frames_total", link.traffic.lost_frames, result="lost")
            add("test_frames_total", link.traffic.corrupt_frames, result="corrupt")
            add("test_frames_total", link.traffic.reordered_frames, result="reordered")
