"""The repeated blocks keep to their budgets, and the tools that measure them can be trusted."""

from random import Random

import pytest

from qtrunk.errors import QtrunkError
from qtrunk_fpga import shell
from qtrunk_fpga.conformance import slot
from qtrunk_fpga.conformance.slot import Violation
from qtrunk_fpga.module import MODULES, Module
from qtrunk_fpga.synth import MAX_LEVELS, Area, Netlist, budgets, cells, synthesise
from qtrunk_fpga.synth.budgets import Figures
from qtrunk_fpga.synth.circuit import Circuit
from qtrunk_fpga.synth.flow import elaborate
from qtrunk_fpga.synth.verify import verify

# Seven one-LUT blocks in a row, of two kinds, beside one of each thing that stores or carries.
SAMPLE = """
(* keep_hierarchy = "yes" *)
module link #(parameter bit Invert = 0) (input logic [5:0] in, output logic out);
  assign out = ^in ^ Invert;
endmodule

module sample (
  input logic clk, input logic [35:0] chain, input logic [15:0] word,
  output logic deep_q, output logic [15:0] sum_q, output logic [3:0] read, output logic late
);
  logic [7:0] links;
  logic [3:0] memory[64];
  logic [19:0] delay_q;
  assign links[0] = chain[35];
  for (genvar n = 0; n < 7; n++) link #(n == 3) u_link ({links[n], chain[5*n+:5]}, links[n+1]);
  always_ff @(posedge clk) begin
    deep_q <= links[7];
    sum_q <= word + chain[15:0];
    delay_q <= {delay_q, word[0]};
    memory[word[5:0]] <= word[9:6];
  end
  assign read = memory[word[15:10]];
  assign late = delay_q[19];
endmodule
"""


@pytest.fixture
def mapped(tmp_path):
    def run(top, module):
        synthesise(top, Module.read(MODULES / module).sources, tmp_path / "netlist.json")
        return Netlist(tmp_path / "netlist.json")

    return run


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder")
    (folder / "sample.sv").write_text(SAMPLE)
    synthesise("sample", [folder / "sample.sv"], folder / "sample.json")
    return Netlist(folder / "sample.json")


def test_levels_count_luts_and_ram_but_not_carries(sample):
    levels = {path.end.split()[0].partition("[")[0]: path.levels for path in sample.paths}
    assert (levels["deep_q"], levels["sum_q"], levels["read"]) == (7, 1, 1)
    assert sample.levels == 7
    assert sample.paths[0].start in {f"chain[{n}]" for n in (0, 1, 2, 3, 4, 35)}


def test_area_includes_luts_used_as_ram(sample):
    assert sample.area == Area(luts=7 + 16 + 8 + 1, ram_luts=8 + 1, flip_flops=1 + 16)
    assert sample.blocks["genblk1[*].u_link"] == Area(luts=7)


def test_a_netlist_simulates_as_its_source_reads(sample):
    random, copies = Random(1), 20
    circuit = Circuit(sample, copies, random)
    memories, history = [{} for _ in range(copies)], []
    for _ in range(100):
        chains, words = ([random.getrandbits(n) for _ in range(copies)] for n in (36, 16))
        circuit.write("chain", chains)
        circuit.write("word", words)
        circuit.clock()
        history.append([word & 1 for word in words])

        assert circuit.read("deep_q") == [(chain.bit_count() + 1) % 2 for chain in chains]
        assert circuit.read("sum_q") == [
            sum(pair) % 65536 for pair in zip(chains, words, strict=True)
        ]
        if len(history) >= 20:
            assert circuit.read("late") == history[-20]
        for memory, word, read in zip(memories, words, circuit.read("read"), strict=True):
            memory[word & 63] = word >> 6 & 15
            assert read == memory.get(word >> 10, read)
    assert "deep_q" in circuit.differences()


def test_a_latch_is_refused():
    with pytest.raises(QtrunkError, match="LDCE: a latch"):
        cells.area("LDCE")


def test_identical_instances_are_mapped_once():
    design = elaborate("qt_cipher", Module.read(MODULES / "aes-gcm").sources)
    assert design.count("\nmodule \\qt_aes_round$") == 3  # the first, the second, and the rest
    assert design.count("\nmodule \\qt_gf128_multiply$") == 1


@pytest.mark.parametrize(("top", "luts"), [("qt_ingress", 350), ("qt_egress", 400)])
def test_a_client_port_s_buffers(top, luts, tmp_path):
    synthesise(top, shell.sources(), tmp_path / "netlist.json", block_ram=True)
    netlist = Netlist(tmp_path / "netlist.json")
    assert netlist.levels <= MAX_LEVELS and netlist.area.luts <= luts


def test_aes_round(mapped):
    netlist = mapped("qt_aes_round", "aes-gcm")
    assert netlist.area.luts <= 4 * 668
    assert netlist.levels <= 3

    # The first round of FIPS 197's appendix B, on all four lanes.
    state, key, result = (
        int.from_bytes(bytes.fromhex(text), "little")
        for text in (
            "193de3bea0f4e22b9ac68d2ae9f84808" * 4,
            "a0fafe1788542cb123a339392a6c7605",
            "a49c7ff2689f352b6b5bea43026a5049" * 4,
        )
    )
    circuit = Circuit(netlist, 1, Random(1))
    for port, value in (("valid_i", 1), ("state_i", state), ("key_i", key)):
        circuit.write(port, [value])
    circuit.clock()
    assert circuit.read("state_o") == [result]


def test_camellia_round(mapped):
    netlist = mapped("qt_camellia_round", "camellia-gcm")
    assert netlist.area.luts <= 4 * 336
    assert netlist.levels <= 3


def test_one_direction_of_gcm(mapped):
    netlist = mapped("qt_gcm_stream", "aes-gcm")
    assert netlist.area.luts <= 16_500
    assert netlist.levels <= 4


def test_the_netlist_check_notices_a_wrong_lut_and_a_kept_key(mapped):
    module, netlist = Module.read(MODULES / "xor"), mapped("qt_cipher", "xor")
    assert verify(module, netlist) > 0

    # A register that remembers whether one key bit was ever set.
    key_bit = netlist.ports["req_i"]["bits"][slot.REQ_KEY]
    spare = max(netlist.nets) + 1
    pins = {"CE": [key_bit], "D": ["1"], "R": netlist.ports["req_i"]["bits"][-1:], "Q": [spare]}
    netlist.cells["spy"] = {"type": "FDRE", "parameters": {}, "connections": pins}
    with pytest.raises(Violation, match="left a trace in 1 bits"):
        verify(module, netlist)
    del netlist.cells["spy"]

    def driver(net, pin):
        return next(c for c in netlist.cells.values() if c["connections"].get(pin) == net)

    register = driver(netlist.ports["rsp_o"]["bits"][:1], "Q")
    lut = driver(register["connections"]["D"], "O")["parameters"]
    lut["INIT"] = lut["INIT"].translate(str.maketrans("01", "10"))
    with pytest.raises(Violation, match="byte 0 of the payload is wrong"):
        verify(module, netlist)


def test_budgets():
    def faults(**designs):
        return list(budgets.faults({name.replace("_", "-"): it for name, it in designs.items()}))

    aes, shell = Figures(Area(luts=108_800), 6), Figures(Area(luts=78_080, block_rams=950), 6)
    assert not faults(aes_gcm=aes, shell=shell, ascon=Figures(Area(luts=7500), 6, 100))
    for designs in (
        {"aes_gcm": Figures(Area(luts=108_801), 6)},
        {"ascon": Figures(Area(luts=7501), 6, 100)},
        {"xor": Figures(Area(), 7)},
        {"aes_gcm": aes, "shell": Figures(Area(luts=78_081), 6)},
        {"aes_gcm": aes, "shell": Figures(Area(block_rams=951), 6)},
    ):
        assert len(faults(**designs)) == 1
