"""The triplicated build gives the same frames, whichever single bit is upset, and whenever."""

import re
from random import Random

import pytest

from qtrunk_companions.sdls.driver import FrameProcessor
from qtrunk_companions.sdls.sa_file import parse

from .sdls_reference import CIPHERS, open_board, usual

pytestmark = pytest.mark.parametrize("cipher", CIPHERS)


class Traffic:
    """In each round a frame is sent, received, and refused as a replay."""

    def __init__(self, cipher):
        self.board = open_board("frames", cipher, triplicated=True)
        self.link = usual("tc", cipher, sa={"sn_field_len": 2}, sn="00f0")
        self.device, self.plain = FrameProcessor(self.board), self.link.plain(Random(1), 21)
        self.restart()

    def restart(self):
        self.board.reset()
        association, self.ahead = parse(self.link.document), 0
        self.device.install_key(association.sa.key)
        self.device.start(0, association, "protect", 0)
        self.device.start(1, association, "unprotect", 0)
        self.cycles = 2000
        assert self.survives([], 0)
        assert self.survives([], 0)
        self.cycles = self.took

    def survives(self, upsets, cycle):
        """Whether a round's output is right, and no later than without the upsets."""
        board, start = self.board, self.board.cycles
        protected = self.link.protect(self.plain, self.ahead)
        self.ahead += 1
        for frame, user in ((self.plain, 0), (protected, 1), (protected, 1)):
            board.send(frame, user)
        board.idle(cycle)
        for upset in upsets:
            board.flip(*upset)
        board.idle(self.cycles - cycle)
        packets = list(iter(lambda: board.receive(patience=0), None))
        self.took = packets[-1].cycle - start if packets else None
        right = [(protected, 0), (self.plain, 0), (b"", 11)]
        return [packet[:2] for packet in packets] == right

    def registers(self):
        """Each triplicated register's width, by the names of its copies."""
        exposed = self.board.exposed()
        return {
            tuple(name.replace(".u_a.", f".u_{copy}.") for copy in "abc"): bits
            for name, (bits, _) in exposed.items()
            if ".u_a." in name
        }


def test_each_bit_of_the_control_state(cipher):
    random, traffic = Random(2), Traffic(cipher)
    assert len(traffic.registers()) >= 8
    for copies, bits in traffic.registers().items():
        for bit in range(bits):
            if bit % 100 == 0:  # stay clear of the cycle in which the key is refreshed
                traffic.restart()
            upset = random.choice(copies), bit
            assert traffic.survives([upset], random.randrange(traffic.cycles)), upset
            assert len({traffic.board.peek(copy) for copy in copies}) == 1


def test_the_same_upset_in_two_copies_does_harm(cipher):
    """So the test above does reach each register."""
    random, traffic = Random(3), Traffic(cipher)

    def harms(copies, bits):
        bit = random.randrange(bits)
        upsets = [(copy, bit) for copy in copies[:2]]
        return not traffic.survives(upsets, random.randrange(traffic.cycles))

    for copies, bits in traffic.registers().items():
        if "u_table" in copies[0]:  # its state matters to software's accesses, and not to frames
            continue
        traffic.restart()
        assert any(harms(copies, bits) for _ in range(300)), copies[0]


def test_keys_and_associations(cipher):
    random, traffic = Random(4), Traffic(cipher)
    board = traffic.board
    for name, (bits, rows) in board.exposed().items():
        if not name.endswith("rows_q"):
            continue
        scrubbed = "u_cipher" not in name
        in_use = [*range(10), 32, 33, 34, 64, 67, 68, 72] if "u_table" in name else range(4)
        traffic.restart()
        for row in (row for row in in_use if row < rows):
            upset = name, random.randrange(bits), row
            assert traffic.survives([upset], random.randrange(traffic.cycles)), upset
            assert traffic.survives([], 0), upset
            if scrubbed and "gen_copy" in name:
                board.idle(256)
                copies = (re.sub(r"gen_copy\[\d]", f"gen_copy[{n}]", name) for n in range(3))
                assert len({board.peek(copy, row) for copy in copies}) == 1
