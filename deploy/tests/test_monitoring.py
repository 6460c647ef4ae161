"""The metrics, rules and dashboards, against the lab's real Prometheus."""

import json
import re
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import grpc
import httpx
import pytest
import tomli_w
import yaml
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from prometheus_client.parser import text_string_to_metric_families

from qtrunk.pki import Credentials
from qtrunk_lab import status
from qtrunk_lab.prometheus import FILES
from qtrunk_lab.testing import LINK, PATIENCE_S, lab_fixture, wait_for

ROOT = Path(__file__).parents[2]
MANUAL = ROOT / "docs/monitoring.md"
GRAFANA = ROOT / "deploy/grafana"
NO_PROXY = [("grpc.enable_http_proxy", 0)]
AWKWARD = '<b>"a\\n"</b>,x="é"}'

# Boards, since only they have rates in simulated time.
lab = lab_fixture(prometheus=True, pairs=(("alice", "bob"),))


@pytest.fixture(scope="module")
def prometheus(lab):
    """Calls its API, once all targets are up and a change of cipher lies between two scrapes."""
    url = f"{lab.description['prometheus']}/api/v1"
    with httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE_S) as http:

        def call(path, **parameters):
            reply = http.get(path, params=parameters).json()
            assert reply["status"] == "success", (parameters, reply)
            return reply["data"]

        wait_for(
            lambda: [(t["health"], t["lastError"]) for t in call("targets")["activeTargets"]],
            lambda targets: targets == 4 * [("up", "")],
        )
        wait_for(lambda: series(call, "qtrunk_agent_cipher_changes_total"))
        lab.api.patch(LINK, {"cipher": "aes-128-gcm"})
        lab.await_traffic()
        yield call


def series(prometheus, query):
    return prometheus("query", query=query)["result"]


@pytest.fixture(scope="module")
def pages(lab, prometheus):
    """What an agent, the controller and the emulator serve, asked for as Prometheus does."""
    folder = lab.plan.prometheus_folder
    token = {"Authorization": f"Bearer {(folder / 'controller/token').read_text()}"}

    def scrape(url, job):
        tls = Credentials.in_folder(folder / job).client_context()
        return httpx.get(f"{url}/metrics", verify=tls, trust_env=False, timeout=PATIENCE_S).text

    return {
        "agent": scrape(f"https://{lab.plan.metrics['alice']}", "agents"),
        "controller": lab.api.http.get("/metrics", headers=token).text,
        "emulator": scrape(lab.network.monitor.url, "emulator"),
    }


def served(page):
    """Each metric's name, and the names of its labels."""
    return {
        family.name + "_total" * (family.type == "counter"): {
            label for sample in family.samples for label in sample.labels if label != "le"
        }
        for family in text_string_to_metric_families(page)
        if not family.name.startswith("process_")
    }


@pytest.mark.parametrize("part", ["agent", "controller", "emulator"])
def test_the_manual_lists_each_metric_once_and_promtool_finds_no_fault(pages, part):
    subprocess.run(["promtool", "check", "metrics"], input=pages[part], text=True, check=True)
    table = MANUAL.read_text().split(f"### `qtrunk_{part}_`")[1].split("\n#")[0]
    listed = [
        (f"qtrunk_{part}_{name}", set(re.findall(r"`(\w+)`", labels)))
        for names, labels in re.findall(r"^\| (`.*?`) \|(.*?)\|", table, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
    ]
    assert dict(listed) == served(pages[part])
    assert len(listed) == len(dict(listed))


def test_prometheus_holds_nothing_that_can_change_a_link(lab):
    folder = lab.plan.prometheus_folder
    token = {"Authorization": f"Bearer {(folder / 'controller/token').read_text()}"}
    assert lab.api.http.post(f"{LINK}/rotate", headers=token).status_code == 403

    def ask_agent(files):
        pems = (path.read_bytes() for path in (files.ca, files.key, files.certificate))
        trust = grpc.ssl_channel_credentials(*pems)
        with grpc.secure_channel(lab.plan.apis["alice"], trust, NO_PROXY) as channel:
            HealthStub(channel).Check(HealthCheckRequest(), timeout=PATIENCE_S)

    ask_agent(Credentials.in_folder(lab.plan.controller_file.parent / "agents-tls"))
    with pytest.raises(grpc.RpcError):
        ask_agent(Credentials.in_folder(folder / "agents"))


@pytest.fixture(scope="module")
def dashboards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboards")
    subprocess.run([sys.executable, GRAFANA / "dashboards.py", folder], check=True)
    return {path.stem: json.loads(path.read_text()) for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["links", "qkd", "fleet"])
def test_every_query_of_a_dashboard_finds_data(lab, prometheus, dashboards, name):
    board = dashboards[name]
    [source] = yaml.safe_load((GRAFANA / "provisioning/datasources/qtrunk.yml").read_text())[
        "datasources"
    ]
    assert {panel["datasource"]["uid"] for panel in board["panels"]} == {source["uid"]}
    for variable in board["templating"].get("list", []):
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert prometheus(f"label/{label}/values", **{"match[]": metric}) == ["alice-bob"]

    targets = [target for panel in board["panels"] for target in panel["targets"]]
    assert len(targets) >= len(board["panels"]) >= 10
    for target in targets + board["annotations"].get("list", []):
        query = target["expr"].replace("$link", ".+").replace("$__rate_interval", "10m")

        def found(query=query):
            lab.link()  # so that the controller's requests go on
            return query, series(prometheus, query)

        _, results = wait_for(found, lambda pair: pair[1])
        named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        for result in results:
            assert named <= result["metric"].keys(), query
            assert result["value"][1] not in ("NaN", "+Inf"), query


def test_the_manuals_queries_find_data(prometheus):
    queries = re.findall(r"\| `(.*rate\(.*)` \|", MANUAL.read_text())
    assert queries
    for query in queries:
        wait_for(partial(series, prometheus, query))


def test_the_rules_read_served_metrics_and_one_fires_for_real(lab, prometheus, pages):
    read = set(re.findall(r"qtrunk_\w+", (FILES / "alerts.yml").read_text()))
    assert read <= {name for page in pages.values() for name in served(page)}
    rules = [rule for group in prometheus("rules")["groups"] for rule in group["rules"]]
    assert rules and not [rule for rule in rules if rule["health"] == "err"]
    # On a busy machine, a simulated line may rightly be reported as silent.
    assert not series(prometheus, 'ALERTS{alertstate="firing",alertname!="QtrunkAgentAlarm"}')

    lab.api.post(f"{LINK}/zeroize")
    wait_for(
        lambda: series(prometheus, 'ALERTS{alertname="QtrunkLinkBlocked",alertstate="firing"}')
    )
    summaries = [alert["annotations"]["summary"] for alert in prometheus("alerts")["alerts"]]
    assert "Link alice-bob sends nothing" in summaries


def test_an_awkward_name_stays_text_in_prometheus_and_the_logs(lab, prometheus, capsys):
    """Only an agent's own file may hold such a name. A line break is refused there too."""
    lab.api.delete(LINK)
    lab.parts["controller"].stop()
    file = lab.plan.agent_file("alice")
    tables = tomllib.loads(file.read_text())
    tables["line"][0]["link"] = {"id": AWKWARD}
    file.write_text(tomli_w.dumps(tables))
    lab.parts["agent-alice"].start()
    wait_for(
        lambda: series(prometheus, 'qtrunk_agent_link_state{state="secured"} == 1'),
        lambda found: [result["metric"]["link"] for result in found] == [AWKWARD, AWKWARD],
    )
    with status.display() as display:
        display.tell(f"{AWKWARD}\n\x1b[2J")
    [line] = capsys.readouterr().out.splitlines()
    assert AWKWARD in line and "\x1b" not in line
