"""Writes qtrunk's three Grafana dashboards. Usage: dashboards.py FOLDER"""

import sys
from pathlib import Path
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as choices
from grafana_foundation_sdk.models import dashboard as models

SOURCE = models.DataSourceRef(type_val="prometheus", uid="qtrunk-prometheus")
TAG = "qtrunk"
KEY_BITS = 256
AGENT, CONTROLLER, EMULATOR = "qtrunk_agent_", "qtrunk_controller_", "qtrunk_emulator_"
LINK = 'link=~"$link"'

Queries = dict[str, str]  # each series' legend, and its PromQL
_Panel = TypeVar("_Panel", timeseries.Panel, stat.Panel, statetimeline.Panel)


def rate(counter: str, *matchers: str, window: str = "$__rate_interval") -> str:
    return f"rate({counter}{{{','.join(matchers)}}}[{window}])"


def _fill(panel: _Panel, title: str, queries: Queries, note: str, width: int) -> _Panel:
    for name, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        query = prometheus.Dataquery().ref_id(name).expr(expression).legend_format(legend)
        # A figure must not go on showing a series that has ended.
        panel.with_target(query.instant() if isinstance(panel, stat.Panel) else query.range())
    return panel.title(title).description(note).datasource(SOURCE).span(width)


def _colour(name: str) -> builders.FieldColor:
    return builders.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color(name)


def chart(title: str, unit: str, queries: Queries, note: str = "") -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(choices.LegendPlacement.BOTTOM)
    panel = timeseries.Panel().unit(unit).min(0).fill_opacity(10).height(8).legend(legend)
    return _fill(panel, title, queries, note, width=12)


def figure(title: str, unit: str, queries: Queries, note: str = "") -> stat.Panel:
    latest = common.ReduceDataOptions().calcs(["lastNotNull"])
    panel = stat.Panel().unit(unit).height(4).reduce_options(latest).color_scheme(_colour("text"))
    return _fill(panel.graph_mode(choices.BigValueGraphMode.NONE), title, queries, note, width=6)


def word(title: str, queries: Queries) -> stat.Panel:
    """Shows the legends of the series that exist."""
    return figure(title, "none", queries).text_mode(choices.BigValueTextMode.NAME)


def timeline(title: str, queries: Queries) -> statetimeline.Panel:
    """A bar for each series, where it exists."""
    panel = statetimeline.Panel().height(8).show_value(choices.VisibilityMode.NEVER)
    panel.color_scheme(_colour("blue")).legend(common.VizLegendOptions().show_legend(False))
    return _fill(panel, title, queries, "", width=12)


def dashboard(
    name: str, title: str, *panels: timeseries.Panel | stat.Panel | statetimeline.Panel
) -> builders.Dashboard:
    others = builders.DashboardLink("qtrunk").type(models.DashboardLinkType.DASHBOARDS).tags([TAG])
    board = builders.Dashboard(f"qtrunk: {title}").uid(f"qtrunk-{name}").tags([TAG])
    board.link(others.keep_time(True)).time("now-5m", "now").refresh("5s").timezone("browser")
    for number, panel in enumerate(panels, 1):
        board.with_panel(panel.id(number))
    return board.tooltip(models.DashboardCursorSync.CROSSHAIR)


def links() -> builders.Dashboard:
    ports = rate(f"{AGENT}port_bytes_total", LINK)
    carrying = f"{AGENT}port_bytes_total{{{LINK}}} > 0"
    sent = rate(f"{AGENT}line_sent_bytes_total", LINK)
    cipher = {"{{link}}: {{cipher}}": f"{CONTROLLER}link_cipher_info{{{LINK}}}"}
    state = {"{{link}}: {{state}}": f"{CONTROLLER}link_state{{{LINK}}} == 1"}
    goodput = f"8 * {CONTROLLER}link_goodput_bytes_per_second"

    def keys(what: str) -> str:
        """Both ends count the same keys. A window of several keys gives a steady line."""
        return f"max by (link) ({rate(f'{AGENT}qkd_keys_{what}_total', LINK, window='30s')})"

    def by_cause(counter: str) -> str:
        return f"sum by (link, cause) ({rate(AGENT + counter, LINK)})"

    faults = f'{CONTROLLER}link_test_frames_total{{{LINK},result!="good"}}'
    bytes_per_key = (
        f"sum by (link) ({rate(f'{AGENT}line_sent_bytes_total', LINK, window='30s')})"
        f" / ({keys('consumed')} > 0)"
    )
    board = dashboard(
        "links",
        "links",
        word("State", state),
        word("Cipher", cipher),
        figure(
            "QKD keys used", "none", {"{{link}}": f"{CONTROLLER}link_keys_consumed_total{{{LINK}}}"}
        ),
        figure(
            "Test frames lost, damaged or reordered",
            "none",
            {"{{link}}": f"sum by (link) ({faults})"},
        ),
        chart(
            "Goodput, wall time",
            "bps",
            {"{{link}}": f'{goodput}{{{LINK},clock="wall"}}'},
            "Client frames delivered in both directions, FCS included.",
        ),
        chart(
            "Key consumption, keys per second",
            "short",
            {
                "{{link}} used": keys("consumed"),
                "{{link}} discarded": keys("discarded"),
                "{{link}} made by its path": f"{CONTROLLER}link_path_keys_per_second{{{LINK}}}",
            },
        ),
        timeline("Cipher in use", cipher),
        timeline("State over time", state),
        chart(
            "Bytes per QKD key", "decbytes", {"{{link}}": bytes_per_key}, "Cells, both directions."
        ),
        chart("Key age", "s", {"{{link}}": f"max by (link) ({AGENT}key_age_seconds{{{LINK}}})"}),
        chart(
            "Client ports, wall time",
            "bps",
            {"{{link}} {{node}} port {{port}} {{direction}}": f"8 * {ports} and {carrying}"},
            "Without FCS. `in` is what a client offers, and `out` what it gets.",
        ),
        chart("Line throughput, wall time", "bps", {"{{link}} from {{node}}": f"8 * {sent}"}),
        chart(
            "Drops, per second",
            "short",
            {
                "{{link}} frames: {{cause}}": by_cause("port_dropped_frames_total"),
                "{{link}} cells: {{cause}}": by_cause("line_dropped_cells_total"),
            },
            "Failed tags are `bad_tag`.",
        ),
        chart(
            "Latest change of cipher",
            "s",
            {"{{link}} {{phase}}": f"{AGENT}last_cipher_change_seconds{{{LINK}}}"},
        ),
        chart(
            "Goodput, simulated time",
            "bps",
            {"{{link}}": f'{goodput}{{{LINK},clock="simulated"}}'},
            "Only for links between simulated boards.",
        ),
    )
    chosen = (
        builders.QueryVariable("link")
        .datasource(SOURCE)
        .query(f"label_values({CONTROLLER}link_info, link)")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .current(models.VariableOption(text="All", value="$__all"))
        .multi(True)
        .include_all(True)
        .all_value(".+")
    )
    changes = (
        builders.AnnotationQuery()
        .name("Changes of cipher")
        .datasource(SOURCE)
        .icon_color("orange")
        .expr(
            f"max by (link) (changes({AGENT}cipher_changes_total{{{LINK}}}[$__rate_interval])) > 0"
        )
    )
    return board.with_variable(chosen).annotation(changes)


def network() -> builders.Dashboard:
    pair = "{{first_node}}, {{second_node}}"
    requests = rate(f"{AGENT}kme_requests_total", window="1m")
    failures = rate(f"{AGENT}kme_failures_total", window="1m")
    latency = f"sum by (node) ({rate(f'{AGENT}kme_request_seconds_total', window='1m')})"
    latency += f" / (sum by (node) ({requests}) > 0)"
    emulated = "Only with the emulator."
    return dashboard(
        "qkd",
        "QKD network",
        figure("Spans that yield key", "none", {"spans": f"sum({CONTROLLER}span_up)"}),
        figure("Spans that do not", "none", {"spans": f"sum(1 - {CONTROLLER}span_up)"}),
        figure("Highest QBER", "percentunit", {"QBER": f"max({CONTROLLER}span_qber_ratio)"}),
        figure(
            "Fewest keys for a link", "none", {"keys": f"min({CONTROLLER}link_path_stored_keys)"}
        ),
        chart(
            "Secret key rate", "bps", {"{{span}}": f"{KEY_BITS} * {CONTROLLER}span_keys_per_second"}
        ),
        chart("QBER", "percentunit", {"{{span}}": f"{CONTROLLER}span_qber_ratio"}),
        timeline("Spans in use", {"{{link}}: {{span}}": f"{CONTROLLER}link_path_span"}),
        chart(
            "Keys stored for each link", "short", {"{{link}}": f"{CONTROLLER}link_path_stored_keys"}
        ),
        chart("KME latency, mean", "s", {"{{node}}": latency}),
        chart(
            "KME requests, per second",
            "short",
            {
                "{{node}}": f"sum by (node) ({requests})",
                "{{node}} failed": f"sum by (node) ({failures})",
            },
        ),
        chart("Pool level, keys", "short", {pair: f"{EMULATOR}pool_stored_keys"}, emulated),
        chart(
            "Pools, keys per second",
            "short",
            {
                f"{pair} made": f"{EMULATOR}pool_keys_per_second",
                f"{pair} drawn": rate(f"{EMULATOR}pool_drawn_keys_total", window="1m"),
            },
            emulated,
        ),
    )


def fleet() -> builders.Dashboard:
    expiry = f'{{__name__=~"({AGENT}|{CONTROLLER})certificate_expiry_timestamp_seconds"}}'
    times = rate(f"{CONTROLLER}request_duration_seconds_bucket", window="1m")
    slowest = f"histogram_quantile(0.95, sum by (operation, le) ({times})) >= 0"
    requests = f"sum by (face, outcome) ({rate(f'{CONTROLLER}requests_total')})"
    ours = 'job=~"qtrunk-.+"'
    firing = 'count(ALERTS{alertstate="firing",alertname=~"Qtrunk.+"}) or vector(0)'
    unsecured = f'sum(1 - {CONTROLLER}link_state{{state="secured"}})'
    return dashboard(
        "fleet",
        "fleet",
        figure("Nodes down", "none", {"nodes": f"sum(1 - {CONTROLLER}node_up)"}),
        figure("Links not secured", "none", {"links": unsecured}),
        figure("Alerts firing", "none", {"alerts": firing}),
        figure("First certificate ends in", "dtdurations", {"time": f"min({expiry}) - time()"}),
        chart("Links by state", "none", {"{{state}}": f"sum by (state) ({CONTROLLER}link_state)"}),
        chart(
            "Links by cipher",
            "none",
            {"{{cipher}}": f"sum by (cipher) ({CONTROLLER}link_cipher_info)"},
        ),
        chart(
            "Goodput of all links, wall time",
            "bps",
            {"all": f'8 * sum({CONTROLLER}link_goodput_bytes_per_second{{clock="wall"}})'},
        ),
        chart("Peers away", "none", {"{{node}}": f"sum by (node) (1 - {AGENT}peer_connected)"}),
        chart("Controller: requests", "reqps", {"{{face}} {{outcome}}": requests}),
        chart("Controller: time to answer, 95th percentile", "s", {"{{operation}}": slowest}),
        chart("Scrapes that fail", "none", {"{{job}}": f"sum by (job) (1 - up{{{ours}}})"}),
        chart("Memory", "bytes", {"{{job}}": f"process_resident_memory_bytes{{{ours}}}"}),
    )


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    encoder = JSONEncoder(indent=2, sort_keys=True)
    for name, board in {"links": links(), "qkd": network(), "fleet": fleet()}.items():
        (folder / f"{name}.json").write_text(encoder.encode(board.build()) + "\n")


if __name__ == "__main__":
    main()
