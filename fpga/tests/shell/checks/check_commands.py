"""The key table and the slots' states under commands in any order, as from a broken driver."""

import random

import cocotb
from line_format import Key, audit, identity
from registers import codes
from shell import Shell, some_frames
from streams import check, is_subsequence, pauses

ZEROS = bytes(32)
WEIGHTS = {"install": 10, "send": 10, "erase": 2, "test": 1, "slot": 3, "offer": 1, "wait": 4}


async def command_at_random(shell, staged):
    registers = shell.registers
    action = random.choices(list(WEIGHTS), WEIGHTS.values())[0]
    slot, direction = random.randrange(2), random.choice(("transmit", "transmit", "receive"))
    if action == "wait":
        await shell.tick(random.randint(1, 60))
    elif action == "slot":
        action = random.choice([*codes("slot_action"), "test", "commission", "commission"])
        await shell.slot_command(slot, action)
        if action == "end_load":
            await shell.config_verdict(random.random() < 0.8)
    elif action == "offer":
        for kind in random.choices(list(codes("beat_kind")), k=3):
            await registers.write("test_offer", slot=slot, direction=direction, kind=kind, bytes=64)
    else:
        if action in ("install", "test") and random.random() < 0.9:
            staged.append(random.randbytes(32))
            await shell.stage(staged[-1])
        if action == "send":
            registers.post("key_lifetime", ticks=random.choice((0, 20, 1000, 1000)))
        place = {"direction": direction, "association": random.randrange(4), "slot": slot}
        await registers.write("key_command", action=action, **place)


async def restore(shell):
    """Brings both slots back into service from whatever state they are in."""
    for slot in range(2):
        if await shell.slot_state(slot) != "ready":
            await shell.slot_command(slot, "isolate")
            while await shell.slot_state(slot) not in ("isolated", "failed"):
                pass
            await shell.slot_command(slot, "begin_load")
            await shell.move_slot(slot, "end_load", "checking")
            await shell.config_verdict(True)
            await shell.commission(slot)


@check()
async def no_order_of_commands_reuses_a_key_or_sends_without_one(dut):
    shell = await Shell.start(dut, "xor", "xor")
    await shell.registers.write("cell_limit", bytes=1200)
    staged, offered = [], []

    async def clients():
        while True:
            offered.extend(some_frames(1, longest=random.choice((100, 1500))))
            shell.offer(offered[-1:])
            await shell.cycles(60)

    traffic = cocotb.start_soon(clients())
    for _ in range(15):
        for _ in range(40):
            await command_at_random(shell, staged)
        await restore(shell)
    traffic.cancel()
    cells = await shell.transmit()

    # Under `xor` a cell's first payload word tells its key, as the version word is known.
    assert {identity(cell)[1] for cell in cells} > {1}
    firsts = [cell for cell in cells if identity(cell)[1] == 1]
    by_word = {Key("xor", secret, 0).seal(1, b"\x88\xb5\1\0")[28:32]: secret for secret in staged}
    keys = [Key("xor", by_word[cell[28:32]], identity(cell)[0]) for cell in firsts]
    assert len({key.secret for key in keys}) == len(keys) > 10
    frames = audit(cells, keys, limit=1200, may_abandon=True)
    for port in range(10):
        assert is_subsequence([entry for entry in frames if entry[0] == port], offered)

    for slot, partition in enumerate(shell.slots):
        await shell.move_slot(slot, "isolate", "isolated")
        held = {(way, number): secret for way, number, secret in partition.keys}
        assert not {key.secret for key in keys} & set(held.values())
    given = [secret for part in shell.slots for _, _, secret in part.keys if secret != ZEROS]
    assert len(set(given)) == len(given)


@check()
async def reset_at_any_moment_leaves_no_key_and_no_slot_in_service(dut):
    shell = await Shell.start(dut, "xor", "aes-gcm")
    for _ in range(8):
        await shell.start_sending(3)
        for _ in range(6):
            await command_at_random(shell, [])
        await shell.stage(random.randbytes(32))
        await shell.reset()
        status = await shell.registers.read("key_status")
        assert set(vars(status).values()) <= {"free", 0}
        assert [await shell.slot_state(slot) for slot in range(2)] == ["isolated"] * 2
        await restore(shell)
        assert not await shell.key_command("install"), "a staged key outlived the reset"
        assert await shell.transmit(some_frames(3)) == []


@check()
async def registers_answer_under_gaps_and_back_pressure(dut):
    shell = await Shell.start(dut, "xor")
    writes, reads = shell.registers.bus.write_if, shell.registers.bus.read_if
    for channel in (writes.aw_channel, writes.w_channel, writes.b_channel):
        channel.set_pause_generator(pauses(0.4))
    for channel in (reads.ar_channel, reads.r_channel):
        channel.set_pause_generator(pauses(0.4))

    async def read_all_the_while():
        while True:
            assert (await shell.registers.read("magic")).value.to_bytes(4) == b"qtrk"

    cocotb.start_soon(read_all_the_while())
    for number in range(3):
        key, frames = await shell.start_sending(number), some_frames(3, ports=[number])
        assert audit(await shell.transmit(frames), [key]) == frames
        assert await shell.counted("in_frames", port=number) == {"in_frames": 3}
    assert await shell.counted("in_frames", "sent_cells", port=15) == {}
