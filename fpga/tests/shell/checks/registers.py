"""The shell's registers by the names in qt_regs.rdl, over AXI4-Lite."""

import struct
from functools import cache
from types import SimpleNamespace

import cocotb
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp

from qtrunk_fpga import register_map

description = cache(register_map.load)


@cache
def codes(enumeration):
    return register_map.encodings(description())[enumeration][1]


@cache
def _layout(name):
    """A register's address, and each field's lowest bit, width and codes."""
    register = description().get_child_by_name(name)
    fields = {}
    for field in register.fields():
        encoding = field.get_property("encode")
        fields[field.inst_name] = field.low, field.width, encoding and codes(encoding.type_name)
    return register.raw_address_offset, fields


class Registers:
    def __init__(self, dut):
        bus = AxiLiteBus.from_prefix(dut, "axil", case_insensitive=False)
        self.bus = AxiLiteMaster(bus, dut.clk)

    def post(self, name, **values):
        """Starts a write. Posted writes follow one another as closely as the bus allows."""
        address, fields = _layout(name)
        word = 0
        for field, value in values.items():
            low, width, names = fields[field]
            code = names[value] if isinstance(value, str) else value
            assert code >> width == 0
            word |= code << low
        return cocotb.start_soon(self.bus.write(address, word.to_bytes(4, "little")))

    async def write(self, name, **values):
        assert (await self.post(name, **values)).resp == AxiResp.OKAY

    async def shift_in(self, name, data, words):
        data = data.ljust(4 * words, b"\0")
        *others, last = struct.unpack(f"<{words}I", data)
        for word in others:
            self.post(name, word=word)
        await self.write(name, word=last)

    async def read(self, name, index=0):
        address, fields = _layout(name)
        word = await self.bus.read_dword(address + 4 * index)
        values = {}
        for field, (low, width, names) in fields.items():
            code = word >> low & (1 << width) - 1
            values[field] = next((name for name in names or () if names[name] == code), code)
        return SimpleNamespace(**values)

    async def until(self, name, index=0, **wanted):
        while not wanted.items() <= vars(value := await self.read(name, index)).items():
            pass
        return value

    async def every_word(self):
        """Reads the whole address space, with what is write-only or unused."""
        size = 1 << (description().size - 1).bit_length()
        return [await self.bus.read_dword(address) for address in range(0, size, 4)]

    async def counter(self, which, port=0):
        await self.write("counter_select", which=which, port=port)
        return await self.bus.read_qword(_layout("counter_value")[0])
