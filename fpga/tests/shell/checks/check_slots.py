"""Loading, testing and isolating slots. A decoupled partition always drives noise here."""

import random
import struct

import cocotb
from cocotb.triggers import RisingEdge
from line_format import audit, by_port, identity, pack
from shell import Shell, frame, some_frames
from streams import check

ZEROS = bytes(32)
FREE = ["free"] * 4


async def watch_config(dut, seen):
    while True:
        await RisingEdge(dut.clk)
        slot = int(dut.config_slot.value)
        if dut.config_start.value:
            seen.append((slot, "start"))
        if dut.config_valid.value:
            seen.append((slot, int(dut.config_data.value)))
        if dut.config_finish.value:
            seen.append((slot, "finish"))


async def load(shell, slot, words, good=True):
    await shell.slot_command(slot, "begin_load")
    for word in words:
        shell.registers.post("config_data", word=word)
    await shell.slot_command(slot, "end_load")
    await shell.cycles(10)
    await shell.config_verdict(good)
    return await shell.slot_state(slot)


async def offer(shell, slot, direction, kind, data=b""):
    await shell.registers.shift_in("test_data", data, 16)
    await shell.registers.write(
        "test_offer", slot=slot, direction=direction, kind=kind, bytes=len(data)
    )


async def offer_cell(shell, slot, direction, data, nonce=bytes(16), header=bytes(28)):
    await shell.registers.shift_in("test_data", nonce, 4)
    await offer(shell, slot, direction, "header", header)
    for at in range(0, len(data), 64):
        await offer(shell, slot, direction, "payload", data[at : at + 64])
    await offer(shell, slot, direction, "trailer")


async def results(shell):
    """What came back to the test port: each payload's bytes, and each tag."""
    await shell.cycles(150)
    data = b""
    while (status := await shell.registers.read("test_status")).result_valid:
        words = [(await shell.registers.read("test_result")).word for _ in range(16)]
        size = 16 if status.result_kind == "trailer" else status.result_bytes
        data += struct.pack("<16I", *words)[:size]
    return data


async def passes_self_test(shell, slot, direction):
    cipher = shell.slots[slot].manifest.ciphers[-1]
    known = cipher.self_test
    texts = (known.plaintext, known.ciphertext)[:: 1 if direction == "transmit" else -1]
    await shell.stage(known.key)
    allowed = await shell.key_command("test", direction, slot=slot, variant=cipher.variant)
    await offer_cell(shell, slot, direction, texts[0], known.nonce, known.associated_data)
    return allowed and await results(shell) == texts[1] + known.tag


@check()
async def a_module_is_loaded_and_tested_while_the_other_slot_carries_traffic(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.start_sending(0)
    await shell.install("receive", 0, like=key)
    inbound, outbound = some_frames(100), some_frames(60)
    for source in (shell.line_in, *shell.clients_in[:2]):
        source.pace(0.9)
    cells = [key.seal(pn, clear) for pn, clear in enumerate(pack(inbound, 200), 1)]
    shell.line_in.put(*cells)
    outbound = [(port % 2, data) for port, data in outbound]
    shell.offer(outbound)

    seen, image = [], [random.getrandbits(32) for _ in range(20)]
    watcher = cocotb.start_soon(watch_config(dut, seen))
    assert await load(shell, 1, image) == "isolated"
    watcher.cancel()
    assert seen == [(1, event) for event in ("start", *image, "finish")]
    assert (await shell.registers.read("slot_identity", 1)).value == 0
    shell.slots[1].hold("aes-gcm")
    await shell.move_slot(1, "test", "testing")
    identity = (await shell.registers.read("slot_identity", 1)).value
    assert identity == shell.slots[1].manifest.identity
    for direction in ("transmit", "receive"):
        assert await passes_self_test(shell, 1, direction)
    await shell.move_slot(1, "commission", "ready")

    assert by_port(audit(await shell.transmit(), [key])) == by_port(outbound)
    assert await shell.receive() == (by_port(inbound), {"accepted_cells": len(cells)})
    await shell.carries_traffic(1, number=1)


@check()
async def a_slot_in_use_cannot_be_loaded_or_tested(dut):
    shell = await Shell.start(dut, "xor")
    key = await shell.start_sending(0)
    seen = []
    watcher = cocotb.start_soon(watch_config(dut, seen))
    assert await load(shell, 0, [1, 2, 3]) == "ready"
    watcher.cancel()
    assert seen == []
    await shell.slot_command(0, "test")
    assert await shell.slot_state(0) == "ready"

    shell.slots[1].hold("xor")
    for _ in ("with no slot under test", "with the other slot under test"):
        for direction in ("transmit", "receive"):
            assert not await passes_self_test(shell, 0, direction)
            assert await results(shell) == b""
        await shell.move_slot(1, "test", "testing")
    await shell.stage(frame(32))
    assert not await shell.key_command("install", number=1, slot=1)
    frames = some_frames(5)
    assert by_port(audit(await shell.transmit(frames), [key])) == by_port(frames)
    assert await shell.receive() == ({}, {})


@check()
async def after_a_failed_load_only_another_load_is_allowed(dut):
    shell = await Shell.start(dut)
    shell.slots[0].hold("xor")

    async def refused_by_the_port():
        await load(shell, 0, [1], good=False)

    async def given_up():
        await shell.slot_command(0, "begin_load")
        await shell.slot_command(0, "isolate")

    async def verdict_never_came():
        for action in ("begin_load", "end_load", "isolate"):
            await shell.slot_command(0, action)
        await shell.cycles(10)
        await shell.config_verdict(True)

    async def cut_off_by_the_other_slot():
        await shell.slot_command(0, "begin_load")
        assert await load(shell, 1, [1]) == "isolated"

    for failure in (refused_by_the_port, given_up, verdict_never_came, cut_off_by_the_other_slot):
        await failure()
        for action in ("end_load", "test", "commission", "isolate"):
            await shell.slot_command(0, action)
            assert await shell.slot_state(0) == "failed", failure.__name__
        for action in ("install", "test"):
            await shell.stage(frame(32))
            assert not await shell.key_command(action)
        assert await load(shell, 0, [1]) == "isolated"
    await shell.slot_command(0, "commission")
    assert await shell.slot_state(0) == "isolated"
    await shell.commission(0)
    await shell.carries_traffic(0)


@check()
async def isolating_a_slot_with_cells_in_flight_erases_its_keys_alone(dut):
    shell = await Shell.start(dut, "aes-gcm", "xor")
    await shell.registers.write("cell_limit", bytes=1200)
    key = await shell.start_sending(0)
    await shell.install("transmit", 1)
    await shell.install("receive", 2)
    inbound_key = await shell.install("receive", 3)
    await shell.install("transmit", 3, slot=1)
    outbound, inbound = [(port, frame(1000)) for port in range(10)], some_frames(150)
    cells = [inbound_key.seal(pn, clear) for pn, clear in enumerate(pack(inbound, 200), 1)]
    shell.offer(outbound)
    await shell.cycles(random.randint(200, 280))
    shell.line_in.put(*cells)
    await shell.cycles(90)
    await shell.move_slot(0, "isolate", "isolated")

    wiped = {(way, number) for way, number, key in shell.slots[0].keys[-4:] if key == ZEROS}
    assert wiped == {("transmit", 0), ("transmit", 1), ("receive", 2), ("receive", 3)}
    assert await shell.key_states("transmit") == [*FREE[:3], "live"]
    assert await shell.key_states("receive") == FREE
    sent = audit(await shell.transmit(), [key], limit=1200, may_abandon=True)
    assert set(sent) <= set(outbound)
    delivered, counts = await shell.receive()
    assert delivered == by_port(inbound[: sum(map(len, delivered.values()))])
    assert counts.keys() == {"accepted_cells", "cells_dropped_no_key"}
    assert sum(counts.values()) == len(cells)

    key = await shell.start_sending(2, slot=1)
    assert audit(await shell.transmit(outbound[:1]), [key]) == outbound[:1]


@check()
async def the_test_port_waits_for_a_module_and_keeps_its_oldest_results(dut):
    shell = await Shell.start(dut)
    shell.slots[0].hold("xor")
    await shell.move_slot(0, "test", "testing")
    await shell.stage(ZEROS)
    assert await shell.key_command("test")
    data = frame(20 * 64)
    shell.slots[0].stall("transmit")
    await offer(shell, 0, "transmit", "header")
    await offer(shell, 0, "transmit", "payload", data[:64])
    await shell.cycles(50)
    assert (await shell.registers.read("test_status")).waiting
    shell.slots[0].stall()
    for at in range(64, len(data), 64):
        await shell.registers.until("test_status", waiting=0)
        await offer(shell, 0, "transmit", "payload", data[at : at + 64])
    kept = await results(shell)
    assert 16 * 64 <= len(kept) < len(data) and data.startswith(kept)

    # The next test finds neither this one's results nor its unfinished cell.
    await offer(shell, 0, "transmit", "payload", data[:64])
    await shell.move_slot(0, "isolate", "isolated")
    await shell.move_slot(0, "test", "testing")
    assert await passes_self_test(shell, 0, "transmit")


@check()
async def a_key_that_was_never_wiped_is_out_of_the_test_port_s_reach(dut):
    """Under `xor`, a payload of zeros would come back as the key."""
    shell = await Shell.start(dut, "xor")
    keys = [await shell.install(direction, 0) for direction in ("transmit", "receive")]
    await shell.reset()
    await shell.move_slot(0, "test", "testing")
    for direction, key in zip(("transmit", "receive"), keys, strict=True):
        await offer_cell(shell, 0, direction, bytes(64))
        assert key.secret not in await results(shell)
    # Nor does a test key for one direction open the other.
    await shell.move_slot(0, "isolate", "isolated")
    await shell.move_slot(0, "test", "testing")
    assert await passes_self_test(shell, 0, "transmit")
    await offer_cell(shell, 0, "receive", bytes(64))
    assert keys[1].secret not in await results(shell)


@check()
async def a_test_cell_waits_until_its_key_has_replaced_all_of_the_old_one(dut):
    shell = await Shell.start(dut)
    shell.slots[0].hold("aes-gcm")
    seen = []
    for _ in range(2):
        await shell.commission(0)
        await shell.install("transmit", 0)
        await shell.reset()
        await shell.move_slot(0, "test", "testing")
        await shell.stage(bytes(32))
        await offer(shell, 0, "transmit", "header", bytes(28))
        assert await shell.key_command("test", variant=2, wait=False)
        for kind in ("payload", "trailer"):
            await shell.registers.until("test_status", waiting=0)
            await shell.registers.write("test_offer", kind=kind, bytes=64)
        await shell.registers.until("key_status", busy=0)
        seen.append(await results(shell))
        await shell.move_slot(0, "isolate", "isolated")
    assert len(seen[0]) == 64 + 16 and seen[0] == seen[1]


@check()
async def what_is_left_of_a_test_reaches_neither_the_line_nor_the_counters(dut):
    shell = await Shell.start(dut)
    shell.slots[0].hold("aes-gcm")
    for ending in ("isolate", "commission"):
        for direction in ("transmit", "receive"):
            for last_kind in ("payload", "trailer"):
                await shell.move_slot(0, "test", "testing")
                await shell.stage(frame(32))
                assert await shell.key_command("test", direction)
                await offer(shell, 0, direction, "header", frame(28))
                await offer(shell, 0, direction, "payload", frame(64))
                await offer(shell, 0, direction, last_kind, frame(64))
                await shell.slot_command(0, ending)
                await shell.cycles(150)
                assert shell.line_out.take() == [], (ending, direction, last_kind)
                await shell.move_slot(0, "isolate", "isolated")
    await shell.commission(0)
    await shell.carries_traffic(0)


@check()
async def cells_keep_their_order_between_a_slow_and_a_fast_module(dut):
    shell = await Shell.start(dut, "ascon", "xor")
    keys, frames = [], []
    for number in range(4):
        keys.append(await shell.install("transmit", number, slot=number % 2))
        await shell.install("receive", number, slot=number % 2, like=keys[-1])
    for number in range(4):
        assert await shell.send_with(number)
        batch = [(port, frame(500)) for port in range(10)]
        shell.offer(batch)
        frames += batch
        for source in shell.clients_in:
            await source.wait()
        await shell.cycles(110)
    cells = await shell.transmit()
    order = [identity(cell) for cell in cells]
    assert order == sorted(order) and {number for number, _ in order} == {0, 1, 2, 3}
    # Had a fast cell overtaken a slow one, it would have retired that one's key.
    assert await shell.receive(*cells) == (by_port(frames), {"accepted_cells": len(cells)})
