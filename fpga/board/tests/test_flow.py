"""The constraints fit the elaborated top, and the flow runs through in tclsh, without Vivado."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from qtrunk.cli.library import command as library
from qtrunk.errors import QtrunkError
from qtrunk.library import Bundle, signing
from qtrunk_fpga.module import MODULES, Module
from qtrunk_fpga.vcu108 import design, image, vivado

from .netlist import Top, vivado_name

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    return Top(tmp_path_factory.mktemp("top"))


@pytest.fixture(scope="module")
def programs(tmp_path_factory, top):
    """A folder with a `vivado` that knows the top's names."""
    folder = tmp_path_factory.mktemp("bin")
    clock_of = {end: clock for end, clock, _ in top.ends()}
    instances = [vivado_name(name) for name, cell in top.cells.items() if "$" not in cell["type"]]
    for mac in (name for name in instances if name.endswith("u_mac")):
        clocks = (
            ("gt_txusrclk2", "gt_rxusrclk2") if "line" in mac else ("tx_clk_out_0", "rx_clk_out_0")
        )
        for output, clock in zip(("TXOUTCLK", "RXOUTCLK"), clocks, strict=True):
            clock_of[f"{mac}/GT_CHANNEL_PRIM_INST/{output}"] = f"{mac}/{clock}"
        clock_of |= {
            f"{mac}/GT_CHANNEL_PRIM_INST": "system",
            f"{mac}/done": f"{mac}/reset_controller",
        }
    names = {"ports": top.ports, "instances": instances, "clock_of": sum(clock_of.items(), ())}
    (folder / "design.tcl").write_text(
        "".join(f"set {k} {{{' '.join(v)}}}\n" for k, v in names.items())
    )
    (folder / "vivado").write_text(
        f'#!/bin/sh\nexec tclsh {shlex.quote(str(HERE))}/vivado.tcl "$@"\n'
    )
    (folder / "vivado").chmod(0o755)
    return folder


class Flow:
    def __init__(self, patch, programs, folder):
        self.work, self.record, self.setenv = folder / "work space", folder / "record", patch.setenv
        patch.setattr(vivado, "WORK", self.work)
        patch.setenv("PATH", str(programs), prepend=os.pathsep)
        settings = {"DESIGN": programs / "design.tcl", "RECORD": self.record, "LICENCE": "bought"}
        for name, value in {**settings, "SLACK": ""}.items():
            patch.setenv(name, str(value))

    def run(self, *modules):
        """Returns the commands, each as its folder, its name and its arguments."""
        self.record.write_text("")
        arguments = ["build", "--target", "vcu108", *(str(MODULES / name) for name in modules)]
        CliRunner().invoke(library, arguments, catch_exceptions=False)
        return self.commands()

    def commands(self):
        return [json.loads(line) for line in self.record.read_text().splitlines()]


@pytest.fixture
def flow(monkeypatch, programs, tmp_path):
    return Flow(monkeypatch, programs, tmp_path)


@pytest.fixture(scope="module")
def built(programs, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        flow = Flow(patch, programs, tmp_path_factory.mktemp("built"))
        flow.run()
    return flow


def given(flow, name):
    return [arguments for _, command, *arguments in flow.commands() if command == name]


def members(tcl_list):
    return [word.strip("{}") for word in tcl_list.split()]


def after(arguments, option):
    return members(arguments[arguments.index(option) + 1]) if option in arguments else []


def test_every_port_has_a_pin_of_its_own(built, top):
    pins, standards = {}, set()
    for *settings, ports in given(built, "set_property"):
        words = " ".join(settings).split()
        if "PACKAGE_PIN" in words:
            (port,) = members(ports)
            assert pins.setdefault(after(words, "PACKAGE_PIN")[0], port) == port
            standards |= {port} if "IOSTANDARD" in words else set()
    assert sorted(pins.values()) == sorted(top.ports)
    serial = re.compile(r"(pcie|qsfp|fmc)_(clk|rx|tx)_.*")
    assert standards == {port for port in top.ports if not serial.fullmatch(port)}
    oscillators = {members(arguments[-1])[0] for arguments in given(built, "create_clock")}
    assert oscillators == {"clk_i", *(port for port in top.ports if port.endswith("_clk_p"))}


def unconstrained(flow, top):
    bounded = {
        (start, end)
        for arguments in given(flow, "set_max_delay")
        for start in after(arguments, "-from")
        for end in after(arguments, "-to")
    }
    cut = {port for arguments in given(flow, "set_false_path") for port in members(arguments[-1])}
    outputs = {
        name for name, (way, bit) in top.ports.items() if way == "output" and top.sources(bit)
    }
    inside = {(start, end) for start, end in top.crossings() - bounded if start not in cut}
    return inside | (outputs - cut)


def test_every_crossing_is_constrained_and_nothing_else(built, top):
    assert not unconstrained(built, top)
    crossed = {end for _, end in top.crossings()}
    assert len(crossed) > 200
    assert not {end for end in crossed if "_reg" not in end}, (
        "a core takes a pin from another clock"
    )
    bounded = {
        end for arguments in given(built, "set_max_delay") for end in after(arguments, "-to")
    }
    # A synchroniser may be given a level of its own clock.
    assert not {end for end in bounded - crossed if not re.search("u_mac/|/meta_q", end)}


def test_no_logic_feeds_a_synchroniser(top):
    synchronisers = [(end, bits) for end, _, bits in top.ends() if "/meta_q" in end]
    assert len(synchronisers) > 100
    assert not [end for end, bits in synchronisers if any(map(top.is_logic, bits))]


def test_a_new_crossing_is_noticed(built, tmp_path):
    sources = [*design.sources(), design.REGION]
    port = design.BOARD / "rtl/qt_port.sv"
    careless = sources[sources.index(port)] = tmp_path / port.name
    careless.write_text(port.read_text().replace("heard_q <= heartbeat;", "heard_q <= up_q;"))
    found = unconstrained(built, Top(tmp_path, sources))
    assert len(found) == 11
    assert ("u_line/u_mac/gt_txusrclk2", "u_board/u_line/heard_q_reg") in found


def test_a_constraint_whose_name_has_gone_stops_the_flow(flow, monkeypatch, tmp_path):
    scripts = shutil.copytree(vivado.SCRIPTS, tmp_path / "scripts")
    monkeypatch.setattr(vivado, "SCRIPTS", scripts)
    crossings = scripts / "crossings.tcl"
    crossings.write_text(crossings.read_text().replace("u_arrivals", "u_departures"))
    with pytest.raises(QtrunkError, match=r"nothing in the design matches \*/u_departures"):
        flow.run("xor")


def test_the_steps_come_in_order(built):
    def steps(folder):
        quiet = (
            "set_",
            "reset_",
            "create_clock",
            "report_cdc",
            "report_ut",
            "generate_",
            "resize_",
        )
        names = [command for where, command, *_ in built.commands() if where.startswith(folder)]
        return " ".join(name for name in names if not name.startswith(quiet))

    def order(text):
        return " ".join(text.split())

    synthesis = "read_verilog read_xdc synth_design write_checkpoint"
    implementation = """read_checkpoint read_checkpoint opt_design place_design phys_opt_design
        route_design report_timing_summary write_checkpoint"""
    writing = "pr_verify open_checkpoint write_bitstream"
    assert steps("static") == order(f"""
        create_project create_ip create_ip create_ip synth_ip read_verilog synth_design read_xdc
        create_pblock add_cells_to_pblock create_pblock add_cells_to_pblock {implementation}
        update_design update_design lock_design write_checkpoint
        update_design update_design place_design route_design report_timing_summary
        write_checkpoint close_project {writing} write_cfgmem""")
    assert steps("aes-gcm") == f"{synthesis} {writing}"
    for name in ("ascon", "camellia-gcm", "plain", "xor"):
        expected = f"{synthesis} open_checkpoint {implementation} close_project {writing}"
        assert steps(name) == order(expected)
    assert ["HD.RECONFIGURABLE", "true", "u_slot_0 u_slot_1"] in given(built, "set_property")
    slices = [words for words in given(built, "resize_pblock") if "SLICE" in words[-1]]
    assert slices == [
        ["slot0", "-add", "SLICE_X0Y0:SLICE_X39Y29"],
        ["slot1", "-add", "SLICE_X0Y50:SLICE_X39Y79"],
    ]


def test_the_library_gets_each_slots_bitstreams_to_sign(built, tmp_path):
    key = signing.new_key(tmp_path / "key", tmp_path / "key.pub", "")
    bundle = signing.sign(Bundle.read(built.work / "library/ascon"), key)
    manifest = signing.verify(bundle, signing.load_signers(tmp_path / "key.pub"))
    generics = [after(arguments, "-generic")[0] for arguments in given(built, "synth_design")]
    assert manifest.identity == Module.read(MODULES / "ascon").identity
    assert {f"Identity=32'h{manifest.identity:08x}", f"Stamp=64'h{manifest.target.shell}"} < {
        *generics
    }
    assert manifest.target.board == "vcu108"

    def bitstream(pattern):
        (path,) = built.work.glob(f"static-*/{pattern}.bin")
        return path.read_bytes()

    names = (
        "ascon-*/module_slot{}_partial",
        "ascon-*/module_slot{}_partial_clear",
        "q*_slot{}_*clear",
    )
    assert bundle.image == image.pack([[bitstream(it.format(n)) for it in names] for n in (0, 1)])
    assert (built.work / "qtrunk.bit").exists() and (built.work / "qtrunk.mcs").exists()


@pytest.mark.parametrize("slack", ["first setup -0.001", "first pulse", "blank hold -0.02"])
def test_a_static_design_that_misses_timing_is_not_written(flow, slack):
    flow.setenv("SLACK", slack)
    with pytest.raises(QtrunkError, match=f"{slack.split()[0]} misses timing"):
        flow.run("xor")
    assert not given(flow, "write_bitstream") and not list(flow.work.glob("[ql]*"))


def test_a_module_that_misses_timing_fails_alone_and_later_joins_the_same_static_design(flow):
    flow.setenv("SLACK", "module setup -0.3")
    with pytest.raises(QtrunkError, match=r"xor.*setup slack is -0\.3 ns"):
        flow.run("xor", "aes-gcm")
    assert [path.name for path in (flow.work / "library").iterdir()] == ["aes-gcm"]
    flow.setenv("SLACK", "")
    assert {folder.split("-")[0] for folder, *_ in flow.run("xor", "aes-gcm")} == {"xor"}
    assert len({Bundle.read(path).describe().target for path in flow.work.glob("library/*")}) == 1
    assert flow.run("xor") == []


def test_a_missing_licence_or_vivado_is_named(flow, tmp_path):
    flow.setenv("LICENCE", "design_linking")
    with pytest.raises(QtrunkError, match="no licence for xxv_eth_mac_pcs"):
        flow.run()
    assert not given(flow, "synth_ip")
    flow.setenv("PATH", str(tmp_path))
    with pytest.raises(QtrunkError, match=r"needs `vivado` on the PATH.* three licences"):
        flow.run()
