"""Zeroize and reset leave no key and no clear text anywhere in the shell."""

import random

from line_format import PORTS, audit, by_port, pack
from shell import Shell, some_frames
from streams import check, is_subsequence

from qtrunk_fpga import bench
from qtrunk_fpga.conformance.slot import WIPE_CELL_BEATS, WIPE_CELLS

CLEAR, SECRET = bytes.fromhex("c1ea27e8"), bytes.fromhex("5ec2e79b")
WIPED_KEYS = [(way, number, bytes(32)) for way in ("transmit", "receive") for number in range(4)]


def holds(dut, word):
    """Whether any register or RAM holds the word, at any offset in bits."""
    state = bench.snapshot(dut.state)
    number = int.from_bytes(state, "little")
    return any(word in (number >> shift).to_bytes(len(state), "little") for shift in range(8))


async def fill_with_secrets(shell):
    """Leaves marked keys in the table, and marked frames in every buffer, up to its last row."""
    for direction in ("transmit", "receive"):
        await shell.stage(8 * SECRET)
        assert await shell.key_command("install", direction, 1, variant=0)
    await shell.stage(8 * SECRET)
    key = await shell.start_sending(slot=1)
    await shell.install("receive", 0, slot=1, like=key)
    await shell.stage(8 * SECRET)
    for ports in (range(PORTS), 4 * [3], 3 * [3]):
        frames = [(port, 2200 * CLEAR) for port in ports]
        delivered, _ = await shell.receive(*await shell.transmit(frames))
        assert delivered == by_port(frames)
    # The bench's own pins must not hold the marks.
    shell.offer((port, bytes(8)) for port in range(PORTS))
    await shell.registers.write("key_lifetime", ticks=1)
    for partition in shell.slots:
        partition.keys.clear()
    assert holds(shell.dut, CLEAR) and holds(shell.dut, SECRET)


def assert_erased(shell):
    assert not holds(shell.dut, CLEAR) and not holds(shell.dut, SECRET)
    for partition in shell.slots:
        assert partition.keys == WIPED_KEYS
        beats = [int(partition.handle.zero_beats[way].value) for way in range(2)]
        assert beats == 2 * [WIPE_CELLS * WIPE_CELL_BEATS]


@check()
async def zeroize_overwrites_keys_buffers_and_modules(dut):
    shell = await Shell.start(dut, "ascon", "aes-gcm")
    await fill_with_secrets(shell)
    await shell.key_command("zeroize")
    assert not await shell.send_with(0)
    assert not await shell.erased()
    assert_erased(shell)

    # What clients send from now on is counted, and not stored.
    shell.offer([(4, 100 * CLEAR), (4, bytes(64))])
    assert await shell.transmit() == []
    assert not holds(dut, CLEAR)
    assert await shell.counted("in_dropped_erased", port=4) == {"in_dropped_erased": 2}
    await shell.counted("accepted_cells")
    await shell.carries_traffic(slot=1)


@check()
async def a_reset_erases_as_well(dut):
    shell = await Shell.start(dut, "xor", "aes-gcm")
    await fill_with_secrets(shell)
    for _ in range(2):  # the second cuts the first erasure short
        await shell.cycles(300)
        await shell.reset(configures=False)
        for partition in shell.slots:
            partition.keys.clear()
    assert not await shell.erased()
    assert_erased(shell)


@check()
async def a_module_that_hangs_does_not_hold_up_an_erasure(dut):
    shell = await Shell.start(dut, "xor")
    await shell.start_sending()
    shell.slots[0].stall("receive")
    await shell.key_command("zeroize")
    assert not await shell.erased()
    assert shell.slots[0].keys[1:] == WIPED_KEYS


@check()
async def zeroize_under_traffic_cuts_frames_and_damages_none(dut):
    shell = await Shell.start(dut, "aes-gcm")
    for _ in range(3):
        sending, receiving = await shell.start_sending(), await shell.install("receive", 0)
        outbound, inbound = (some_frames(40, longest=3000) for _ in range(2))
        shell.clients_out[inbound[0][0]].hold()
        shell.offer(outbound)
        shell.line_in.put(*(receiving.seal(pn, p) for pn, p in enumerate(pack(inbound, 4000), 1)))
        await shell.cycles(random.randint(600, 1000))
        await shell.key_command("zeroize")
        await shell.erased()
        shell.clients_out[inbound[0][0]].release()
        sent = by_port(audit(await shell.transmit(), [sending], may_abandon=True))
        for arrived, offered in ((sent, outbound), (shell.delivered(), inbound)):
            assert all(is_subsequence(arrived[port], by_port(offered)[port]) for port in arrived)
    assert shell.line_out.cut and sum(sink.cut for sink in shell.clients_out)


@check()
async def the_carrier_follows_its_mode(dut):
    shell = await Shell.start(dut, "xor")

    async def carriers():
        seen = []
        for mode in ("kept", "dropped", "while_sending"):
            await shell.registers.write("carrier", mode=mode)
            await shell.cycles(4)
            seen.append(int(dut.carrier.value))
        return seen

    assert dut.carrier.value == 1
    assert await carriers() == [1, 0, 0]
    await shell.start_sending(lifetime=2)
    assert await carriers() == [1, 0, 1]
    await shell.tick(2)
    await shell.cycles(8)
    assert dut.carrier.value == 0
