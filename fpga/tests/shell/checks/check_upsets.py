"""Flipped bits in the key table are mended. Anything worse erases all and blocks."""

import random

from cocotb.handle import ArrayObject, HierarchyObject
from cocotb.triggers import FallingEdge
from line_format import audit, by_port, pack
from shell import Shell, some_frames
from streams import check, is_subsequence

UPSETS = "corrected_upsets", "uncorrectable_upsets", "illegal_states"
WORD_BITS, KEY_WORDS = 39, 8
FIRST_RECEIVE_ROW = 4 * KEY_WORDS


async def flip(shell, register, *bits):
    await FallingEdge(shell.dut.clk)
    register.value = int(register.value) ^ sum(1 << bit for bit in bits)


def registers_of(block):
    """Each register of a block and of those inside it, array or not."""
    for child in sorted(block, key=lambda child: child._path):
        if isinstance(child, HierarchyObject):
            yield from registers_of(child)
        elif child._name.endswith(("_q", "_o")):
            yield child


async def assert_blocked_until_acknowledged(shell, cause):
    assert await shell.erased()
    assert await shell.counted(*UPSETS) == {cause: 1}
    assert [secret for _, _, secret in shell.slots[0].keys[-8:]] == 8 * [bytes(32)]
    await shell.slot_command(0, "test")
    assert await shell.slot_state(0) == "isolated"
    assert not await shell.send_with(0)
    assert await shell.transmit(some_frames(5)) == []

    await shell.key_command("acknowledge")
    assert not await shell.erased()
    await shell.commission(0)
    await shell.counted("accepted_cells")
    await shell.carries_traffic(slot=0)


@check()
async def a_scrub_mends_any_one_bit_and_loads_the_right_key_again(dut):
    shell = await Shell.start(dut, "xor")
    keys = {"transmit": await shell.start_sending(), "receive": await shell.install("receive", 0)}
    table = shell.protection.u_store.u_table.rows_q
    rows = [*range(KEY_WORDS), *range(FIRST_RECEIVE_ROW, FIRST_RECEIVE_ROW + KEY_WORDS)]
    whole = [int(table[row].value) for row in rows]
    for start in range(0, WORD_BITS, len(rows)):
        for bit, row in enumerate(rows, start):
            await flip(shell, table[row], bit % WORD_BITS)
        shell.slots[0].keys.clear()
        await shell.scrub()
        assert [int(table[row].value) for row in rows] == whole
        assert sorted(shell.slots[0].keys) == sorted((way, 0, keys[way].secret) for way in keys)
        assert await shell.counted(*UPSETS) == {"corrected_upsets": len(rows)}


@check()
async def a_staged_key_is_mended_too(dut):
    shell = await Shell.start(dut, "xor")
    secret = random.randbytes(32)
    await shell.stage(secret)
    await flip(shell, shell.protection.u_store.staged_q, random.randrange(KEY_WORDS * WORD_BITS))
    assert await shell.key_command("install")
    assert shell.slots[0].keys == [("transmit", 0, secret)]
    assert await shell.counted(*UPSETS) == {"corrected_upsets": 1}


@check()
async def a_scrub_repairs_a_module_s_copy_and_loses_no_frame(dut):
    shell = await Shell.start(dut, "aes-gcm")
    shell.slots[0].handle.garbles_keys.value = 1
    key = await shell.install("transmit", 0)
    shell.slots[0].handle.garbles_keys.value = 0
    await shell.scrub()
    assert await shell.send_with(0)
    frames = some_frames(150, longest=1500)
    shell.offer(frames)
    await shell.cycles(300)
    await shell.scrub()
    assert len(shell.slots[0].keys) == 3
    assert by_port(audit(await shell.transmit(), [key])) == by_port(frames)


@check()
async def two_flipped_bits_erase_and_block(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.start_sending()
    await shell.transmit()
    # The last word leaves the least time to hold the key back.
    word = shell.protection.u_store.u_table.rows_q[KEY_WORDS - 1]
    await flip(shell, word, *random.sample(range(WORD_BITS), 2))
    await shell.scrub()
    assert {secret for _, _, secret in shell.slots[0].keys} == {key.secret, bytes(32)}
    await assert_blocked_until_acknowledged(shell, "uncorrectable_upsets")


@check()
async def a_packet_number_that_falls_back_never_reaches_the_line(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.start_sending()
    cells = await shell.transmit()
    shell.offer(some_frames(300))
    await shell.cycles(400)
    pn = shell.protection.u_rules.u_keys.u_sender.pn_q
    await flip(shell, pn, int(pn.value).bit_length() - 1)
    await shell.cycles(8)
    await shell.key_command("acknowledge")  # too early to count
    audit(cells + await shell.transmit(), [key], may_abandon=True)
    await assert_blocked_until_acknowledged(shell, "illegal_states")


@check()
async def a_damaged_replay_window_lets_no_cell_in_again(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.install("receive", 0)
    cell = key.seal(1, *pack([(0, bytes(64))]))
    assert (await shell.receive(cell))[0]
    await flip(shell, dut.u_shell.u_receive.u_verifier.last_pn_q, 0)
    assert await shell.receive(cell) == ({}, {})
    assert await shell.erased()


@check(timeout_time=2000)
async def an_upset_in_any_register_of_the_rules_blocks_or_does_no_harm(dut):
    shell = await Shell.start(dut, "xor")
    copies = [list(registers_of(shell.protection[name])) for name in ("u_rules", "u_shadow")]
    blocked = 0
    assert len(copies[0]) > 35
    for pair in zip(*copies, strict=True):
        register = random.choice(pair)
        if isinstance(register, ArrayObject):
            register = register[0]
        await shell.reset()
        await shell.commission(0)
        keys = [await shell.start_sending(), await shell.install("transmit", 1)]
        frames = some_frames(12)
        shell.offer(frames)
        await shell.cycles(random.randint(20, 60))
        await flip(shell, register, random.randrange(len(register)))
        await shell.send_with(1, wait=False)
        await shell.cycles(300)
        sent = by_port(audit(shell.line_out.take(), keys, may_abandon=True))
        if (await shell.registers.read("protection")).upset:
            blocked += 1
            assert all(is_subsequence(sent[port], by_port(frames)[port]) for port in sent)
        else:
            assert sent == by_port(frames), register._path
    assert blocked > 10
