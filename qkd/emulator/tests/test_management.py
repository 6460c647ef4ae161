"""The controller's adapter and the `qtrunk emulator` commands, against a running emulator."""

import asyncio
import shutil
import subprocess
import sys
from contextlib import ExitStack, aclosing

import httpx
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from qtrunk.qkd import KeyDeliveryOnly, ManagedNetwork, NotSupported, Unavailable, UnknownSpan
from qtrunk_lab.ports import reserve_address
from qtrunk_qkd import etsi015
from qtrunk_qkd.cli import command


def call(ready, method, *arguments):
    async def run():
        management = ready.management
        async with aclosing(ManagedNetwork(management.url, management.credentials)) as network:
            return await getattr(network, method)(*arguments)

    return asyncio.run(run())


def route(ready, source="alice", target="bob"):
    (found,) = call(ready, "route", [(source, target)])
    return found.spans, round(found.key_rate_bps)


def cli(folder, name, *arguments):
    words = [name, "--dir", str(folder), *map(str, arguments)]
    return CliRunner().invoke(command, words, catch_exceptions=False).output


def test_a_pair_follows_the_best_path(emulator, tmp_path):
    direct, around = (["L1"], 1762), (["L2", "L3"], 431)
    with emulator(tmp_path) as ready:
        assert route(ready) == direct
        assert call(ready, "stop", "L1").status == "off"
        assert route(ready) == around
        assert route(ready, "bob", "alice") == (["L3", "L2"], 431)

        assert cli(tmp_path, "span", "L3", "--cut").startswith("L3 cut: 0 b/s")
        assert route(ready) == ([], 0)
        cli(tmp_path, "span", "L3", "--mend")
        assert call(ready, "start", "L1").status == "active"
        assert route(ready) == direct

        for qber, status, path in (
            (5, "active", ["L1"]),
            (9, "active", ["L2", "L3"]),
            (12, "no_key", ["L2", "L3"]),
        ):
            assert cli(tmp_path, "span", "L1", "--qber", qber).startswith(f"L1 {status}")
            assert route(ready)[0] == path
        cli(tmp_path, "span", "L1", "--usual-qber")
        assert route(ready) == direct

        routes = call(ready, "route", [("carol", "bob"), ("alice", "nobody")] * 300)
        assert [found.spans for found in routes] == [["L3"], []] * 300
        for span_id in ("L9", "..", "", "L1/../L2", "L1?x"):
            with pytest.raises(UnknownSpan, match="only L1, L2, L3"):
                call(ready, "stop", span_id)

        tls = ready.management.credentials.client_context()
        with httpx.Client(base_url=ready.management.url, verify=tls, trust_env=False) as client:
            pair = {"server_app_id": "alice", "client_app_id": "bob"}
            moves = [pair | {"backing_qkdl_id": spans} for spans in (["L2", "L3"], ["L2"])]
            assert client.post(etsi015.PATHS, json={"qkd_applications": moves}).status_code == 400
            reply = client.post(etsi015.PATHS, json={"qkd_applications": [pair]}).json()
            assert reply["qkd_applications"][0]["qtrunk_path"]["backing_qkdl_id"] == ["L1"]
    with pytest.raises(Unavailable, match="cannot be reached"):
        route(ready)


def test_a_replay_drives_another_topology(emulator, tmp_path):
    (tmp_path / "line.toml").write_text("""
        format = 1
        nodes = [{ id = "west", saes = ["w1", "w2"] }, { id = "hub" }, { id = "east" }]
        spans = [
            { id = "W", ends = ["west", "hub"], loss_db = 3 },
            { id = "E", ends = ["hub", "east"], loss_db = 4 },
        ]
    """)
    (tmp_path / "rates.csv").write_text(
        "time_s,span,key_rate_bps,qber_percent\n60,W,0,\n180,W,250,4\n120,E,900,\n"
    )
    with emulator(tmp_path, "--topology", tmp_path / "line.toml") as ready:
        assert ready.saes["w1"].kme == ready.saes["w2"].kme != ready.saes["east"].kme
        assert route(ready, "w2", "east") == (["W", "E"], 896)
        lines = cli(tmp_path, "replay", tmp_path / "rates.csv", "--speed", 1000).splitlines()
        assert [line.split()[:5:2] for line in lines] == [
            ["0.000", "W", "0"],
            ["60.000", "E", "900"],
            ["120.000", "W", "250"],
        ]
        west = call(ready, "spans")[0]
        assert (west.key_rate_bps, west.qber_percent) == (250, 4)


def test_a_network_without_management_says_so():
    network = KeyDeliveryOnly()
    for request in (network.spans(), network.start("L1"), network.stop("L1"), network.route([])):
        with pytest.raises(NotSupported, match="not supported"):
            asyncio.run(request)


def test_the_monitor_reads_the_metrics_and_can_change_nothing(emulator, tmp_path):
    with emulator(tmp_path) as ready:
        how = {"verify": ready.monitor.credentials.client_context(), "trust_env": False}
        with httpx.Client(base_url=ready.monitor.url, timeout=60, **how) as monitor:
            stop = monitor.patch(f"{etsi015.LINKS}/L1", json={"qkdl_enable": False})
            assert stop.status_code == 403
            cli(tmp_path, "span", "L2", "--cut")
            how["verify"] = ready.saes["carol"].credentials.client_context()
            url = f"{ready.saes['carol'].kme}/api/v1/keys/alice/enc_keys?number=3&size=512"
            httpx.get(url, timeout=60, **how).raise_for_status()
            page = monitor.get("/metrics").text
    values = {
        (sample.name.removeprefix("qtrunk_emulator_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
    }
    assert values["span_keys_per_second", "L1"] == pytest.approx(1762.06 / 256)
    assert values["span_qber_ratio", "L1"] == pytest.approx(0.0130564)
    assert (values["span_cut", "L2"], values["pool_keys_per_second", "alice", "carol"]) == (1, 0)
    assert values["pool_drawn_keys_total", "alice", "carol"] == 6
    assert 94 <= values["pool_stored_keys", "alice", "carol"] < 10_000


def test_once_issued_it_serves_with_its_listeners_certificates_alone(emulator, tmp_path):
    with ExitStack() as stack:
        # No other test listens on this address, so the ports that follow are free too.
        options = ["--bind", "127.0.14.1", "--port", reserve_address(stack).partition(":")[2]]
        with emulator(tmp_path / "all", *options) as ready:
            for name in ("management", "kme-alice", "kme-bob", "kme-carol"):
                shutil.copytree(tmp_path / "all" / name, tmp_path / "own" / name)
        files = sorted((tmp_path / "own").rglob("*"))
        command = [sys.executable, "-m", "qtrunk_qkd", "--dir", tmp_path / "own", "--issued"]
        served = stack.enter_context(subprocess.Popen([*command, *options], stdout=subprocess.PIPE))
        stack.callback(served.terminate)
        assert served.stdout.readline() == b"ready\n"
        assert route(ready) == (["L1"], 1762)
    assert sorted((tmp_path / "own").rglob("*")) == files
