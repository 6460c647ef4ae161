"""A module that stops working is cut off, and one that is only held up is not."""

import random
import re

import cocotb
from line_format import audit, by_port, pack
from shell import Shell, frame, some_frames
from streams import check

from qtrunk_fpga.conformance.slot import KEY_CYCLES
from qtrunk_fpga.paths import RTL

HANG_CYCLES = int(re.findall(r"HangCycles = (\d+)", (RTL / "shell/qt_shell_pkg.sv").read_text())[0])
FREE = ["free"] * 4


@check()
async def a_module_that_hangs_on_a_key_is_isolated(dut):
    shell = await Shell.start(dut, "xor", "xor")
    await shell.install("receive", 1, slot=1)
    shell.slots[1].handle.deaf_to_keys.value = 1
    await shell.stage(frame(32))
    assert await shell.key_command("install", slot=1, wait=False)
    await shell.cycles(KEY_CYCLES - 100)
    assert await shell.slot_state(1) == "ready"
    assert not await shell.send_with(0, wait=False)
    await shell.cycles(3 * KEY_CYCLES)
    await shell.registers.until("slot_status", 1, state="isolated")
    assert await shell.key_states("transmit") == await shell.key_states("receive") == FREE
    await shell.carries_traffic(0)


@check()
@cocotb.parametrize(fault=["stall", "mute"])
async def a_module_that_hangs_within_a_cell_is_cut_off(dut, fault):
    shell = await Shell.start(dut, "aes-gcm", "xor")
    key = await shell.start_sending(0)
    await shell.install("receive", 0, like=key)
    outbound, inbound = [(port, frame(1000)) for port in range(10)], some_frames(400)
    cells = [key.seal(pn, clear) for pn, clear in enumerate(pack(inbound, 1000), 1)]
    shell.offer(outbound)
    shell.line_in.put(*cells)
    await shell.cycles(random.randint(340, 400))
    getattr(shell.slots[0], fault)("transmit", "receive")
    await shell.cycles(HANG_CYCLES)
    await shell.registers.until("slot_status", state="isolated")

    assert set(audit(await shell.transmit(), [key], may_abandon=True)) < set(outbound)
    delivered, counts = await shell.receive()
    assert delivered == by_port(inbound[: sum(map(len, delivered.values()))])
    assert sum(counts.values()) == len(cells) and counts["cells_dropped_bad_tag"]
    assert await shell.key_states("transmit") == await shell.key_states("receive") == FREE
    # An empty cell ends the frame that the last accepted cell may have left unfinished.
    other = await shell.install("receive", 1, slot=1)
    await shell.receive(other.seal(1, pack([])[0]))
    await shell.carries_traffic(1)


@check()
async def a_line_that_takes_nothing_for_long_is_not_blamed_on_the_module(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.start_sending()
    shell.line_out.hold()
    frames = [(port, frame(4000)) for port in range(10)]
    shell.offer(frames)
    await shell.cycles(HANG_CYCLES + 2000)
    assert (await shell.registers.read("port_levels")).ingress
    shell.line_out.release()
    assert by_port(audit(await shell.transmit(), [key])) == by_port(frames)
