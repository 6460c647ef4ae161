"""The frames build, against SDLS in software and the published frames."""

import json
from random import Random

import pytest

from qtrunk_companions.bus import Registers
from qtrunk_companions.sdls.design import sdls
from qtrunk_companions.sdls.driver import FrameProcessor
from qtrunk_companions.sdls.sa_file import parse
from qtrunk_companions.simulator import Simulator

from .sdls_reference import CIPHERS, GCM, VECTORS, Link, random_link, usual, with_fecf

SENDER, RECEIVER = 0, 3
KINDS = pytest.mark.parametrize("kind", ["tc", "tm"])


class Ends:
    """Both ends of a link on one board."""

    def __init__(self, link, board=None):
        self.link, association = link, parse(link.document)
        self.board = board or Simulator(sdls("frames", association.sa.cipher))
        self.device, self.kind = FrameProcessor(self.board), association.type
        self.device.install_key(association.sa.key, 7)
        self.device.start(SENDER, association, "protect", 7)
        self.device.start(RECEIVER, association, "unprotect", 7)

    def protect(self, frame):
        return self.device.process([frame], self.kind, "protect")[0]

    def unprotect(self, frame):
        return self.device.process([frame], self.kind, "unprotect")[0]

    def refusal(self, frame, direction="unprotect"):
        """The verdict on a frame that must release nothing and change no association."""
        before = self.board.read(0x400, 256)
        verdict, released = getattr(self, direction)(frame)
        assert released == b""
        assert self.board.read(0x400, 256) == before
        return verdict


def flipped(frame, byte, mask=1):
    changed = bytearray(frame)
    changed[byte] ^= mask
    return bytes(changed)


@pytest.mark.parametrize("cipher", CIPHERS)
def test_random_associations(cipher):
    random, board = Random(cipher), Simulator(sdls("frames", cipher))
    for turn in range(250):
        board.pace(turn, *random.choice([(0, 0), (30, 60)]))
        link = random_link(random, cipher)
        ends, sizes = Ends(link, board), [None, None, 0, link.room - random.randrange(4)]
        plain = [link.plain(random, size) for size in random.sample(sizes, 3)]
        protected = [link.protect(frame, ahead) for ahead, frame in enumerate(plain)]
        assert ends.device.process(plain, ends.kind, "protect") == [("ok", f) for f in protected]
        arriving = [protected[0], protected[2], protected[1], protected[2]]
        assert ends.device.process(arriving, ends.kind, "unprotect") == [
            *(("ok", plain[0]), ("ok", plain[2])),
            *2 * [("replayed", b"")],
        ]
        assert ends.device.counters(SENDER) == ends.device.counters(RECEIVER)


@KINDS
@pytest.mark.parametrize("cipher", CIPHERS)
def test_each_fault_has_its_own_verdict(kind, cipher):
    link = usual(kind, cipher, window=10)
    ends, plain = Ends(link), link.plain(Random(1), 20)
    assert ends.unprotect(link.protect(plain)) == ("ok", plain)
    good = link.protect(plain, 10)
    faults = [
        ("forged", link.finish(flipped(good, -3))),
        ("forged", link.finish(flipped(good, -20))),
        ("forged", link.finish(flipped(link.protect(plain), -3))),
        ("replayed", link.protect(plain)),
        ("replayed", link.protect(plain, -1)),
        ("out-of-window", link.protect(plain, 11)),
        ("out-of-window", link.protect(plain, 2**32 + 1)),
        ("out-of-window", link.protect(plain, 2**95 + 1)),
        ("unknown-spi", link.finish(flipped(good, link.head))),
        ("wrong-channel", link.finish(flipped(good, 0))),
        ("wrong-channel", link.finish(flipped(good, 1 if link.tm else 2, 4))),
        ("bad-fecf", flipped(good, -1)),
        ("bad-fecf", flipped(good, -20)),
        ("bad-header", link.finish(flipped(good, 0, 0x40))),
        *(("wrong-length", good[:size]) for size in range(len(good))),
        *(("wrong-length", good + bytes(extra)) for extra in (1, 1024, 2048, 4096, 8192)),
        ("wrong-length", link.finish(good[: link.head + link.header + 17])),
    ]
    assert [ends.refusal(frame) for _, frame in faults] == [verdict for verdict, _ in faults]
    assert ends.unprotect(good) == ("ok", plain)
    ends.device.erase_key(7)
    assert ends.refusal(link.protect(plain, 11)) == ends.refusal(plain, "protect") == "no-key"


@KINDS
@pytest.mark.parametrize("service", ["authenticated-encryption", "authentication"])
def test_under_a_full_mask_no_bit_can_change(kind, service):
    sa = {"service": service, "mask": "ff" * 30, "sn_field_len": 2, "pad_field_len": 1}
    link = usual(kind, channel={"fecf": False}, sa=sa, sn="0001")
    ends, good = Ends(link), link.protect(link.plain(Random(2), 9))
    for bit in range(8 * len(good)):
        assert ends.refusal(flipped(good, bit // 8, 1 << bit % 8)) not in ("ok", "clear", "idle")
    assert ends.unprotect(good).verdict == "ok"


def test_both_counters_must_be_in_the_window():
    link = usual("tc", sa={"sn_field_len": 2}, sn="00fe", window=5)
    ends, plain = Ends(link), link.plain(Random(3))
    assert ends.refusal(link.protect(plain, 0, sn_ahead=-1)) == "replayed"
    assert ends.refusal(link.protect(plain, -1, sn_ahead=0)) == "replayed"
    assert ends.refusal(link.protect(plain, 0, sn_ahead=5)) == "out-of-window"
    assert ends.unprotect(link.protect(plain, 1, sn_ahead=4)).verdict == "ok"
    assert ends.device.counters(RECEIVER) == (3, 0x103)


def test_a_window_wider_than_the_sequence_number():
    link = usual("tc", sa={"sn_field_len": 1}, sn="00", window=0x10000)
    plain = link.plain(Random(3))
    assert Ends(link).unprotect(link.protect(plain, 0xFFFF, sn_ahead=0xFE)).verdict == "ok"


@pytest.mark.parametrize("field", [2, 12])
def test_a_counter_never_wraps(field):
    link = usual("tc", sa={"iv_field_len": field}, iv="ff" * 11 + "fe")
    ends, plain = Ends(link), link.plain(Random(4))
    wrapped = Link({**link.document, "iv": "00" * 12}).protect(plain)
    assert ends.refusal(wrapped) == "replayed"
    assert ends.protect(plain) == ("ok", link.protect(plain))
    assert ends.refusal(plain, "protect") == "exhausted"
    assert ends.refusal(link.protect(plain, 1)) == "exhausted"
    link = usual("tc", sa={"sn_field_len": 2}, sn="ffff")
    assert Ends(link).refusal(plain, "protect") == "exhausted"


def test_frames_that_cannot_be_protected():
    random, tc, tm = Random(5), usual("tc"), usual("tm")
    assert Ends(tc).refusal(tc.plain(random, tc.room + 1), "protect") == "too-long"
    assert Ends(tc).refusal(tc.finish(tc.plain(random)[:6]), "protect") == "wrong-length"
    for byte, mask in ((1, 0x01), (4, 0x80)):  # the flags of the OCF and the secondary header
        assert Ends(tm).refusal(flipped(tm.plain(random), byte, mask), "protect") == "bad-header"


@KINDS
def test_a_sender_ignores_what_fills_the_room_and_the_fecf(kind):
    link = usual(kind)
    plain = link.plain(Random(6))
    filled = flipped(flipped(flipped(plain, 7), -3), -1) if link.tm else flipped(plain, -1)
    assert Ends(link).protect(filled) == ("ok", link.protect(plain))


@pytest.mark.parametrize("direction", ["protect", "unprotect"])
def test_only_real_control_commands_pass_in_clear(direction):
    link = usual("tc", channel={"segment_header": True})
    ends = Ends(link)

    def control(command, flags=0x30):
        header = (flags << 32 | 421 << 24 | 5 << 18).to_bytes(5)
        return link.finish(header + command + bytes(2))

    for command in (b"\x00", b"\x82\x00\x17"):
        assert getattr(ends, direction)(control(command)) == ("clear", control(command))
        assert ends.refusal(control(command, flags=0x10), direction) == "bad-header"
    for command in (b"\x01", b"\x82\x01\x17", b"\x00secret", b"\x82\x00secret"):
        assert ends.refusal(control(command), direction) == "bad-header"


def test_idle_frames_of_another_channel_are_sent_in_clear_and_release_nothing():
    link = usual("tm")
    ends, plain = Ends(link), link.plain(Random(8))
    own = with_fecf(plain[:4] + b"\x1f\xfe" + plain[6:])
    other = with_fecf(flipped(own, 1, 4))
    assert ends.protect(own) == ("ok", link.protect(own))
    assert ends.protect(other) == ("clear", other)
    assert ends.refusal(other) == "idle"
    assert ends.refusal(flipped(other, 5), "protect") == "wrong-channel"


def test_associations_share_a_channel_by_spi_and_by_map():
    random, board = Random(9), Simulator(sdls("frames", GCM))
    device, links = FrameProcessor(board), []
    for index in range(device.associations):
        sa = {"spi": 1 + index % 2, "key": random.randbytes(32).hex(), "mac_len": 16 - index}
        links.append(usual("tc", channel={"segment_header": True, "map": index // 2}, sa=sa))
        association = parse(links[-1].document)
        device.install_key(association.sa.key, index)
        device.start(index, association, "unprotect", index)

    def exchange(index, map_id, ahead):
        plain = links[index].plain(random)
        plain = with_fecf(plain[:5] + bytes([0xC0 | map_id]) + plain[6:])
        [outcome] = device.process([links[index].protect(plain, ahead)], "tc", "unprotect")
        assert outcome.frame == (plain if outcome.verdict == "ok" else b"")
        return outcome.verdict

    for ahead in range(3):
        assert [exchange(index, index // 2, ahead) for index in (2, 0, 3, 1)] == 4 * ["ok"]
    assert exchange(0, 2, 3) == "wrong-channel"
    device.stop(1)
    assert [exchange(1, 0, 3), exchange(0, 0, 3)] == ["unknown-spi", "ok"]


def test_software_reaches_the_table_while_frames_flow():
    link = usual("tm")
    ends, plain = Ends(link), link.plain(Random(10))
    registers = Registers(ends.board, ends.board.design)
    for _ in range(10):
        ends.board.send(plain, user=2)
    for word in range(300):
        registers.write("sas.sa[1].window", frames=word)
        assert registers.read("sas.sa[1].window") == {"frames": word}
    assert [ends.board.receive().data for _ in range(10)] == [
        link.protect(plain, ahead) for ahead in range(10)
    ]


def test_a_reset_in_a_frame_drops_it_and_every_association():
    link = usual("tc")
    plain, board = link.plain(Random(11)), Simulator(sdls("frames", GCM))
    for cycles in range(0, 620, 9):
        ends = Ends(link, board)
        board.send(plain)
        board.idle(cycles)
        board.reset()
        assert ends.refusal(plain, "protect") == "wrong-channel"
        assert Ends(link, board).protect(plain) == ("ok", link.protect(plain))


def published(name):
    return json.loads((VECTORS / f"sdls/{name}.json").read_text())


def frames_of(vector):
    return bytes.fromhex(vector["plain_frame"]), bytes.fromhex(vector["protected_frame"])


if VECTORS:

    @pytest.mark.parametrize("name", ["cryptolib-frames", "generated-standard-mask"])
    def test_published_frames(name):
        for vector in published(name)["vectors"]:
            plain, protected = frames_of(vector)
            mended = protected
            if vector["fecf_valid"] is False:
                assert Ends(Link(vector)).refusal(protected) == "bad-fecf"
                vector["channel"]["check_fecf"], mended = False, with_fecf(protected)
            ends = Ends(Link(vector))
            assert ends.link.protect(plain) == mended
            assert ends.protect(plain) == ("ok", mended)
            assert ends.unprotect(protected) == ("ok", plain)

    def test_published_replays():
        case = published("cryptolib-anti-replay")
        first = {name: f"{int(case[f'last_{name}'], 16) + 1:x}" for name in ("iv", "sn")}
        first["sn"] = first["sn"].zfill(4)
        ends = Ends(Link({**case["vectors"][0], **first, "window": case["window"]}))
        for vector in case["vectors"]:
            plain, protected = frames_of(vector)
            if vector["expect"] == "accept":
                assert ends.unprotect(protected) == ("ok", plain)
            else:
                assert ends.refusal(protected) in ("replayed", "out-of-window")
