"""The blocks from the line to the clients, each alone."""

import random

import cocotb
from beats import (
    CLAIM,
    CLEAR,
    FRAME,
    LINE,
    clear_beats,
    header_and_payload,
    out_of_slot,
    rows,
)
from cocotb.triggers import RisingEdge
from line_format import (
    HEADER,
    MAX_FRAME,
    MAX_PAYLOAD,
    TAG,
    Key,
    Unpacker,
    header,
    identity,
    pack,
    well_formed,
)
from payloads import (
    ABANDONED,
    BAD,
    ORPHANED,
    WRONG_SIZE,
    opaque_cells,
    random_cells,
    with_line_faults,
)
from rig import Rig, flat, paced
from streams import CORE_PS, MacSink, MacSource, check, is_subsequence

ACCEPTED, MALFORMED, BAD_TAG, NO_KEY, REPLAYED = (1 << bit for bit in reversed(range(5)))


def line_buffer(dut, gaps=0, pressure=0):
    rig = Rig(dut.line_buffer, gaps, pressure)
    return rig, rig.source("line", MacSource), rig.sink("out")


def queued_cells(sink):
    """What left the line buffer, with None for each cell that it marked as malformed."""
    cells = []
    for packet in sink.take():
        *others, last = map(LINE.parse, packet)
        data = b"".join(beat.data for beat in others) + last.data[: 4 * last.words]
        assert others and last.words and len(data) <= HEADER + MAX_PAYLOAD + TAG
        cells.append(None if last.malformed else data)
    return cells


@check()
@paced
async def the_line_buffer_passes_cells_and_marks_or_drops_all_else(dut, gaps, pressure):
    rig, line, sink = line_buffer(dut, gaps, pressure)
    await rig.reset_with_data_queued(lambda: line.put(*opaque_cells(10, 3000)))
    sizes = (MAX_PAYLOAD, MAX_PAYLOAD + 4, 12_000)
    frames = with_line_faults(opaque_cells(200, 200), 0.5)
    frames += flat(opaque_cells(1, size, shortest=size) for size in sizes)
    random.shuffle(frames)
    line.put(*frames)
    await rig.drain()
    cells, good = queued_cells(sink), list(filter(well_formed, frames))
    assert list(filter(None, cells)) == good
    assert cells.count(None) + rig.count("not_a_cell") == len(frames) - len(good)
    assert rig.count("overflowed") == 0


@check()
async def the_line_buffer_drops_whole_cells_when_it_is_full(dut):
    rig, line, sink = line_buffer(dut)
    await rig.reset()
    sink.pace(0.85)
    cells = opaque_cells(30, MAX_PAYLOAD) + opaque_cells(8, MAX_PAYLOAD, shortest=MAX_PAYLOAD)
    cells += flat(opaque_cells(8, 100) + opaque_cells(1, 9000, shortest=9000) for _ in range(6))
    line.put(*cells)
    await rig.fill()
    sink.pace(0)
    await rig.drain()
    kept = queued_cells(sink)
    assert is_subsequence(kept, cells) and sum(map(len, kept)) > 110 * 1024
    assert rig.count("overflowed") == len(cells) - len(kept) > 0


def line_beats(cell, malformed=False):
    return [LINE(malformed=malformed, words=len(row) // 4, data=row) for row in rows(cell)]


@check()
@paced
async def the_deframer_parts_header_payload_and_tag(dut, gaps, pressure):
    rig = Rig(dut.deframer, gaps, pressure)
    source, sink, tags = rig.source("in"), rig.sink("out"), rig.sink("tags", pushes_back=False)
    dut.deframer.live.value = 0b1011
    await rig.reset_with_data_queued(lambda: source.put(*map(line_beats, opaque_cells(9, 900))))
    cells = opaque_cells(300, 260) + opaque_cells(1, MAX_PAYLOAD, 0, shortest=MAX_PAYLOAD)
    marked = [(cell, random.random() < 0.2) for cell in cells]
    source.put(*(line_beats(*entry) for entry in marked))
    await rig.drain()
    keyed = [(cell, malformed) for cell, malformed in marked if identity(cell)[0] != 2]
    assert list(map(header_and_payload, sink.take())) == [cell[:-TAG] for cell, _ in keyed]
    assert flat(tags.take()) == [CLAIM(malformed=bad, data=cell[-TAG:]) for cell, bad in keyed]
    keyless = [malformed for cell, malformed in marked if identity(cell)[0] == 2]
    counts = [rig.count(name) for name in ("claims", "no_key", "unusable")]
    assert counts == [len(keyed), keyless.count(False), keyless.count(True)]


def cells_with_verdicts(number, longest):
    """Each cell's beats from a module, the line's claim, the verdict, and what it would release."""
    key, last_pn, entries = 0, None, []
    for _ in range(number):
        verdict = random.choices((ACCEPTED, MALFORMED, BAD_TAG, NO_KEY, REPLAYED), (6, 1, 1, 1, 1))[
            0
        ]
        if last_pn and random.random() < 0.2:
            key, last_pn = (key + 1) % 3, None
        pn = (last_pn or 0) + random.choice((1, 1, 1, 2, 2**20))
        if verdict == REPLAYED:
            pn = random.choice((0, last_pn or 0, random.randint(0, last_pn or 0)))
        cell = header(3 if verdict == NO_KEY else key, pn) + opaque_cells(1, longest)[0][HEADER:]
        aborted = verdict == BAD_TAG and random.random() < 0.4
        wrong_bit = (verdict == BAD_TAG and not aborted) << random.randrange(8 * TAG)
        claim = CLAIM(malformed=verdict == MALFORMED, data=cell[-TAG:]) ^ wrong_bit
        released = (cell[HEADER:-TAG], pn - 1 == last_pn)
        entries.append((out_of_slot(cell, aborted), claim, verdict, released))
        last_pn = pn if verdict == ACCEPTED else last_pn
    return entries


class Verifier(Rig):
    def __init__(self, dut, gaps=0, pressure=0):
        super().__init__(dut.verifier, gaps, pressure)
        self.tags, self.cells = self.source("tags").pace(0), self.source("in")
        self.out, self.verdicts = self.sink("out"), self.sink("verdicts", pushes_back=False)

    def claim(self, entries):
        self.tags.put([claim for _, claim, _, _ in entries])

    async def offer(self, entries):
        """As in the shell, the claims are ahead of their cells, by no more than 32."""
        for at in range(0, len(entries), 32):
            self.claim(entries[at : at + 32])
            await self.cycles(4)
            self.cells.put(*(beats for beats, *_ in entries[at : at + 32]))
            await self.cells.wait()

    async def expect(self, entries):
        await self.drain()
        assert flat(self.verdicts.take()) == [verdict for _, _, verdict, _ in entries]
        released = []
        for packet in self.out.take():
            beats = list(map(CLEAR.parse, packet))
            data = b"".join(beat.data[: 4 * beat.words_left] for beat in beats)
            released.append((data, beats[0].follows))
        assert released == [due for _, _, verdict, due in entries if verdict == ACCEPTED]


@check()
@paced
async def the_verifier_releases_only_cells_that_are_authentic_and_new(dut, gaps, pressure):
    rig = Verifier(dut, gaps, pressure)

    def some_cells():
        rig.claim(entries := cells_with_verdicts(30, 1000))
        rig.cells.put(*(beats for beats, *_ in entries))

    await rig.reset_with_data_queued(some_cells)
    await rig.offer(entries := cells_with_verdicts(300, 200))
    await rig.expect(entries)


@check()
@cocotb.parametrize((("number", "longest"), [(1200, 48), (25, MAX_PAYLOAD)]))
async def the_verifier_pauses_the_module_in_time(dut, number, longest):
    rig = Verifier(dut)
    await rig.reset()
    rig.out.hold()
    offering = cocotb.start_soon(rig.offer(entries := cells_with_verdicts(number, longest)))
    await RisingEdge(dut.verifier.pause)
    await rig.cycles(700)
    assert not offering.done()
    rig.out.release()
    await offering
    await rig.expect(entries)


def joined(beats):
    frames, data = [], None
    for beat in map(FRAME.parse, beats):
        data = (b"" if beat.first else data) + beat.data
        if beat.last:
            assert 0 <= len(data) - beat.bytes < 64
            frames.append((beat.port, data[: beat.bytes]))
            data = None
    return frames


@check()
@cocotb.parametrize(gaps=[0, 0.5])
async def parser_and_reassembler_find_the_frames_that_the_model_finds(dut, gaps):
    rig, model = Rig(dut.unpacker, gaps), Unpacker()
    source, sink = rig.source("in"), rig.sink("out")
    long_frames = pack([(0, bytes(5000))] * 4, 200)
    await rig.reset_with_data_queued(lambda: source.put(*(clear_beats(c, 1) for c in long_frames)))
    # The first cell would finish the frame that the reset cut off.
    cells = random_cells(Key("xor", bytes(32), 0), 1200)
    for clear in (long_frames[-1], *(cell[HEADER:-TAG] for cell in cells)):
        follows = clear is long_frames[-1] or random.random() < 0.95
        source.put(clear_beats(clear, follows))
        model.unpack(clear, follows)
    await rig.drain()
    assert joined(flat(sink.take())) == model.frames
    counts = [int(dut.unpacker.counts_q[kind].value) for kind in range(4)]
    assert counts == [model.counts[name] for name in (BAD, ORPHANED, ABANDONED, WRONG_SIZE)]
    assert all(counts)


@check()
async def the_parser_keeps_up_with_a_line_full_of_frames_of_any_size(dut):
    rig = Rig(dut.unpacker)
    source, sink = rig.source("in"), rig.sink("out")
    await rig.reset()
    for size in (60, 61, 64, 65, 69, 125):
        frames = [(0, random.randbytes(size)) for _ in range(400)]
        source.put(*(clear_beats(clear, 1) for clear in pack(frames)))
        # The time in which ten clients bring these frames, and some for the way through.
        await rig.cycles(len(frames) * (size + 24) * 80 // CORE_PS + 20)
        assert joined(flat(sink.take())) == frames


def frame_beats(data, ends=True):
    parts = rows(data)
    return [
        FRAME(first=at == 0, last=ends and at == len(parts) - 1, bytes=len(data), data=row)
        for at, row in enumerate(parts)
    ]


def egress(dut, gaps=0, pressure=0):
    rig = Rig(dut.egress, gaps, pressure)
    return rig, rig.source("in"), rig.sink("client", MacSink, "far_clk")


@check()
@paced
async def egress_sends_finished_frames_without_a_gap(dut, gaps, pressure):
    rig, source, client = egress(dut, gaps, pressure)
    await rig.reset_with_data_queued(lambda: source.put(*[frame_beats(bytes(900))] * 20))
    frames = [random.randbytes(size) for size in random.sample(range(14, 140), 126)]
    for data in frames:
        if random.random() < 0.2:
            source.put(frame_beats(bytes(random.randint(1, 300)), ends=False))
        source.put(frame_beats(data))
    await rig.drain()
    assert client.take() == frames
    assert (rig.count("stored"), rig.count("overflowed")) == (len(frames), 0)


@check()
async def egress_drops_whole_frames_when_it_is_full(dut):
    """The client goes on taking, so room comes back in the middle of frames that did not fit."""
    rig, source, client = egress(dut)
    await rig.reset()
    sizes = [MAX_FRAME] * 7 + [random.choice((14, 64, 65, 700, 2000)) for _ in range(150)]
    frames = [random.randbytes(size) for size in sizes]
    source.put(*map(frame_beats, frames))
    await rig.drain()
    kept = client.take()
    assert is_subsequence(kept, frames) and sum(map(len, kept)) > 62 * 1024
    assert rig.count("stored") == len(kept)
    assert rig.count("overflowed") == len(frames) - len(kept) > 0
