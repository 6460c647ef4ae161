"""Files and switches as people write them."""

import re
from pathlib import Path

import pytest

from qtrunk.errors import QtrunkError
from qtrunk_qkd import rates, topology
from qtrunk_qkd.fibre import Plant
from qtrunk_qkd.quirks import Quirks

RING = topology.RING.read_text()
HEADER = "time_s,span,key_rate_bps,qber_percent\n"
SEMICOLONS = HEADER.replace(",", ";")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + RING.replace("\n", "\r\n"),
        RING.replace("loss_db", "Loss_dB").replace("[[spans]]", "[[Spans]]"),
        RING.replace('["carol",', '["Carol",'),
    ],
    ids=["from Windows", "capitals in names", "capitals in ends"],
)
def test_a_topology_as_people_save_it(saved, content):
    assert topology.load(saved(content)) == topology.load(topology.RING)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RING.replace("format = 1", "format = 2\nnew = 1"), "format 2 is newer"),
        (RING.replace("format = 1", ""), "format: Field required"),
        (RING.replace("loss_db = 7", "los_db = 7"), r"spans\[2\].los_db: unknown name"),
        (RING.replace("loss_db = 7", "loss_db = 7\nLoss_dB = 8"), "Loss_dB appears twice"),
        (RING.replace("format = 1", 'format = "1"'), "without quotes"),
        (RING.replace("loss_db = 7", "loss_db = nan"), r"spans\[2\].loss_db"),
        (RING.replace("loss_db = 7", "loss_db = 7,5"), "line 33"),
        (RING.replace("loss_db = 7", "loss_db = 1"), "L3 has a loss_db below"),
        (RING.replace("loss_db = 7", "loss_db = 30\nkey_rate_bps = 9"), "needs a qber_percent"),
        (RING.replace('["carol",', '["karol",'), "karol, which is not one of alice, bob, carol"),
        (RING.replace('["carol",', '["bob",'), "both ends at bob"),
        (RING.replace('"L3"', '"l1"'), "span l1 appears twice"),
        (RING.replace('id = "bob"', 'id = "../bob"'), r"nodes\[1\].id: '../bob' is not 1 to 60"),
        (RING.replace('id = "bob"', r'id = "bob\n"'), r"'bob\\n' is not"),
        (RING.encode("utf-16"), "save it as UTF-8"),
        ("a = " + "[" * 100_000, "nested|line 1"),
        (" " * (5 << 20), "larger than 4 MiB"),
    ],
    ids=lambda value: value if len(value) < 50 else "",
)
def test_a_bad_topology_names_its_fault(saved, content, message):
    with pytest.raises(QtrunkError, match=message):
        topology.load(saved(content))


@pytest.mark.parametrize(
    "content",
    [
        HEADER + "0,L1,895.541,1.5\n10,L2,1762,\n",
        "\ufeff" + HEADER.upper().replace("\n", "\r\n") + "10, l2 ,1.762e3\r\n\r\n0,L1,895.541,1.5",
        "Run\n\nSpan,Note,Time (s),Key rate (bps),QBER (%)\nL1,x,0,895.541,1.5\n,,\nL2,,10,1762\n",
        SEMICOLONS + "0;L1;895,541;1,5\n10;L2;1762;\n",
        SEMICOLONS + "0;L1;895,541;1,5\n10;L2;1.762,00;\n",
        SEMICOLONS + "0;L1;895,541;1,5\n10;L2;1\xa0762;\n",
        HEADER + '0,L1,895.541,1.5\n10,L2,"1,762.00",\n',
        HEADER.replace(",", "\t") + "0\tL1\t895.541\t1.5\n10\tL2\t1762\t\n",
    ],
)
def test_key_rates_in_the_usual_dialects(saved, content):
    expected = [(0, "L1", 895.541, 1.5), (10, "L2", 1762, None)]
    assert rates.load(saved(content), ["L1", "L2"]) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        (HEADER, "no row"),
        (HEADER.replace("qber_percent", "Span"), "span appears twice"),
        (HEADER + "0,L1,1,762,1.5", "line 2 has more cells"),
        (HEADER + '0,L1,"1,762",', "line 2: key_rate_bps '1,762' may hold a thousands"),
        (SEMICOLONS + "0;L1;1.762;", "'1.762' may hold a thousands"),
        (SEMICOLONS + "0;L1;1.762;1,5", "'1.762' may hold a thousands"),
        (HEADER + "0,L1,5,\n1,L1,nan,", "line 3: key_rate_bps 'nan' is not"),
        (HEADER + "0,L1,5,51", "qber_percent '51' is not a plain number from 0 to 50"),
        (HEADER + "0,L7,5,", "span 'L7' is not one of L1, L2"),
    ],
)
def test_bad_key_rates_name_the_line_and_the_value(saved, content, message):
    with pytest.raises(QtrunkError, match=message):
        rates.load(saved(content), ["L1", "L2"])


@pytest.mark.parametrize(
    ("switch", "message"),
    [("slow", "not one of one-key-per-request,"), ("fixed-size", "fixed-size: .* integer")],
)
def test_a_bad_quirk_is_named(switch, message):
    with pytest.raises(QtrunkError, match=message):
        Quirks.parse([switch])


def test_the_manual_shows_valid_files_and_every_quirk(saved):
    manual = (Path(__file__).parents[3] / "docs" / "qkd.md").read_text()
    blocks = dict(re.findall(r"```(csv|toml)\n(.*?)```", manual, re.DOTALL))
    assert len(rates.load(saved(blocks["csv"]), ["L1", "L2"])) == 3
    assert Plant(topology.load(saved(blocks["toml"]))).path(["WE"]).key_rate_bps == 2400
    for field in Quirks.model_fields.values():
        assert f"`{field.alias}" in manual
