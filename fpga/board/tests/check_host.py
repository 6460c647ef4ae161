"""The host's accesses, whatever the clocks and the shell do, and loads through ICAPE3."""

import itertools
import random
import struct

import cocotb
from card import ALL_ONES, ALL_PORTS, Card, cycles, until
from cocotb.triggers import ClockCycles, FallingEdge, First, Timer, ValueChange
from icap import BLANK, bitstream

START, WORD, FINISH = 1 << 35, 1 << 34, 1 << 33
DONE, ERROR = 2, 1


async def start(dut, *missing, **ppm):
    dut.u_shell.client_carrier_o.value = 1
    dut.u_shell.mute.value = dut.u_shell.config_o.value = dut.u_shell.line_tx_o.value = 0
    for port in range(10):
        dut.u_shell.client_tx_o[port].value = 0
    return await Card(dut, **ppm).start(*missing)


async def shell_answers(card):
    word, written, read = random.getrandbits(31) + 128, *random.sample(range(0, 128, 4), 2)
    await card.access(written, word)
    return await card.access(read) == word + written - read


@cocotb.test
async def a_card_without_references_answers_and_starts_once_it_has_them(dut):
    card = await start(dut, "qsfp", "fmc")
    for clock, register, clocked in (("qsfp", "line", 1), ("fmc", "clients", ALL_PORTS)):
        assert await card.read("card_magic", "value") == int.from_bytes(b"v108")
        assert await card.read("life", "running") == await card.read(register, "clocked") == 0
        await card.access(4, 0)
        assert await card.access(0) == ALL_ONES
        card.clocks[clock].start()
        await cycles(1000)
        assert await card.read(register, "clocked") == clocked
    assert await shell_answers(card)


@cocotb.test
@cocotb.parametrize(ppm=[-100, 100])
async def accesses_cross_whole_and_leave_no_trace(dut, ppm):
    card = await start(dut, pcie=ppm, qsfp=-ppm)
    writer, reader = card.bus.write_if, card.bus.read_if
    for channel in (writer.aw_channel, writer.w_channel, writer.b_channel, reader.r_channel):
        channel.set_pause_generator(random.random() < 0.6 for _ in itertools.count())
    for _ in range(40):
        assert await shell_answers(card)

    await card.access(0, 0x12345678)
    for crossing in (dut.u_board.u_host.u_from_pcie, dut.u_board.u_host.u_to_core):
        assert crossing.held_q.value == crossing.taken_q.value == 0
    await card.bus.write(0, b"\xff\xff")
    for nowhere in (0x80, 0x800, 0x2000, 0xFFFFC):
        await card.access(nowhere, 1)
        assert await card.access(nowhere) == ALL_ONES
    assert await card.access(0) == 0x12345678


@cocotb.test
@cocotb.parametrize(clock=["qsfp", "fmc"])
async def a_clock_may_stop_at_any_point_of_an_access(dut, clock):
    card = await start(dut)
    for delay in range(0, 24, 2):
        starts = await card.read("life", "starts")
        access = cocotb.start_soon(card.access(8, random.choice([None, 1])))
        await ClockCycles(dut.system_clk_p, delay)
        card.clocks[clock].stop()
        await access
        await cycles(50)
        assert await card.access(8) == ALL_ONES
        card.clocks[clock].start()
        await until(lambda: dut.core_rst.value, step=1)
        await until(card.links_up)
        assert await card.read("life", "starts") == starts + 1
        assert await shell_answers(card)


@cocotb.test
async def a_shell_that_does_not_answer_is_answered_for_and_reset(dut):
    card = await start(dut)
    starts, dut.u_shell.mute.value = await card.read("life", "starts"), 1
    assert await card.access(0) == ALL_ONES
    dut.u_shell.mute.value = 0
    await until(card.links_up)
    assert await card.read("life", "starts") == starts + 1
    assert await shell_answers(card)


@cocotb.test
async def a_host_that_restarts_disturbs_nothing(dut):
    card = await start(dut)
    starts = await card.read("life", "starts")
    await card.write("clearing[5]", word=0xC1EA4)
    for delay in range(1, 48, 3):
        card.bus.init_read(0, 4)
        await ClockCycles(dut.pcie_clk_p, delay)
        dut.pcie_reset_n.value = 0
        await cycles(random.randint(2, 40))
        dut.pcie_reset_n.value = 1
        await cycles(6)
        assert await shell_answers(card)
    assert await card.read("life", "starts") == starts
    assert await card.read("clearing[5]", "word") == 0xC1EA4


async def load(card, slot, image, finish=True):
    """Returns the verdict, and whether the card notes that a load has landed."""
    dut, sides = card.dut, await card.read("landed", "sides")
    words = [WORD | word for (word,) in struct.iter_unpack("<I", image)]
    for step in [START, *words, *[FINISH] * finish]:
        await FallingEdge(dut.qsfp_clk_p)
        dut.u_shell.config_o.value = step | slot << 32
        await FallingEdge(dut.qsfp_clk_p)
        dut.u_shell.config_o.value = 0
        await ClockCycles(dut.qsfp_clk_p, 4)
    await First(ValueChange(dut.config_rsp), Timer(600_000 if finish else 1000, "us"))
    verdict = int(dut.config_rsp.value)
    changed = await card.read("landed", "sides") ^ sides
    assert changed in (0, 1 << slot)
    return verdict, bool(changed)


@cocotb.test
async def loads_land_or_fail_and_the_next_one_works(dut):
    card = await start(dut)
    events, held = card.icap.events, BLANK

    async def replace(slot=1):
        nonlocal held
        new = random.getrandbits(31) + 1
        events.clear()
        image = bitstream(slot, held, clearing=True) + bitstream(slot, new)
        assert await load(card, slot, image) == (DONE, True)
        assert events[-2:] == [("clear", slot, held), ("start", slot, new)]
        held = new
        return events[:-2]

    assert await replace() == []
    assert await replace() == []

    def clearing(**faults):
        return bitstream(1, held, clearing=True, **faults)

    assert await load(card, 1, clearing() + bitstream(1, 9, damaged=True)) == (ERROR, False)
    assert await replace() == ["abort"]

    events.clear()
    assert await load(card, 1, clearing(damaged=True) + bitstream(1, 9)) == (ERROR, False)
    assert events == ["error"], "the partial bitstream followed a clearing that had failed"
    assert await replace() == ["abort"]

    assert await load(card, 1, clearing() + bitstream(1, 9)[:-60]) == (ERROR, False)
    assert await replace() == ["abort"]

    dut.u_icap.AVAIL.value = 0
    assert await load(card, 1, clearing()) == (ERROR, False)
    dut.u_icap.AVAIL.value = 1
    await replace()

    # The driver dies, and the shell is reset, before and after the last word.
    for cut, lands in ((60, False), (4, True)):
        image = clearing() + bitstream(1, 9)[:-cut]
        assert await load(card, 1, image, finish=False) == (0, lands)
        dut.button.value = 1
        await cycles(10)
        dut.button.value = 0
        await until(card.links_up)
        held = 9 if lands else held
        assert await replace() == ["abort"]

    held = BLANK
    await replace(slot=0)
