"""The cells that the blocks are made of."""

import random

import cocotb
from beats import Layout
from cocotb.triggers import RisingEdge
from rig import Rig, flat, paced
from streams import CORE_PS, check

RUN = Layout(first=1, last=1, start=4, count=5, meta=8, data=512)
PACKED = Layout(first=1, last=1, count=5, meta=8, data=512)


def packets(number, longest=16):
    sizes = random.choices(range(1, longest + 1), k=number)
    return [[random.getrandbits(16) for _ in range(size)] for size in sizes]


async def fills_and_loses_nothing(rig, source, sink, capacity):
    await rig.reset_with_data_queued(lambda: source.put(*packets(30)))
    sent = packets(60)
    source.put(*sent)
    await rig.drain()
    assert sink.take() == sent

    sink.hold()
    await rig.cycles(20)
    sent = [[number] for number in range(capacity + 10)]
    source.put(*sent)
    while source.bus.tready.value or not source.bus.tvalid.value:
        await rig.cycles(20)
    await rig.cycles(100)
    # One more is on offer, and a few may sit in output registers.
    assert capacity < len(sent) - source.count() <= capacity + 3
    sink.release()
    await rig.drain()
    assert sink.take() == sent


@check()
@paced
@cocotb.parametrize((("name", "size"), [("stage", 1), ("spill", 2), ("small", 16), ("large", 128)]))
async def a_buffer_keeps_every_entry_in_order(dut, gaps, pressure, name, size):
    rig = Rig(dut.buffers, gaps, pressure)
    source, sink = rig.source(f"{name}_in"), rig.sink(f"{name}_out")
    await fills_and_loses_nothing(rig, source, sink, size)
    if not gaps and not pressure:
        source.put(range(300))
        await rig.cycles(300 + 8)
        assert sink.take() == [list(range(300))], "an entry every cycle"


@check()
@paced
@cocotb.parametrize(far_ps=[700, CORE_PS + 1, 6400, 14_001])
async def a_crossing_keeps_every_entry_in_order(dut, gaps, pressure, far_ps):
    rig = Rig(dut.crossing, gaps, pressure, far_ps)
    await fills_and_loses_nothing(rig, rig.source("in"), rig.sink("out", clock="far_clk"), 16)


@check()
@cocotb.parametrize(far_ps=[700, CORE_PS - 1, 14_001])
async def a_crossing_counter_is_late_but_never_ahead(dut, far_ps):
    rig, pins = Rig(dut.crossing, far_ps=far_ps), dut.crossing
    pins.increment.value = 0
    await rig.reset()

    async def watch():
        while True:
            await RisingEdge(pins.far_clk)
            lag = (int(pins.near_count.value) - int(pins.far_count.value)) % 1024
            assert lag <= 4 * far_ps / CORE_PS + 2

    cocotb.start_soon(watch())
    steps = [random.random() < 0.8 for _ in range(1500)]
    for step in [*steps, *[False] * 30]:
        pins.increment.value = step
        await RisingEdge(pins.clk)
    assert int(pins.far_count.value) == sum(steps) % 1024


@check()
@paced
async def only_committed_packets_leave_and_without_a_gap(dut, gaps, pressure):
    rig = Rig(dut.commit, gaps, pressure)
    source, sink = rig.source("in"), rig.sink("out")
    await rig.reset_with_data_queued(lambda: source.put(*packets(30)))
    sent = [(packet, random.random() < 0.4) for packet in packets(150)]
    source.put(*([discard << 16 | entry for entry in packet] for packet, discard in sent))
    await rig.drain()
    assert sink.take() == [packet for packet, discard in sent if not discard]
    assert int(dut.commit.level.value) == 0


def runs_of_a_packet(meta, ends):
    runs, words, number = [], b"", random.choice((1, 1, 2, 3, 8))
    for index in range(number):
        longest = 16 if index else 15
        count = random.choice((0, longest, random.randint(0, longest), -len(words) // 4 % 16))
        start, data = random.randint(0, min(15, 16 - count)), random.randbytes(64)
        first, last = index == 0, ends and index == number - 1
        runs.append(RUN(first=first, last=last, start=start, count=count, meta=meta, data=data))
        words += data[4 * start : 4 * (start + count)]
    return runs, words


@check()
@cocotb.parametrize(gaps=[0, 0.4])
async def the_word_packer_joins_runs_of_any_place_and_length(dut, gaps):
    rig = Rig(dut.word_packer, gaps)
    source, sink = rig.source("in"), rig.sink("out")
    await rig.reset_with_data_queued(
        lambda: source.put(*(runs_of_a_packet(0, True)[0] for _ in range(100)))
    )
    expected = []
    for meta in random.choices(range(256), k=600):
        runs, words = runs_of_a_packet(meta, ends := random.random() < 0.85)
        source.put(runs)
        expected += [(meta, words)] * ends
    await rig.drain()
    found, words = [], None
    for beat in map(PACKED.parse, flat(sink.take())):
        assert beat.last or beat.count == 16
        words = (b"" if beat.first else words) + beat.data[: 4 * beat.count]
        if beat.last:
            found.append((beat.meta, words))
            words = None
    assert found == expected


@check()
@cocotb.parametrize(gaps=[0, 0.7])
async def the_collector_starves_no_input(dut, gaps):
    rig = Rig(dut.collector, gaps)
    sources = [rig.source(dut.collector[f"gen_input[{index}]"]["in"]) for index in range(5)]
    sink = rig.sink("out")
    await rig.reset_with_data_queued(lambda: [source.put(range(100)) for source in sources])
    sent = [random.sample(range(2**16), 100) for _ in sources]
    for source, entries in zip(sources, sent, strict=True):
        source.put(entries)
    await rig.drain()
    merged = [divmod(beat, 2**16) for beat in flat(sink.take())]
    assert [[entry for at, entry in merged if at == index] for index in range(5)] == sent
    if not gaps:
        # While all five have entries, none waits for three whole rounds.
        for start in range(300):
            assert len({at for at, _ in merged[start : start + 15]}) == 5


@check()
@cocotb.parametrize(gaps=[0, 0.5])
async def the_counter_bank_adds_into_64_bits(dut, gaps):
    rig = Rig(dut.counters, gaps)
    source = rig.source("in")
    await rig.reset_with_data_queued(lambda: source.put(n % 10 << 32 | n for n in range(300)))
    totals = [0] * 16
    for index in random.choices((0, 1, 2, 3, 4, 5, 7, 8, 9), k=150):
        for _ in range(random.choice((1, 1, 4))):
            amount = random.choice((0, 1, 2**32 - 1, random.getrandbits(32)))
            source.put([index << 32 | amount])
            totals[index] += amount
    await rig.drain()
    for index, total in enumerate(totals):
        dut.counters.read_index.value = index
        await rig.cycles(4)
        assert int(dut.counters.value.value) == total


@check()
async def the_maximum_follows_its_inputs_up_and_down(dut):
    rig = Rig(dut.counters)
    await rig.reset()
    for place in random.sample(list(range(10)) * 3, 30):
        largest = random.randrange(1, 1024)
        for index in range(10):
            dut.counters["values"][index].value = (
                largest if index == place else random.randrange(largest)
            )
        await rig.cycles(random.randint(25, 35))
        assert int(dut.counters.maximum.value) == largest
