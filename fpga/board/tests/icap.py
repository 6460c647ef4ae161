"""The configuration engine behind ICAPE3, after UG570 and UG909, and bitstreams for it.

Packets, commands, bit order and status pins are the device's. Frames and checksum are not: a frame
address is a slot, the frames begin with their module's identity, and the checksum is zlib's.
"""

import struct
import zlib

from cocotb.triggers import ClockCycles, FallingEdge

SYNC, NO_OPERATION = 0xAA995566, 0x20000000
CRC, FAR, FDRI, CMD, IDCODE = 0, 1, 2, 4, 12
WCFG, START, RCRC, SHUTDOWN, DESYNC = 1, 5, 7, 11, 13
XCVU095 = 0x03842093
BLANK = 0


def _summed(crc, register, word):
    return zlib.crc32(struct.pack(">BI", register, word), crc)


def bitstream(slot, identity, *, clearing=False, frame_words=24, damaged=False):
    """As in a .bin file."""
    words, crc = [0xFFFFFFFF, 0x000000BB, 0x11220044, 0xFFFFFFFF, SYNC, NO_OPERATION], 0

    def write(register, *values):
        nonlocal crc
        header = 0x30000000 | register << 13
        words.extend([header, 0x50000000 | len(values)] if register == FDRI else [header | 1])
        words.extend(values)
        for value in values:
            crc = 0 if (register, value) == (CMD, RCRC) else _summed(crc, register, value)

    write(CMD, RCRC)
    write(IDCODE, XCVU095)
    if clearing:
        write(CMD, SHUTDOWN)
    write(FAR, slot)
    write(CMD, WCFG)
    write(FDRI, identity, *range(frame_words))
    if not clearing:
        write(CMD, START)
    write(CRC, crc ^ damaged)
    write(CMD, DESYNC)
    return struct.pack(f">{len(words) + 2}I", *words, NO_OPERATION, NO_OPERATION)


class Engine:
    """`events` lists what it did. A module starts up only after the one before was cleared."""

    def __init__(self, dut):
        self.pins, self.clock = dut.u_icap, dut.system_clk_p
        self.regions = [dut.u_slot_0, dut.u_slot_1]
        self.pins.AVAIL.value, self.pins.PRDONE.value, self.pins.PRERROR.value = 1, 1, 0
        for region in self.regions:
            region.identity.value = 0
        self.events, self.words = [], 0
        self.holds, self.cleared = [BLANK, BLANK], [None, None]
        self.synchronised = False

    async def run(self):
        selected = reading = False
        while True:
            if not selected:
                await FallingEdge(self.pins.CSIB)
            await FallingEdge(self.clock)
            was_writing = selected and not reading
            was_reading = selected and reading
            selected, reading = not self.pins.CSIB.value, bool(self.pins.RDWRB.value)
            if selected and reading and not was_reading:
                assert was_writing, "the port was read"
                self.synchronised = False
                self.events.append("abort")
            elif selected and not reading and self.pins.AVAIL.value:
                assert not was_reading, "RDWRB fell while the port was selected"
                lanes = int(self.pins.I.value).to_bytes(4)
                await self.take(int.from_bytes(int(f"{lane:08b}"[::-1], 2) for lane in lanes))

    async def take(self, word):
        self.words += 1
        if not self.synchronised:
            self.synchronised, self.left, self.starts = word == SYNC, 0, False
        elif self.left:
            self.left -= 1
            await self.write(self.register, word)
        elif word >> 27 == 0b00110:
            self.register, self.left = word >> 13 & 0x1F, word & 0x7FF
        elif word >> 27 == 0b01010:
            self.left, self.identity = word & 0x7FFFFFF, None
        else:
            assert word == NO_OPERATION, f"{word:08x} is no packet header"

    async def write(self, register, word):
        if (register, word) == (CMD, RCRC):
            self.crc, self.pins.PRERROR.value = 0, 0
            return
        expected = {CRC: self.crc, IDCODE: XCVU095}.get(register, word)
        self.crc = _summed(self.crc, register, word)
        if word != expected:
            self.synchronised, self.pins.PRERROR.value = False, 1
            self.events.append("error")
        elif register == FAR:
            self.slot = word
        elif register == FDRI and self.identity is None:
            self.identity, self.pins.PRDONE.value = word, 0
            self.regions[self.slot].identity.value = 0
        elif (register, word) == (CMD, START):
            self.starts = True
        elif (register, word) == (CMD, DESYNC):
            self.synchronised = False
            await self.finish()

    async def finish(self):
        slot, identity = self.slot, self.identity
        self.events.append(("start" if self.starts else "clear", slot, identity))
        if not self.starts:
            self.cleared[slot] = identity
            return
        initialised = self.cleared[slot] == self.holds[slot]
        self.holds[slot], self.cleared[slot] = identity, None
        await ClockCycles(self.clock, 20, FallingEdge)
        self.regions[slot].identity.value = identity if initialised else 0
        self.pins.PRDONE.value = 1
