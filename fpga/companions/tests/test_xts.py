"""The XTS bridge at the level of frames, against OpenSSL's XTS."""

import json
import os
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from qtrunk_companions.simulator import Simulator
from qtrunk_companions.xts import frames
from qtrunk_companions.xts.bench import measure
from qtrunk_companions.xts.design import XTS
from qtrunk_companions.xts.frames import (
    ABORTED,
    ACTIVATE,
    BUSY,
    DATA,
    DMA,
    ERROR,
    INTERFACE_ERROR,
    PIO,
    QUEUED,
    READY,
    Opcodes,
    command,
    device_bits,
    dma_setup,
    sector_command,
    status,
)
from qtrunk_companions.xts.rig import BROKEN, DISK, HOST, RESET, Rig, pieces

VECTORS = os.environ.get("QTRUNK_VECTORS")
KEY = Random(0).randbytes(64)
CLEAR = b"attack at dawn! " * 32  # a sector
REFUSAL, HALT = status(READY | ERROR, ABORTED), status(READY | ERROR, ABORTED | INTERFACE_ERROR)
TRIM, IDENTIFY, FLUSH, READ_LOG = 0x06, 0xEC, 0xEA, 0x2F

WAYS = [
    *(DMA, QUEUED, PIO),
    Opcodes(0x25, 0x3D, "dma"),
    Opcodes(0x29, 0x39, "pio"),
    Opcodes(0x29, 0xCE, "pio"),
    Opcodes(0xC8, 0xCA, "dma", 28),
    Opcodes(0xC9, 0xCB, "dma", 28),
    Opcodes(0x20, 0x30, "pio", 28),
    Opcodes(0x21, 0x31, "pio", 28),
    Opcodes(0xC4, 0xC5, "pio", 28),
]


def encrypted(sector, data, key=KEY):
    return b"".join(
        Cipher(algorithms.AES(key), modes.XTS(n.to_bytes(16, "little"))).encryptor().update(part)
        for n, part in enumerate(pieces(data, 512), sector)
    )


def cut(random, data, unit):
    parts = []
    while data:
        size = unit * random.randint(max(1, 16 // unit), random.choice([8, 8192 // unit]))
        parts.append(data[:size])
        data = data[size:]
    if len(parts[-1]) < 16:
        return cut(random, b"".join(parts), unit)
    return parts


@pytest.fixture
def keyless():
    return Rig(Simulator(XTS))


@pytest.fixture
def rig(keyless):
    keyless.load(KEY)
    return keyless


def whole(packets, side):
    return [packet.data for packet in packets if packet.stream == side and not packet.user]


def assert_works(rig, key=KEY):
    assert rig.write(DMA, 9, [CLEAR]) == encrypted(9, CLEAR, key)
    assert rig.read(QUEUED, 9, [encrypted(9, CLEAR, key)]) == CLEAR
    assert rig.drain() == []


def reset(rig):
    rig.cross(HOST, frames.control(True), frames.control(False))
    rig.cross(DISK, status(READY, error=1))


def assert_refused(rig, frame):
    rig.send(HOST, frame)
    assert [packet[:3] for packet in rig.drain()] == [(REFUSAL, 0, HOST)]


def assert_halts(rig):
    """The host hears of it, no whole frame and nothing clear leaves, and only a reset mends it."""
    left = rig.drain()
    assert (whole(left, HOST), whole(left, DISK)) == ([HALT], [])
    assert not any(CLEAR[:16] in packet.data for packet in left if packet.stream == DISK)
    assert rig.registers.read("status")["halted"]
    rig.send(DISK, status())
    rig.send(HOST, DATA + CLEAR)
    rig.send(HOST, command(IDENTIFY))
    assert [packet[:3] for packet in rig.drain()] == [(HALT, 0, HOST)]
    reset(rig)


# ---- Sector data


@pytest.mark.parametrize("way", WAYS, ids=lambda way: f"{way.read:x}-{way.write:x}")
def test_each_read_and_write_command_with_random_keys_frames_and_stalls(keyless, way):
    random, rig = Random(way.write), keyless
    for run in range(6):
        key = random.randbytes(64)
        rig.load(key)
        rig.board.pace(run + 1, random.choice([0, 30]), random.choice([0, 10, 80]))
        # The addresses run across a carry, or up to the last.
        count, top = random.randint(1, 40), 1 << random.choice([8, 24, way.address_bits])
        sector = random.choice([top - count, top // 2 - 2, random.randrange(top - count)])
        clear, unit = random.randbytes(512 * count), 512 if way.protocol == "pio" else 4
        stored = rig.write(way, sector, cut(random, clear, unit))
        assert stored == encrypted(sector, clear, key)
        assert rig.read(way, sector, cut(random, stored, unit)) == clear


def published_sectors():
    vectors = json.loads(Path(VECTORS, "xts/ieee1619-xts-aes-256.json").read_text())["vectors"]
    for vector in vectors:
        key, clear, stored = (bytes.fromhex(vector[n]) for n in ("key", "plaintext", "ciphertext"))
        yield key, vector["data_unit_number"], clear, stored
    # NIST's data units are shorter than a sector, and so are how one begins.
    for record in Path(VECTORS, "xts/XTSGenAES256-seqno.rsp").read_text().split("COUNT")[1:]:
        case = dict(line.split(" = ") for line in record.splitlines() if " = " in line)
        key, clear, stored = (bytes.fromhex(case[name]) for name in ("Key", "PT", "CT"))
        yield key, int(case["DataUnitSeqNumber"]), clear, stored


if VECTORS:

    def test_published_vectors(keyless):
        cases = list(published_sectors())
        assert len(cases) > 600
        for key, sector, clear, stored in cases:
            keyless.load(key)
            assert keyless.write(DMA, sector, [clear.ljust(512)]).startswith(stored)
            assert keyless.read(DMA, sector, [stored.ljust(512)]).startswith(clear)


def test_frames_shorter_than_a_block(rig):
    stored = encrypted(3, CLEAR)
    assert rig.read(DMA, 3, pieces(stored, 4)) == CLEAR

    rig.cross(HOST, sector_command(DMA, True, 3, 1))
    rig.cross(DISK, ACTIVATE)
    for word in pieces(CLEAR[:12], 4):
        rig.send(HOST, DATA + word)
        assert [packet[:3] for packet in rig.drain()] == [(ACTIVATE, 0, HOST)]
    assert rig.to_disk([CLEAR[12:]], invited=True) == stored


@pytest.mark.parametrize("way", [Opcodes(0xC8, 0xCA, "dma", 28), DMA, QUEUED])
def test_a_count_of_zero_is_the_largest(rig, way):
    if way.address_bits == 28:
        assert rig.write(way, 1, pieces(CLEAR * 256)) == encrypted(1, CLEAR * 256)
    elif way is QUEUED:
        rig.cross(HOST, sector_command(way, False, 1, 0))
        rig.cross(DISK, status())
        setup = dma_setup(0, False, 512, offset=512 * 65535)
        assert rig.to_host([encrypted(65536, CLEAR)], setup) == CLEAR
    else:
        rig.cross(HOST, sector_command(way, False, 1, 0))
        assert rig.to_host(pieces(encrypted(1, CLEAR * 300))) == CLEAR * 300


def test_a_full_queue_in_any_order_and_in_parts(rig):
    random, jobs = Random(2), {}
    rig.board.pace(2, 10, 20)

    def issue():
        tag = random.choice([tag for tag in range(32) if tag not in jobs])
        writes, trims = random.random() < 0.5, random.random() < 0.1
        count, sector = random.randint(1, 6), random.getrandbits(47)
        if trims:
            rig.cross(HOST, command(0x64, count=tag << 3, feature=1))
            jobs[tag] = (True, None, [(0, random.randbytes(512))])
        else:
            rig.cross(HOST, sector_command(QUEUED, writes, sector, count, tag))
            parts = list(enumerate(pieces(random.randbytes(512 * count), 1024)))
            jobs[tag] = (writes, sector, random.sample(parts, len(parts)))
        rig.cross(DISK, status())

    for _ in range(300):
        while len(jobs) < 32:
            issue()
        tag = random.choice([tag for tag, job in jobs.items() if job[2]])
        writes, sector, parts = jobs[tag]
        number, clear = parts.pop()
        stored = clear if sector is None else encrypted(sector + 2 * number, clear)
        at_once = random.random() < 0.5
        setup = dma_setup(tag, writes, len(clear), 1024 * number, at_once)
        if writes:
            rig.cross(DISK, setup)
            assert rig.to_disk(cut(random, clear, 4), invited=at_once) == stored
        else:
            assert rig.to_host(cut(random, stored, 4), setup) == clear
        if len(done := [tag for tag, job in jobs.items() if not job[2]]) > 2:
            rig.cross(DISK, device_bits(sum(1 << tag for tag in done)))
            for tag in done:
                del jobs[tag]


def test_a_command_joins_the_queue_in_the_middle_of_a_transfer(rig):
    rig.cross(HOST, sector_command(QUEUED, False, 7, 8, tag=1))
    rig.cross(DISK, status(), dma_setup(1, False, 4096))
    stored, second = encrypted(7, CLEAR * 8), sector_command(QUEUED, True, 99, 1, tag=2)
    rig.send(DISK, DATA + stored[:2052])
    rig.board.idle(50)
    rig.cross(HOST, second)
    assert rig.receive(HOST).data == DATA + CLEAR * 4
    rig.cross(DISK, status())
    rig.send(DISK, DATA + stored[2052:])
    assert rig.receive(HOST).data == DATA + CLEAR * 4
    rig.cross(DISK, device_bits(2), dma_setup(2, True, 512))
    assert rig.to_disk([CLEAR]) == encrypted(99, CLEAR)


@pytest.mark.parametrize("writes", [False, True])
def test_a_word_every_cycle(rig, writes):
    """However many sectors a frame has, the bridge adds the same cycles."""
    added = set()
    for sectors in (1, 2, 15, 16) if writes else (1, 16, 17, 256):
        cycles, bare = measure(rig, DMA, writes, 512 * sectors)
        added.add(cycles - bare)
    assert max(added) - min(added) <= 1 and max(added) < 64
    cycles, bare = measure(rig, QUEUED, writes, 128 << 10)
    assert cycles / bare < 1.02


# ---- Other traffic


def test_other_data_passes_untouched_with_or_without_a_key(keyless):
    rig = keyless
    for _ in range(2):
        for frame in (command(IDENTIFY, device=0), command(0xB0, 0xC24F00, 1, feature=0xD0)):
            rig.cross(HOST, frame)
            rig.cross(DISK, frames.pio_setup(False, 512, READY), DATA + CLEAR)
        rig.cross(HOST, command(READ_LOG, 0x04, 2))
        for ending in (BUSY, READY):
            rig.cross(DISK, frames.pio_setup(False, 512, ending), DATA + CLEAR)
        rig.cross(HOST, command(TRIM, count=2, feature=1))
        assert rig.to_disk([CLEAR[:100], CLEAR[100:] + CLEAR]) == CLEAR * 2
        rig.cross(DISK, status())
        rig.cross(HOST, command(FLUSH))
        rig.cross(DISK, status())
        rig.load(KEY)


def test_changing_the_key_leaves_other_traffic_alone(rig):
    rig.cross(HOST, command(IDENTIFY))
    rig.cross(DISK, frames.pio_setup(False, 512, READY))
    rig.send(DISK, DATA + CLEAR)
    rig.load(KEY[::-1])
    assert rig.receive(HOST).data == DATA + CLEAR
    assert_works(rig, KEY[::-1])


def test_a_disk_error_passes_and_ends_the_command(rig):
    rig.cross(HOST, sector_command(DMA, False, 0, 4))
    rig.send(DISK, DATA + encrypted(0, CLEAR * 2)[:520])
    assert rig.receive(HOST).data == DATA + CLEAR
    rig.cross(DISK, status(READY | ERROR, 0x40))
    assert_works(rig)

    rig.cross(HOST, sector_command(PIO, False, 0, 4))
    assert rig.to_host([encrypted(0, CLEAR)], frames.pio_setup(False, 512, READY | ERROR)) == CLEAR
    assert_works(rig)

    for tag in (4, 5):
        rig.cross(HOST, sector_command(QUEUED, True, 0, 1, tag))
        rig.cross(DISK, status())
    rig.cross(DISK, dma_setup(5, True, 512), device_bits(0, READY | ERROR))
    rig.cross(HOST, command(READ_LOG, 0x10, 1))
    rig.cross(DISK, frames.pio_setup(False, 512, READY), DATA + CLEAR)
    assert_works(rig)


def test_damaged_and_unknown_frames_are_dropped(rig):
    write = sector_command(DMA, True, 0, 1)
    dropped = [
        *((HOST, frame, 0) for frame in (write[:16], write + bytes(4), write + bytes(320))),
        *((HOST, frame, 0) for frame in (write[:19], status(), dma_setup(0, True, 512))),
        *((side, b"\x58" + bytes(11), 0) for side in (HOST, DISK)),
        (HOST, write, BROKEN),
        (DISK, write, 0),
        (DISK, status(), BROKEN),
    ]
    for side, frame, user in dropped:
        rig.send(side, frame, user)
    assert rig.drain() == []
    assert rig.registers.read("drops")["count"] == len(dropped)
    assert_works(rig)


# ---- Refusals


def test_without_a_key_reads_and_writes_are_aborted(keyless):
    for way in WAYS:
        for writes in (False, True):
            assert_refused(keyless, sector_command(way, writes, 0, 1))
    assert keyless.registers.read("refusals")["count"] == 2 * len(WAYS)
    keyless.send(HOST, DATA + CLEAR)
    assert_halts(keyless)


def test_equal_halves_are_refused(rig):
    rig.erase()
    rig.registers.write_bytes("key", KEY[:32] * 2)
    rig.registers.wait("status", 1000, key="refused")
    assert_refused(rig, sector_command(DMA, True, 0, 1))
    for byte in range(0, 32, 4):
        nearly = bytearray(KEY[:32] * 2)
        nearly[byte] ^= 1
        rig.load(bytes(nearly))
        assert_works(rig, bytes(nearly))


def test_no_opcode_takes_clear_data_but_those_known_to_write_no_sector(rig):
    clear, ciphered = set(), set()
    for code in range(256):
        rig.send(HOST, command(code, count=1 if code not in range(0x60, 0x66) else 0, feature=1))
        if rig.board.receive(HOST, DISK).stream == DISK:
            queued = code in range(0x60, 0x66)
            for frame in [status(), dma_setup(0, True, 512)] * queued + [ACTIVATE]:
                rig.send(DISK, frame)
            rig.drain()
            rig.send(HOST, DATA + CLEAR)
            for frame in whole(rig.drain(), DISK):
                (clear if frame[4:] == CLEAR else ciphered).add(code)
            reset(rig)
    assert ciphered == {way.write for way in WAYS}
    # TRIM, WRITE LOG, TRUSTED SEND, DOWNLOAD MICROCODE and the passwords.
    assert clear == {0x06, 0x64, 0x3F, 0x57, 0x5E, 0x5F, 0x92, 0x93, 0xF1, 0xF2, 0xF4, 0xF6}


@pytest.mark.parametrize(
    "frame",
    [
        pytest.param(command(0x3A, 0, 1), id="WRITE STREAM DMA"),
        pytest.param(command(0x32, 0, 1), id="WRITE LONG"),
        pytest.param(command(0xA0), id="PACKET"),
        pytest.param(command(0x3F, 0xE0, 1), id="SCT by WRITE LOG"),
        pytest.param(command(0xB0, 0xC24FE1, 1, feature=0xD6), id="SCT by SMART"),
        pytest.param(command(0x64, 0xE0, 0x200, feature=1), id="SCT by a queued WRITE LOG"),
        pytest.param(command(0xCA, 1, 1, device=0xA0), id="cylinder, head and sector"),
        pytest.param(b"\x27\x81" + command(0x35, 0, 1)[2:], id="port multiplier"),
    ],
)
def test_a_write_that_it_cannot_follow_is_aborted(rig, frame):
    assert_refused(rig, frame)
    assert_works(rig)


# ---- Transfers that go wrong

WRITING = [(HOST, sector_command(DMA, True, 0, 2)), (DISK, ACTIVATE)]
READING = [(HOST, sector_command(DMA, False, 0, 2))]
QUEUEING = [(HOST, sector_command(QUEUED, True, 0, 2, tag=3)), (DISK, status())]
FAULTS = {
    "data without a command": ([], HOST, DATA + CLEAR),
    "data before the disk asks": (WRITING[:1], HOST, DATA + CLEAR),
    "data against the direction": (READING, HOST, DATA + CLEAR),
    "data from the disk in a write": (WRITING, DISK, DATA + CLEAR),
    "too much to write": (WRITING, HOST, DATA + CLEAR * 2 + bytes(4)),
    "too much read": (READING, DISK, DATA + CLEAR * 3),
    "an empty frame": (WRITING, HOST, DATA),
    "a bad CRC": (WRITING, HOST, DATA + CLEAR * 2, BROKEN),
    "a bad CRC in a read": (READING, DISK, DATA + CLEAR * 2, BROKEN),
    "a bad CRC in other data": ([(HOST, command(IDENTIFY))], DISK, DATA + CLEAR, BROKEN),
    "success too early": (READING, DISK, status()),
    "TRIM while a write waits for data": (WRITING, HOST, command(TRIM, count=1)),
    "TRIM while the queue holds a write": (QUEUEING, HOST, command(TRIM, count=1)),
    "an unknown command in the queue": (QUEUEING, HOST, command(0x66)),
    "a tag in use": (QUEUEING, HOST, command(0x64, count=3 << 3, feature=1)),
    "a tag not in use": (QUEUEING, DISK, dma_setup(4, True, 512)),
    "a setup against the direction": (QUEUEING, DISK, dma_setup(3, False, 512)),
    "a setup past the end": (QUEUEING, DISK, dma_setup(3, True, 1024, offset=512)),
    "a setup within a sector": (QUEUEING, DISK, dma_setup(3, True, 512, offset=16)),
    "a setup of no data": (QUEUEING, DISK, dma_setup(3, True, 0)),
    "a setup in a transfer": (
        [*QUEUEING, (DISK, dma_setup(3, True, 512))],
        DISK,
        dma_setup(3, True, 512),
    ),
    "completion too early": ([*QUEUEING, (DISK, dma_setup(3, True, 512))], DISK, device_bits(8)),
    "an invitation to no write": (READING, DISK, ACTIVATE),
    "a PIO setup against the direction": (READING, DISK, frames.pio_setup(True, 512, BUSY)),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_halts_the_bridge_until_a_reset(rig, name):
    before, *last = FAULTS[name]
    for side, frame in before:
        rig.cross(side, frame)
    rig.send(*last)
    assert_halts(rig)
    assert rig.registers.read("faults")["count"] == 1
    assert_works(rig)


def test_a_software_reset_in_the_middle_of_a_block(rig):
    for side, frame in WRITING:
        rig.cross(side, frame)
    assert rig.to_disk([CLEAR[:24]], invited=True) == encrypted(0, CLEAR)[:16]
    rig.cross(HOST, frames.control(True))
    rig.send(DISK, ACTIVATE)
    rig.send(DISK, DATA + CLEAR)
    assert rig.drain() == []
    rig.cross(HOST, frames.control(False))
    assert_works(rig)


@pytest.mark.parametrize("side", [HOST, DISK])
def test_a_link_reset_at_any_cycle_of_a_frame(rig, side):
    """The frame ends in what looks like a command and a status, which must not come alive."""
    bait = command(TRIM, count=1) if side == DISK else status()
    for cycle in range(140):
        for sender, frame in WRITING if side == DISK else READING:
            rig.cross(sender, frame)
        rig.send(1 - side, DATA + CLEAR[: -len(bait)] + bait)
        rig.board.idle(cycle)
        rig.send(side, bytes(4), RESET)
        left = rig.drain()
        assert [packet.stream for packet in left if packet.user & RESET] == [1 - side]
        assert whole(left, HOST) == whole(left, DISK) == []
        assert_works(rig)


@pytest.mark.parametrize("writes", [False, True])
def test_erasing_the_key_at_any_cycle_of_a_transfer(rig, writes):
    """Every word that leaves is right, and the host hears of it."""
    stored = encrypted(0, CLEAR * 2)
    sender, sent, right = (HOST, CLEAR * 2, stored) if writes else (DISK, stored, CLEAR * 2)
    for cycle in [*range(60), *range(240, 310)]:
        for side, frame in WRITING if writes else READING:
            rig.cross(side, frame)
        rig.send(sender, DATA + sent)
        rig.board.idle(cycle)
        rig.erase()
        left = rig.drain()
        assert whole(left, HOST)[-1] == HALT
        for data, user, *_ in left:
            assert (DATA + right).startswith(data[:-4]) if user else data in (HALT, DATA + right)
        reset(rig)
        assert_refused(rig, sector_command(DMA, writes, 0, 1))
        rig.load(KEY)
    assert_works(rig)


def test_nothing_that_came_of_a_key_can_be_read_or_outlasts_its_erasure(everything):
    """Bridges that differ only in their key are alike on the bus, and once erased, all over."""
    rigs = [Rig(Simulator(replace(XTS, exposed=("*.*",)))) for _ in range(2)]
    for rig, key in zip(rigs, (KEY, KEY[::-1]), strict=True):
        rig.load(key)
        rig.write(DMA, 5, [CLEAR * 2])
        rig.read(DMA, 5, [CLEAR * 2])
        rig.board.pace(1, 0, 50)  # so that other words reach both registers of each output
        for _ in range(4):
            rig.cross(HOST, command(FLUSH))
            rig.cross(DISK, status())
    first, second = (rig.board for rig in rigs)
    assert first.read(0, 64) == second.read(0, 64)
    assert everything(first) != everything(second)
    for rig in rigs:
        rig.erase()
    assert everything(first) == everything(second)
