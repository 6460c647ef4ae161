"""The metrics, as Prometheus's own parser reads them."""

import subprocess
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from qtrunk.pki import read_certificates
from qtrunk_lab.ports import reserve_address
from qtrunk_lab.testing import wait_for

HELP = Path(__file__).parents[1] / "daemon/src/api/metrics.txt"
AWKWARD_ID = '<b>"a\\n"</b>,x="é"}'


def test_the_metrics_are_all_described_and_names_stay_text(pair):
    address = reserve_address(pair)
    pair.alice.tables["metrics"] = {"listen": address, "clients": ["prometheus"]}
    pair.start()
    wait_for(pair.alice.line, lambda line: line.peer_connected)
    for cipher in ("aes-256-gcm", "aes-128-gcm"):
        pair.alice.call("ApplyLink", id=AWKWARD_ID, line="to-bob", settings={"cipher": cipher})

    with pytest.raises(httpx.TransportError):
        pair.alice.scrape(pair.controller)
    text = pair.alice.scrape(pair.authority.issue("prometheus", pair.folder / "prometheus"))
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def value(name, **labels):
        named = (sample for sample in samples if sample.name == f"qtrunk_agent_{name}")
        [found] = [sample for sample in named if labels.items() <= sample.labels.items()]
        return found.value

    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    listed = {f"qtrunk_agent_{row.split()[0]}" for row in HELP.read_text().splitlines()}
    assert {sample.name for sample in samples} == listed
    assert value("link_state", link=AWKWARD_ID, state="secured") == 1
    assert value("link_cipher_info", cipher="aes-128-gcm") == value("cipher_changes_total") == 1
    [certificate] = read_certificates(Path(pair.alice.tables["tls"]["certificate"]))
    expiry = value("certificate_expiry_timestamp_seconds", purpose="line to-bob")
    assert expiry == certificate.not_valid_after_utc.timestamp()
