"""The board top on a bench: its oscillators, its cables, and the host on its bus."""

import logging

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import Timer, with_timeout
from cocotbext.axi import AxiLiteBus, AxiLiteMaster
from icap import Engine

from qtrunk_fpga import register_map
from qtrunk_fpga.vcu108 import registers

PORTS = 10
ALL_PORTS = (1 << PORTS) - 1
ALL_ONES = 0xFFFFFFFF
TICK_CYCLES = 8

# Time runs a thousand times slower, so that whole picoseconds can tell 100 ppm.
PERIODS = {"system": 8_000_000, "pcie": 4_000_000, "qsfp": 3_103_030, "fmc": 6_400_000}
SYSTEM_CYCLE = PERIODS["system"]

REGISTERS = {
    register.get_path_segment(): register
    for block in (register_map.load(), registers.load())
    for register in block.registers(unroll=True)
}


async def cycles(count):
    await Timer(count * SYSTEM_CYCLE, "ps")


async def until(condition, limit=20_000, step=16):
    """`limit` and `step` are in cycles of the system clock."""
    for _ in range(limit // step):
        if condition():
            return
        await cycles(step)
    raise AssertionError("the wait ran out")


class Card:
    def __init__(self, dut, **ppm):
        self.dut = dut
        self.clocks = {
            name: Clock(
                getattr(dut, f"{name}_clk_p"),
                2 * round(period / (1 + ppm.get(name, 0) / 1e6) / 2),
                "ps",
                impl="gpi",
            )
            for name, period in PERIODS.items()
        }
        self.xdma = dut.u_pcie.u_xdma
        logging.getLogger(f"cocotb.{self.xdma._name}").setLevel(logging.WARNING)
        self.bus = AxiLiteMaster(
            AxiLiteBus.from_prefix(self.xdma, "m_axil"),
            dut.pcie_clk_p,
            self.xdma.axi_aresetn,
            reset_active_level=False,
        )
        self.icap = Engine(dut)
        dut.button.value = dut.qsfp_present_n.value = dut.fmc_rx_n.value = 0
        dut.qsfp_rx_p.value, dut.fmc_rx_p.value = 0xF, ALL_PORTS

    async def start(self, *missing):
        """Starts all oscillators but the `missing`, and the shell anew."""
        for name, clock in self.clocks.items():
            if name not in missing:
                clock.start()
        self.dut.button.value, self.dut.pcie_reset_n.value = 1, 0
        await cycles(20 * TICK_CYCLES)
        self.dut.button.value, self.dut.pcie_reset_n.value = 0, 1
        await cycles(20)
        cocotb.start_soon(self.icap.run())
        if not missing:
            await until(self.links_up)
        return self

    def links_up(self):
        return self.dut.leds.value == 0b111 and self.dut.fmc_tx_p.value == ALL_PORTS

    async def access(self, address, value=None):
        """Fails unless it is answered within 3 µs."""
        if value is None:
            return await with_timeout(self.bus.read_dword(address), 375 * SYSTEM_CYCLE, "ps")
        return await with_timeout(self.bus.write_dword(address, value), 375 * SYSTEM_CYCLE, "ps")

    async def read(self, name, field):
        register = REGISTERS[name]
        field = register.get_child_by_name(field)
        return await self.access(register.absolute_address) >> field.low & (1 << field.width) - 1

    async def write(self, name, **fields):
        """A field's value is a number, or the name of a code."""
        register, word = REGISTERS[name], 0
        for key, value in fields.items():
            field = register.get_child_by_name(key)
            code = field.get_property("encode")[value].value if isinstance(value, str) else value
            word |= code << field.low
        await self.access(register.absolute_address, word)

    def mac(self, port):
        return self.dut.u_clients.gen_port[port].u_mac
