"""The blocks from the clients to the line, each alone."""

import random
import struct

import cocotb
from beats import (
    ARRIVAL,
    DAMAGED,
    OVERFLOWED,
    SLOT,
    STORED,
    WRONG_SIZE,
    header_and_payload,
    into_slot,
    out_of_slot,
)
from line_format import (
    DESTINATION,
    FCS,
    HEADER,
    MAX_CELL,
    MAX_FRAME,
    MAX_PAYLOAD,
    MIN_FRAME,
    PORTS,
    SOURCE,
    TAG,
    Unpacker,
    by_port,
    header,
)
from payloads import opaque_cells
from rig import Rig, flat, paced
from streams import CORE_PS, MacSink, MacSource, check

READ, FREE = 2, 1


def row_count(size):
    """A frame takes a word for its record's header too."""
    return (4 + size + 63) // 64


class Ingress(Rig):
    def __init__(self, dut, gaps=0, pressure=0):
        super().__init__(dut.ingress, gaps, pressure)
        self.client = self.source("client", MacSource, "far_clk")
        self.command = self.source("command")
        self.arrivals, self.rows = self.sink("arrivals"), self.sink("rows", pushes_back=False)

    async def fetch(self):
        """The fate of each frame that has arrived, and those that were stored."""
        await self.drain()
        arrivals = list(map(ARRIVAL.parse, flat(self.arrivals.take())))
        sizes = [arrival.bytes for arrival in arrivals if arrival.fate == STORED]
        assert int(self.pins.level.value) == sum(map(row_count, sizes))
        self.command.put(*([READ | FREE] * row_count(size) for size in sizes))
        await self.drain()
        data = b"".join(row.to_bytes(64, "little") for row in flat(self.rows.take()))
        frames = []
        for size in sizes:
            frames.append(data[4 : 4 + size])
            assert not any(data[4 + size :][: -size % 4])
            data = data[64 * row_count(size) :]
        return [arrival.fate for arrival in arrivals], frames


@check()
@paced
async def ingress_stores_good_frames_and_reports_every_frame(dut, gaps, pressure):
    rig = Ingress(dut, gaps, pressure)
    await rig.reset_with_data_queued(lambda: rig.client.put(*[bytes(100)] * 10))
    # Runts follow the sizes that spill into another row.
    sizes = [*random.sample(range(14, 140), 126), *flat((61 + n % 4, n) for n in range(1, 18))]
    fates, kept = [], []
    for size in sizes:
        data, damaged = random.randbytes(size), size >= MIN_FRAME and random.random() < 0.15
        rig.client.put(data, damaged=damaged)
        fates.append(WRONG_SIZE if size < MIN_FRAME else DAMAGED if damaged else STORED)
        kept += [data] * (fates[-1] == STORED)
    assert await rig.fetch() == (fates, kept)


@check()
async def ingress_drops_whole_frames_when_it_is_full(dut):
    rig = Ingress(dut)
    await rig.reset()
    for last_size in (60, 64):
        frames = [random.randbytes(size) for size in (*[MAX_FRAME] * 4, 3000, *[last_size] * 20)]
        rig.client.put(*frames)
        fates, kept = await rig.fetch()
        assert fates[:6] == [STORED] * 3 + [OVERFLOWED, STORED, STORED] and fates[-1] == OVERFLOWED
        assert kept == [data for data, fate in zip(frames, fates, strict=True) if fate == STORED]
        assert 510 <= sum(row_count(len(data)) for data in kept) <= 512


@check()
async def ingress_drops_frames_whose_arrival_it_cannot_report(dut):
    rig = Ingress(dut)
    await rig.reset()
    rig.arrivals.hold()
    frames = [random.randbytes(random.randint(14, 130)) for _ in range(60)]
    rig.client.put(*frames)
    await rig.fill()
    await rig.cycles(20)
    rig.arrivals.release()
    fates, kept = await rig.fetch()
    assert 16 <= len(kept) < len(frames) and kept == frames[: len(kept)]
    assert fates == [STORED] * len(kept) + [OVERFLOWED] * (len(frames) - len(kept))


def address_line(pins):
    pins.source.value, pins.destination.value = int.from_bytes(SOURCE), int.from_bytes(DESTINATION)


class Packer(Rig):
    def __init__(self, dut, gaps=0, pressure=0, limit=MAX_CELL):
        super().__init__(dut.packer, gaps, pressure)
        self.ports = [self.source(self.pins[f"gen_port[{port}]"]["in"]) for port in range(PORTS)]
        self.out, self._limit, self._rows = self.sink("out"), limit, None
        self.pins.sending.value, self.pins.limit.value = 1, limit
        address_line(self.pins)

    async def reset(self):
        await super().reset()
        self._rows = [0] * PORTS

    def arrive(self, port, size):
        """Returns the port, and the frame that the rig's rows make up."""
        self.ports[port].put([ARRIVAL(fate=STORED, bytes=size)])
        rows = range(self._rows[port], self._rows[port] + row_count(size))
        self._rows[port] = rows.stop
        data = b"".join(struct.pack("<BHB", lane, row, port) for row in rows for lane in range(16))
        return port, data[4 : 4 + size]

    async def unpacked(self):
        await self.drain(quiet_cycles=400)
        cells, unpacker = list(map(header_and_payload, self.out.take())), Unpacker()
        for pn, cell in enumerate(cells, 1):
            assert cell[:HEADER] == header(2, pn) and len(cell) + TAG + FCS <= self._limit
            unpacker.unpack(cell[HEADER:], follows=True)
        assert not unpacker.counts
        return cells, by_port(unpacker.frames)


@check()
@paced
@cocotb.parametrize(limit=[1200, MAX_CELL])
async def mux_planner_and_packer_put_every_stored_frame_into_cells(dut, gaps, pressure, limit):
    rig = Packer(dut, gaps, pressure, limit)
    await rig.reset_with_data_queued(lambda: [rig.arrive(port, 3000) for port in range(PORTS)])
    frames = []
    for port in random.choices(range(PORTS), k=350):
        if random.random() < 0.1:
            rig.ports[port].put([ARRIVAL(fate=random.randint(1, 3), bytes=100)])
        longest = random.choices((70, 300, MAX_FRAME), (50, 48, 2))[0]
        frames.append(rig.arrive(port, random.randint(MIN_FRAME, longest)))
    cells, found = await rig.unpacked()
    assert found == by_port(frames)
    assert max(map(len, cells)) + TAG + FCS == limit


@check()
async def the_planner_keeps_up_with_the_frames_that_waste_most_of_a_row(dut):
    """Ten ports bring 294 M rows a second at 65 bytes, and the clock has 322 M cycles."""
    rig = Packer(dut)
    await rig.reset()
    frames = [rig.arrive(index % PORTS, 61) for index in range(1500)]
    await rig.cycles(100)
    before = rig.count("rows")
    await rig.cycles(2500)
    assert rig.count("rows") - before > 2500 * 294.2 / 322.2
    assert (await rig.unpacked())[1] == by_port(frames)


@check()
async def cells_grow_with_the_load_and_keep_to_the_line_s_rate(dut):
    rig, mean_sizes = Packer(dut), []
    # 1,000 bytes take 26 cycles on the line, so the last load is far too much.
    for interval in (100, 28, 27, 5):
        await rig.reset()
        for index in range(3000 // interval):
            rig.arrive(index % PORTS, 1000)
            await rig.cycles(interval)
        sizes = [len(header_and_payload(beats)) + TAG for beats in rig.out.take()]
        line_bytes = 3000 * CORE_PS // 80
        assert sum(size + FCS + 20 for size in sizes) < line_bytes + 2 * MAX_CELL
        mean_sizes.append(sum(sizes) / len(sizes))
    light, heavy, heavier, overload = mean_sizes
    assert light < 1100 and 1300 < heavy < heavier < 9000 < overload


@check()
async def without_a_key_the_planner_frees_the_rows_of_whole_frames(dut):
    rig = Packer(dut, gaps=0.3)
    rig.pins.sending.value = 0
    await rig.reset()
    for port in random.choices(range(PORTS), k=50):
        rig.arrive(port, random.randint(MIN_FRAME, 400))
    assert await rig.unpacked() == ([], {}) and rig.count("dropped") == 50
    rig.pins.sending.value = 1
    frames = [rig.arrive(port, 200) for port in range(PORTS)]
    assert (await rig.unpacked())[1] == by_port(frames)


@check()
@paced
async def the_router_returns_cells_in_order_from_slots_of_any_latency(dut, gaps, pressure):
    rig = Rig(dut.router, gaps, pressure)
    source, sink = rig.source("in"), rig.sink("out", pushes_back=False)
    slots = [dut.router[f"gen_slot[{slot}]"] for slot in range(2)]
    slots = [(rig.sink(slot.there), rig.source(slot.back)) for slot in slots]
    dut.router.slot_of.value = 0b0110
    await rig.reset_with_data_queued(lambda: source.put(*map(into_slot, opaque_cells(9, 200))))

    async def module(there, back, latency, numbers):
        async def finish(beats):
            await rig.cycles(latency)
            back.put(beats[1:])

        while True:
            beats = list((await there.recv()).tdata)
            assert header_and_payload(beats)[14] & 3 in numbers
            cocotb.start_soon(finish(beats))

    cocotb.start_soon(module(*slots[0], 2, (0, 3)))
    cocotb.start_soon(module(*slots[1], 300, (1, 2)))
    # The run under one number is more cells than the router can keep track of at once.
    numbers = [*random.choices(range(4), k=20), *[1] * 80, 0, 2]
    cells = [opaque_cells(1, 140, number)[0] for number in numbers]
    source.put(*map(into_slot, cells))
    await rig.drain(quiet_cycles=400)

    def essence(beats):
        beats = list(map(SLOT.parse, beats))
        return [(beat.number, beat.pn, beat.kind, beat.data[: beat.bytes]) for beat in beats]

    assert list(map(essence, sink.take())) == [essence(out_of_slot(cell)) for cell in cells]


def framer(dut, gaps=0, pressure=0):
    rig = Rig(dut.framer, gaps, pressure)
    address_line(dut.framer)
    return rig, rig.source("in"), rig.sink("line", MacSink)


@check()
@paced
async def the_framer_sends_whole_cells_without_a_gap(dut, gaps, pressure):
    rig, source, line = framer(dut, gaps, pressure)
    await rig.reset_with_data_queued(lambda: source.put(*map(out_of_slot, opaque_cells(20, 900))))
    cells = opaque_cells(150, 260) + opaque_cells(2, MAX_PAYLOAD, shortest=MAX_PAYLOAD)
    random.shuffle(cells)
    for cell in cells:
        if random.random() < 0.1:
            source.put(out_of_slot(opaque_cells(1, 130, shortest=0)[0], aborted=True))
        source.put(out_of_slot(cell))
    await rig.drain()
    assert line.take() == cells and rig.count("bytes") == sum(map(len, cells))


@check()
@cocotb.parametrize(size=[48, 88, MAX_PAYLOAD])
async def the_framer_pauses_the_module_in_time(dut, size):
    rig, source, line = framer(dut)
    await rig.reset()
    line.hold()
    cells = opaque_cells(700 // (size // 64 + 2) + 1, size, shortest=size)
    source.put(*map(out_of_slot, cells))
    await rig.cycles(1200)
    assert not source.idle()
    line.release()
    await rig.drain()
    assert line.take() == cells
