import csv
import re
import subprocess
import sys
from collections import Counter
from itertools import permutations

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.image import imread

from qtrunk_experiment import cli, run
from qtrunk_experiment.changes import LOADED, walk
from qtrunk_experiment.results import Kind, Result, write_csv
from qtrunk_experiment.settings import Settings
from qtrunk_lab.testing import qtrunk

LABEL = '=HYPERLINK("x"),\r\n<b>$\\nocommand$ é'
MODULES = {"a1": "a", "a2": "a", "a3": "a", "b": "b", "c": "c", "d": "d"}


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    arguments = ["--short", "--seed", "7", "--label", LABEL, "--out", str(folder)]
    done = subprocess.run(
        [sys.executable, "-m", "qtrunk", "experiment", *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder


def rows(folder, quantity, **where):
    found = [
        row
        for row in read(folder / "results.csv")
        if row["quantity"] == quantity and where.items() <= row.items()
    ]
    assert found
    return found


def value(folder, quantity, **where):
    [row] = rows(folder, quantity, **where)
    return float(row["value"])


def test_each_row_says_how_it_was_made(folder):
    for row in read(folder / "results.csv"):
        assert (row["seed"], row["repeats"], row["label"]) == ("7", "1", "'" + LABEL)
        assert re.fullmatch("[0-9a-f]{40}(-dirty)?|unknown", row["commit"])
    assert {row["kind"] for row in rows(folder, "goodput")} == {"simulated", "published"}
    assert {row["kind"] for row in rows(folder, "change_time")} == {"measured", "published"}
    assert {row["kind"] for row in rows(folder, "volume_per_key", path="L1")} == {"calculated"}


def test_goodput_is_all_that_ten_ports_offer(folder):
    for row in rows(folder, "goodput", kind="simulated"):
        assert float(row["value"]) == pytest.approx(100 * 1518 / 1538, abs=0.2)
    assert {row["value"] for row in rows(folder, "frames_harmed")} == {"0"}
    assert all(int(row["value"]) for row in rows(folder, "frames_checked"))


def test_the_matrix_is_whole_and_each_change_of_module_loads_one(folder):
    for engine in ("rtl", "cpu"):
        changes = rows(folder, "change_time", platform=engine)
        pairs = {(row["from_cipher"], row["cipher"]): row["note"] for row in changes}
        assert pairs == {
            pair: LOADED if engine == "rtl" and "xor" in pair else ""
            for pair in permutations(["aes-128-gcm", "aes-256-gcm", "xor"], 2)
        }
        installs = rows(folder, "install_time", platform=engine)
        assert [row["keys"] for row in installs] == ["1", "5", "8", "15"]


def test_traffic_per_key_follows_from_goodput_and_keys(folder):
    gbps = value(folder, "goodput", cipher="aes-256-gcm")
    for path in ("L1", "L2", "L3", "L2+L3"):
        modelled = value(folder, "key_rate", path=path, kind="calculated")
        assert modelled == pytest.approx(value(folder, "key_rate", path=path, kind="published"))
        keys_per_s = value(folder, "key_use", path=path)
        megabytes = value(folder, "volume_per_key", path=path, platform="cpu")
        assert megabytes * 8e6 * keys_per_s == pytest.approx(gbps * 1e9, rel=1e-4)
    assert value(folder, "volume_per_key", path="L1", platform="2021") == pytest.approx(1642, abs=1)


def test_the_plots_are_drawn(folder):
    for name in ("goodput", "changes", "installs", "keys"):
        assert imread(folder / f"{name}.png")[..., :3].mean() < 0.95


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cipher", "des"], "'des' is not one of aes-128-gcm"),
        (["--cipher", "AES-256-GCM"], "name another"),
        ([], "is not empty"),
    ],
)
def test_a_refused_run_keeps_earlier_results(tmp_path, arguments, message):
    (tmp_path / "results.csv").write_text("earlier")
    refused = qtrunk("experiment", "--out", tmp_path, *arguments, status=2 if arguments else 1)
    assert message in refused.stderr
    assert (tmp_path / "results.csv").read_text() == "earlier"


def test_an_interrupted_run_keeps_what_it_has(tmp_path, monkeypatch):
    def interrupted(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run.goodput, "goodput", interrupted)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    assert CliRunner().invoke(cli.command, ["--out", str(tmp_path)]).exit_code
    assert rows(tmp_path, "load_time")


@settings(derandomize=True, deadline=None)
@given(st.text("=+-@\"';,\t\r\n <&é1"))
def test_a_name_stays_one_cell_of_text(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.csv"
    write_csv(path, [Result("key_use", Kind.MEASURED, "cpu", -1.5, "", path=name)], {"label": name})
    [row] = read(path)
    assert row["value"] == "-1.5"
    for cell in (row["path"], row["label"]):
        assert cell in (name, "'" + name)
        assert not cell.lstrip().startswith(tuple("=+-@"))


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(list(MODULES)), min_size=2, unique=True),
    st.integers(0, 2**32),
    st.integers(1, 3),
)
def test_the_walk_times_each_change_with_its_module_in_neither_slot(ciphers, seed, repeats):
    chosen = Settings(tuple(ciphers), seed, repeats)
    steps = walk(chosen, MODULES, "a1")
    assert steps == walk(chosen, MODULES, "a1")
    current, slots, timed = "a1", ["a"], Counter()
    for cipher, counts in steps:
        if counts:
            timed[current, cipher] += 1
            assert MODULES[cipher] not in slots[:-1]
        if MODULES[cipher] != slots[-1]:
            slots = [slots[-1], MODULES[cipher]]
        current = cipher
    assert timed == dict.fromkeys(permutations(ciphers, 2), repeats)
