"""The alert rules, run by promtool on made-up series."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from qtrunk_lab.prometheus import FILES

RULES = FILES / "alerts.yml"
MANUAL = Path(__file__).parents[2] / "docs/monitoring.md"
DAY_S = 86400
# A sample every 10 s. The fault comes at 100 s, and lasts for 300 s.
RISE, FALL, STEP = "0x9 1x29 0x60", "1x9 0x29 1x60", "7x9 8x90"
ONSET_S, LATER_S = 100, 1000
LINK, NODE, SPAN, TARGET = {"link": "ab"}, {"node": "a"}, {"span": "L1"}, {"instance": "a:1"}
EXPIRY = f"{31 * DAY_S}x9 {29 * DAY_S}x29 {400 * DAY_S}x60"


def state(name):
    return {
        f'qtrunk_agent_link_state{{link="ab",node="a",state="{name}"}}': RISE,
        f'qtrunk_agent_link_state{{link="ab",node="b",state="{name}"}}': RISE,
        'qtrunk_agent_link_state{link="other",node="a",state="secured"}': RISE,
    }


# The alert, the seconds that it waits, its labels, and the series.
CASES = [
    ("LinkStarved", 60, LINK, state("starved")),
    ("LinkBlocked", 10, LINK, state("blocked")),
    ("LinkDown", 30, LINK, state("down")),
    ("LinkWithoutQkd", 0, LINK, {'qtrunk_agent_link_without_qkd{link="ab"}': RISE}),
    (
        "LinkUnprotected",
        0,
        LINK | {"cipher": "xor"},
        {
            'qtrunk_agent_link_cipher_info{link="ab",cipher="xor"}': "_x10 1x29 stale",
            'qtrunk_agent_link_cipher_info{link="other",cipher="aes-256-gcm"}': "1x100",
        },
    ),
    (
        "FailedTags",
        0,
        LINK | NODE,
        {
            'qtrunk_agent_line_dropped_cells_total{link="ab",node="a",cause="bad_tag"}': STEP,
            'qtrunk_agent_line_dropped_cells_total{link="ab",node="b",cause="no_key"}': "0+1x100",
        },
    ),
    ("HighQber", 60, SPAN, {'qtrunk_controller_span_qber_ratio{span="L1"}': "0.05x9 0.07x29 0x60"}),
    (
        "SpanDown",
        60,
        SPAN,
        {
            'qtrunk_controller_span_enabled{span="L1"}': "1x100",
            'qtrunk_controller_span_up{span="L1"}': FALL,
            'qtrunk_controller_span_enabled{span="stopped"}': FALL,
            'qtrunk_controller_span_up{span="stopped"}': FALL,
        },
    ),
    (
        "PeerDown",
        30,
        NODE | {"peer": "b"},
        {'qtrunk_agent_peer_connected{node="a",peer="b"}': FALL},
    ),
    *(
        (
            "CertificateExpiring",
            0,
            TARGET,
            {f'qtrunk_{part}_certificate_expiry_timestamp_seconds{{instance="a:1"}}': EXPIRY},
        )
        for part in ("agent", "controller")
    ),
    ("AgentAlarm", 0, NODE | {"alarm": "x"}, {'qtrunk_agent_alarm{node="a",alarm="x"}': RISE}),
    ("AuditLogFailing", 30, TARGET, {'qtrunk_agent_audit_failing{instance="a:1"}': RISE}),
    (
        "AuditLogFailing",
        30,
        TARGET,
        {'qtrunk_agent_audit_lost_entries_total{instance="a:1"}': STEP},
    ),
    ("AuditLogFailing", 30, TARGET, {'qtrunk_controller_audit_log_writable{instance="a:1"}': FALL}),
    (
        "ScrapeFailing",
        60,
        {"job": "qtrunk-agent"},
        {'up{job="qtrunk-agent"}': FALL, 'up{job="another"}': FALL},
    ),
]


def firing_at(seconds, *alerts):
    labels = (",".join(f'{name}="{value}"' for name, value in alert.items()) for alert in alerts)
    return {
        "expr": 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})',
        "eval_time": f"{seconds}s",
        "exp_samples": [{"labels": f"{{{text}}}", "value": 1} for text in labels],
    }


@pytest.mark.parametrize(("name", "wait_s", "labels", "series"), CASES, ids=[c[0] for c in CASES])
def test_an_alert_fires_alone_on_time_and_ends(tmp_path, name, wait_s, labels, series):
    test = {
        "interval": "10s",
        "input_series": [{"series": key, "values": values} for key, values in series.items()],
        "promql_expr_test": [
            firing_at(ONSET_S + wait_s - 10),
            firing_at(ONSET_S + wait_s, {"alertname": f"Qtrunk{name}", **labels}),
            firing_at(LATER_S),
        ],
    }
    document = {"rule_files": [str(RULES)], "evaluation_interval": "10s", "tests": [test]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(document))
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.yml"], check=True)


def test_every_alert_has_a_case_and_an_entry_in_the_manual():
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == {f"Qtrunk{case[0]}" for case in CASES}
    assert alerts == set(re.findall(r"^\| `(Qtrunk\w+)` \|", MANUAL.read_text(), re.MULTILINE))
