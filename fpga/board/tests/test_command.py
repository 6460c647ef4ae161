"""`qtrunk board`, on the simulated board and on a file in place of a card's window."""

import shutil
import struct
from contextlib import ExitStack
from dataclasses import replace

import pytest

from qtrunk.library import Bundle, signing
from qtrunk.programs import find_program
from qtrunk_fpga.module_build import LIBRARY
from qtrunk_fpga.vcu108 import registers
from qtrunk_lab.part import Part
from qtrunk_lab.ports import reserve_address
from qtrunk_lab.testing import qtrunk


@pytest.fixture
def board(tmp_path):
    """Starts a board whose line is looped, or not, and gives the command that tests it."""
    with ExitStack() as stack:

        def start(looped=True):
            bind, elsewhere = reserve_address(stack), reserve_address(stack)
            command = [find_program("qtrunk-board"), "serve", "--registers", "board.sock"]
            command += ["--line-bind", bind, "--line-peer", bind if looped else elsewhere]
            part = Part("board", command, tmp_path)
            stack.callback(part.stop)
            part.start()
            return lambda *words, **how: qtrunk(
                "board", "selftest", "board.sock", *words, cwd=tmp_path, **how
            )

        yield start


def test_every_module_passes_in_both_slots(board):
    *results, verdict = board()("--frames=50", "--wait=120").stdout.splitlines()
    names = ("aes-gcm", "ascon", "camellia-gcm", "plain", "xor")
    places = [f"{name} in slot {slot}" for name in names for slot in (0, 1)]
    assert set(places) <= {line.partition(":")[0] for line in results}
    assert all(int(line.split()[-5]) >= 100 for line in results)
    assert verdict.startswith("Passed")


def test_an_open_line_fails_and_leaves_no_key(board):
    selftest = board(looped=False)
    for _ in range(2):
        [line] = selftest(LIBRARY / "xor", "--wait=1", status=1).stderr.splitlines()
        assert "xor in slot 0: 0 of " in line and line.endswith("is the line looped?")


def test_modules_are_judged_before_the_board_is_touched(board, tmp_path):
    selftest, module = board(), shutil.copytree(LIBRARY / "xor", tmp_path / "xor")
    signing.new_key(tmp_path / "key", tmp_path / "key.pub")
    (module / "signature.json").unlink(missing_ok=True)
    assert "unsigned" in selftest(module, "--signer=key.pub", status=1).stderr
    bundle = Bundle.read(module)
    replace(bundle, image=bundle.image[::-1]).write(module)
    assert "was altered" in selftest(module, status=1).stderr
    refusal = qtrunk("board", "selftest", tmp_path / "resource0", LIBRARY / "xor", status=1).stderr
    assert "these modules are for sim" in refusal


def test_the_status_of_a_card(tmp_path):
    card, window = registers.load(), tmp_path / "resource0"

    def status(code, **values):
        content = bytearray(0x2000)
        values |= {"card_magic": int.from_bytes(b"v108"), "layout": registers.layout(card)}
        for name, value in values.items():
            struct.pack_into("<I", content, card.get_child_by_name(name).absolute_address, value)
        window.write_bytes(content)
        return qtrunk("board", "status", window, status=code).stdout

    shown = status(0, life=3 << 1 | 1, line=0b1111, clients=1 << 21 | 0b11 << 10 | 0x3FF)
    for line in ("running; start 3", "Line           up", "0  fault", "1  up", "2  no signal"):
        assert line in shown
    assert "does an FMC on HPC0 drive GBTCLK0" in status(1, line=1)
    window.write_bytes(b"\xff" * 0x2000)
    [line] = qtrunk("board", "status", window, status=1).stderr.splitlines()
    assert "all ones" in line
