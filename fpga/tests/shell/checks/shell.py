"""Drives qt_shell_bench: its MACs, its partitions, and what a driver does with its registers."""

import ctypes
import gzip
import random
import tempfile

import cocotb
from cocotb.triggers import RisingEdge
from line_format import DESTINATION, PORTS, SOURCE, Key, audit, by_port
from registers import Registers, codes
from streams import CLIENT_PS, CORE_PS, MacSink, MacSource, cycles, start_clock

from qtrunk.library import Bundle, Manifest
from qtrunk_fpga.module_build import LIBRARY

FOREVER = 2**32 - 1
LINE_COUNTERS = [
    name
    for name, code in codes("count").items()
    if codes("count")["accepted_cells"] <= code <= codes("count")["frames_dropped_size"]
]


def _open(module):
    """A module as `make setup` built it: its manifest, clock function and a model per slot."""
    bundle = Bundle.read(LIBRARY / module)
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(gzip.decompress(bundle.image))
        file.flush()
        code = ctypes.CDLL(file.name)
    code.qt_module_new.restype = ctypes.c_void_p
    clock = ctypes.cast(code.qt_module_clock, ctypes.c_void_p).value
    models = [code.qt_module_new() for _ in range(2)]
    return Manifest.model_validate_json(bundle.manifest), clock, models


# Verilator makes models only at time zero.
MODULES = {name: _open(name) for name in ("xor", "aes-gcm", "ascon")}


def frame(size):
    return random.randbytes(size)


def some_frames(number, longest=200, ports=range(PORTS)):
    return [(random.choice(ports), frame(random.randint(14, longest))) for _ in range(number)]


def _mask(directions):
    return sum(1 << codes("way")[way] for way in directions)


class Partition:
    """A slot from the module's side. `keys` lists what it got: direction, number and bytes."""

    def __init__(self, dut, slot):
        self.handle, self.manifest, self.keys = dut[f"gen_slot[{slot}]"].partition, None, []
        self._slot, self._clock = slot, dut.clk
        self.handle.model.value = 0
        self.handle.deaf_to_keys.value = 0
        self.handle.garbles_keys.value = 0
        self.stall()
        self.mute()

    def stall(self, *directions):
        self.handle.stalled.value = _mask(directions)

    def mute(self, *directions):
        self.handle.mute.value = _mask(directions)

    def hold(self, module):
        self.manifest, self.handle.clock_function.value, models = MODULES[module]
        self.handle.model.value = models[self._slot]

    async def watch_keys(self):
        pins, ways = self.handle, list(codes("way"))
        while True:
            await RisingEdge(pins.key_valid)
            await RisingEdge(self._clock)
            key = int(pins.key.value).to_bytes(32, "little")
            self.keys.append((ways[int(pins.key_direction.value)], int(pins.key_number.value), key))


class Shell:
    @classmethod
    async def start(cls, dut, *modules):
        """Resets the shell, and brings a module into service in each of the first slots."""
        self = cls(dut)
        await self.reset()
        for slot, module in enumerate(modules):
            self.slots[slot].hold(module)
            await self.commission(slot)
        return self

    def __init__(self, dut):
        self.dut, self.protection = dut, dut.u_shell.u_protection
        for signal in (dut.tick, dut.listen, dut.config_done, dut.config_error):
            signal.value = 0
        dut.rst.value = 1
        start_clock(dut.clk, CORE_PS)
        # Up to 800 ppm off. Each clock is another port's inverted, which halves the time steps.
        periods = random.sample(range(CLIENT_PS - 5, CLIENT_PS + 6), PORTS)
        for port, period in enumerate(periods):
            start_clock(dut.rx_clk[port], period)
            start_clock(dut.tx_clk[(port + 1) % PORTS], period, start_high=False)
        self.slots = [Partition(dut, slot) for slot in range(2)]
        self.line_in = MacSource(dut.line_in, dut.clk)
        self.clients_in = [
            MacSource(dut[f"gen_port[{port}]"].client_in, dut.rx_clk[port]) for port in range(PORTS)
        ]
        self.registers = None
        self._counted = {}

    def _attach(self):
        """Starts what watches outputs, which are random until the first reset."""
        dut = self.dut
        self.registers = Registers(dut)
        self.line_out = MacSink(dut.line_out, dut.clk)
        self.clients_out = [
            MacSink(dut[f"gen_port[{port}]"].client_out, dut.tx_clk[port]) for port in range(PORTS)
        ]
        for partition in self.slots:
            cocotb.start_soon(partition.watch_keys())

    async def reset(self, configures=True):
        """With `configures`, the shell starts as a newly configured one, with nothing to erase."""
        self.dut.rst.value = 1
        for source in (self.line_in, *self.clients_in):
            source.abort()
        await self.cycles(2)
        if configures:
            self.protection.u_guard.dirty_q.value = 0
        await self.cycles(32)
        if self.registers is None:
            self._attach()
        for sink in (self.line_out, *self.clients_out):
            sink.abort()
        self.dut.rst.value = 0
        self._counted = {}
        for name, address in (("source", SOURCE), ("destination", DESTINATION)):
            await self.registers.write(f"{name}_high", value=int.from_bytes(address[:2]))
            await self.registers.write(f"{name}_low", value=int.from_bytes(address[2:]))

    async def cycles(self, number):
        await cycles(self.dut.clk, number)

    async def _pulse(self, signal, length=1):
        await RisingEdge(self.dut.clk)
        signal.value = 1
        await self.cycles(length)
        signal.value = 0

    async def tick(self, milliseconds):
        await self._pulse(self.dut.tick, milliseconds)

    async def settle(self):
        """Waits until all that was offered has gone in, and all that can come out has."""
        for source in (self.line_in, *self.clients_in):
            await source.wait()
        await self._pulse(self.dut.listen, 2)
        await RisingEdge(self.dut.quiet)

    # Slots

    async def slot_command(self, slot, action):
        await self.registers.write("slot_command", slot=slot, action=action)

    async def slot_state(self, slot):
        await self.cycles(4)
        return (await self.registers.read("slot_status", slot)).state

    async def move_slot(self, slot, action, state):
        await self.slot_command(slot, action)
        await self.registers.until("slot_status", slot, state=state)

    async def commission(self, slot):
        await self.move_slot(slot, "test", "testing")
        await self.move_slot(slot, "commission", "ready")

    async def config_verdict(self, good):
        await self._pulse(self.dut.config_done if good else self.dut.config_error)

    # Keys

    async def key_command(self, action, direction="transmit", number=0, wait=True, **place):
        """Returns whether the shell allowed the command."""
        await self.registers.write(
            "key_command", action=action, direction=direction, association=number, **place
        )
        return not (await self.registers.until("key_status", **{"busy": 0} if wait else {})).refused

    async def stage(self, secret):
        await self.registers.shift_in("key_data", secret, 8)

    def new_key(self, slot, number, cipher=None):
        """A random key and its variant. The cipher is by default the module's last."""
        ciphers = self.slots[slot].manifest.ciphers
        found = next(entry for entry in reversed(ciphers) if cipher in (None, entry.name))
        return Key(found.name, random.randbytes(found.key_bytes), number), found.variant

    async def install(self, direction, number, slot=0, cipher=None, like=None):
        """Installs a new key, or with `like` the other direction's."""
        key, variant = self.new_key(slot, number, like.cipher if like else cipher)
        key = like or key
        await self.stage(key.secret)
        assert await self.key_command("install", direction, number, slot=slot, variant=variant)
        assert (await self.key_states(direction))[number] == "live"
        return key

    async def send_with(self, number, lifetime=FOREVER, wait=True):
        await self.registers.write("key_lifetime", ticks=lifetime)
        return await self.key_command("send", number=number, wait=wait)

    async def start_sending(self, number=0, slot=0, cipher=None, lifetime=FOREVER):
        key = await self.install("transmit", number, slot, cipher)
        assert await self.send_with(number, lifetime)
        return key

    async def key_states(self, direction):
        status = await self.registers.read("key_status")
        return [getattr(status, f"{direction}_{number}") for number in range(4)]

    async def until_free(self, direction, number):
        await self.registers.until("key_status", **{f"{direction}_{number}": "free"})

    async def erase(self, direction, number):
        assert await self.key_command("erase", direction, number)
        await self.until_free(direction, number)

    async def erased(self):
        """Waits until an erasure is over, and returns whether an upset still blocks the shell."""
        while (protection := await self.registers.read("protection")).erasing:
            await self.cycles(500)
        return bool(protection.upset)

    async def scrub(self):
        """Brings the next scrub forward, and waits until it is over."""
        timer = self.protection.u_guard.scrub_timer_q
        timer.value = 2 ** len(timer) - 2
        await self.settle()

    # Traffic

    def offer(self, frames):
        for port, data in frames:
            self.clients_in[port].put(data)

    def delivered(self):
        """The frames that clients got since the last call, by port."""
        return by_port([(p, f) for p, sink in enumerate(self.clients_out) for f in sink.take()])

    async def counted(self, *names, port=0):
        """What these counters gained since the last call for each, leaving out the zeros."""
        gains = {}
        for name in names:
            value = await self.registers.counter(name, port)
            if gain := value - self._counted.get((name, port), 0):
                gains[name] = gain
            self._counted[name, port] = value
        return gains

    async def receive(self, *cells):
        """Puts cells on the line. Returns what clients got, and what the line's counters gained."""
        self.line_in.put(*cells)
        await self.settle()
        return self.delivered(), await self.counted(*LINE_COUNTERS)

    async def transmit(self, frames=()):
        """Offers frames, and returns the cells that have left since the last call."""
        self.offer(frames)
        await self.settle()
        return self.line_out.take()

    async def carries_traffic(self, slot, number=0):
        """Sends frames out through a slot and back in, under a new key."""
        key = await self.start_sending(number, slot)
        await self.install("receive", number, slot, like=key)
        frames = some_frames(20)
        cells = await self.transmit(frames)
        assert by_port(audit(cells, [key])) == by_port(frames)
        assert await self.receive(*cells) == (by_port(frames), {"accepted_cells": len(cells)})
