"""Frames between the MACs' models and a shell that the bench plays."""

import random

import cocotb
from card import ALL_PORTS, TICK_CYCLES, Card, cycles, until
from cocotb.triggers import FallingEdge, RisingEdge
from cocotb.utils import get_sim_time

PORT = 7
KINDS = ["client", "line"]


def beats(frame, width, error=False):
    """Each is {valid, last, error, keep, data}, with junk in the lanes that it does not use."""
    for start in range(0, len(frame), width):
        piece, last = frame[start : start + width], start + width >= len(frame)
        data = int.from_bytes(piece + random.randbytes(width - len(piece)), "little")
        flags = 4 | last << 1 | (last and error)
        yield (flags << width | (1 << len(piece)) - 1) << 8 * width | data


class Stream:
    """Collects whole frames in `good`, and counts those that end with the error flag."""

    def __init__(self, clock, signal, width):
        self.good, self.spoilt, self.partial = [], 0, b""
        cocotb.start_soon(self.watch(clock, signal, width))

    async def watch(self, clock, signal, width):
        while True:
            await FallingEdge(clock)
            beat = int(signal.value)
            flags, keep = divmod(beat >> 8 * width, 1 << width)
            if flags & 4:
                self.partial += beat.to_bytes(2 * width, "little")[: keep.bit_count()]
                if flags & 2:
                    self.good += [] if flags & 1 else [self.partial]
                    self.spoilt, self.partial = self.spoilt + (flags & 1), b""


class Port:
    def __init__(self, card, kind):
        dut, self.card, self.kind = card.dut, card, kind
        if kind == "line":
            self.clock, self.width, self.mac = dut.qsfp_clk_p, 64, dut.u_line.u_mac
            self.tx, rx, self.cable = dut.u_shell.line_tx_o, dut.line_rx, dut.qsfp_rx_p
            self.ready = lambda: dut.line_tx_ready.value
        else:
            self.clock, self.width, self.mac = dut.fmc_clk_p, 8, card.mac(PORT)
            self.tx, rx, self.cable = (
                dut.u_shell.client_tx_o[PORT],
                dut.client_rx[PORT],
                dut.fmc_rx_p,
            )
            self.ready = lambda: dut.client_tx_ready.value[PORT]
            cocotb.start_soon(self.reflect())
        self.sent = Stream(self.clock, self.mac.sent, self.width)
        self.received = Stream(self.clock, rx, self.width)

    async def reflect(self):
        while True:
            await FallingEdge(self.clock)
            self.mac.arriving.value = self.mac.sent.value

    async def send(self, stream):
        for beat in stream:
            await FallingEdge(self.clock)
            self.tx.value, stall = beat, 0
            while not self.ready():
                await FallingEdge(self.clock)
                stall += 1
                assert stall < 40, "the shell is held up"
        await FallingEdge(self.clock)
        self.tx.value = 0

    async def send_frames(self, frames):
        await self.send(beat for frame in frames for beat in beats(frame, self.width))
        await cycles(40)

    def plug(self, plugged):
        self.cable.value = {"line": 0xF * plugged, "client": ALL_PORTS ^ (not plugged) << PORT}[
            self.kind
        ]


async def start(dut, kind, **ppm):
    dut.u_shell.client_carrier_o.value, dut.u_shell.line_tx_o.value = 1, 0
    dut.u_shell.mute.value = dut.u_shell.config_o.value = 0
    card = Card(dut, **ppm)
    for port in range(10):
        dut.u_shell.client_tx_o[port].value = card.mac(port).arriving.value = 0
    return Port(await card.start(), kind)


@cocotb.test
@cocotb.parametrize(kind=KINDS)
async def short_frames_are_padded_with_zeros(dut, kind):
    port = await start(dut, kind)
    frames = [random.randbytes(size) for size in [*range(1, 140), 9596]]
    random.shuffle(frames)
    await port.send_frames(frames)
    assert port.sent.good == port.received.good == [frame.ljust(60, b"\0") for frame in frames]


@cocotb.test
async def no_client_data_stays_behind(dut):
    port = await start(dut, "client")
    await port.send_frames([b"\xff" * 61] * 20)
    assert len(port.received.good) == 20
    sender = dut.u_board[f"gen_client[{PORT}]"].u_port.u_sender
    for register in (sender.u_spill.spilled_q, sender.beat, sender.mac_o, dut.client_rx[PORT]):
        assert int(register.value) % 2**64 == 0


@cocotb.test
@cocotb.parametrize(kind=KINDS)
async def frames_leave_at_the_pace_of_the_wire(dut, kind):
    port = await start(dut, kind)
    frames = [random.randbytes(random.choice([14, 60, 61, 65, 129])) for _ in range(300)]
    began = get_sim_time("ns")
    await port.send(beat for frame in frames for beat in beats(frame, port.width))
    wire_bits = sum(8 * (max(len(frame), 60) + 24) for frame in frames)
    gigabits = wire_bits / (get_sim_time("ns") - began) * 1000
    await cycles(40)
    assert len(port.sent.good) == len(frames)
    assert gigabits >= {"client": 10, "line": 100}[kind]


@cocotb.test
@cocotb.parametrize(kind=KINDS)
async def a_frame_that_the_shell_spoils_or_abandons_is_spoilt(dut, kind):
    port = await start(dut, kind)
    whole = random.randbytes(70)
    for size in (port.width, 60, 300):
        await port.send(beats(bytes(size), port.width, error=True))
        await port.send_frames([whole])
    for count in (1, 2, 7, 8, 9):
        stream = list(beats(bytes(12 * port.width), port.width))
        await port.send(stream[:count])
        await cycles(10)
        await port.send(stream[count:])
        await port.send_frames([whole])
    assert (port.sent.good, port.sent.spoilt) == ([whole] * 8, 8)
    assert (port.received.good, port.received.spoilt) == ([whole] * 8, 8)


@cocotb.test
@cocotb.parametrize(("kind", KINDS), ("ppm", [-100, 100]))
async def a_pulled_cable_holds_nothing_up_and_resets_nothing(dut, kind, ppm):
    port = await start(dut, kind, fmc=ppm, qsfp=-ppm)
    starts, frames = await port.card.read("life", "starts"), []
    for _ in range(2):
        burst = [random.randbytes(random.randint(60, 25 * port.width)) for _ in range(30)]
        sending = cocotb.start_soon(port.send_frames(burst))
        await cycles(random.randint(30, 60))
        port.plug(False)
        await sending
        assert not port.received.partial, "the shell was left in the middle of a frame"
        up = await port.card.read("line", "up"), await port.card.read("clients", "up")
        assert up == ((0, ALL_PORTS) if kind == "line" else (1, ALL_PORTS ^ 1 << PORT))

        port.plug(True)
        await until(port.card.links_up)
        frames += [*burst, random.randbytes(100)]
        await port.send_frames(frames[-1:])
        assert port.sent.good[-1] == port.received.good[-1] == frames[-1]
    for stream in (port.sent, port.received):
        assert stream.good == [frame for frame in frames if frame in stream.good]
        assert stream.spoilt > 0
    assert await port.card.read("life", "starts") == starts


@cocotb.test
async def the_tail_of_a_frame_is_not_taken_for_a_frame(dut):
    port = await start(dut, "line")
    mac, received = port.card.mac(2), Stream(dut.fmc_clk_p, dut.client_rx[2], 8)
    dut.button.value = 1
    await cycles(10)
    dut.button.value = 0
    frames = [random.randbytes(9000), random.randbytes(60)]
    for frame in frames:
        for beat in beats(frame, 8):
            await FallingEdge(dut.fmc_clk_p)
            mac.arriving.value = beat
    await FallingEdge(dut.fmc_clk_p)
    mac.arriving.value = 0
    await cycles(10)
    assert (received.good, received.spoilt) == (frames[1:], 0)


@cocotb.test
async def faults_are_signalled_and_frames_dropped_meanwhile(dut):
    port = await start(dut, "client")
    for pin, fault, shown in (
        (dut.u_shell.client_carrier_o, 0, 0),
        (dut.fmc_rx_n, 1 << PORT, ALL_PORTS),  # a remote fault is answered with idles
    ):
        before, pin.value = pin.value, fault
        await cycles(10)
        assert dut.fmc_tx_p.value == shown
        await port.send_frames([bytes(100)] * 5)
        pin.value = before
        await cycles(10)
        await port.send_frames([b"\1" * 60])
    assert (port.sent.good, port.sent.spoilt) == ([b"\1" * 60] * 2, 0)


@cocotb.test
async def the_tick_follows_the_system_clock(dut):
    await start(dut, "line", qsfp=100)
    await RisingEdge(dut.tick)
    began = get_sim_time("us")
    for _ in range(200):
        await FallingEdge(dut.tick)
        fell = get_sim_time("us")
        await RisingEdge(dut.tick)
        assert get_sim_time("us") - fell > 8 * TICK_CYCLES - 7
    assert abs(get_sim_time("us") - began - 200 * 8 * TICK_CYCLES) < 4
