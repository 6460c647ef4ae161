"""The life of keys and packet numbers."""

import random

from line_format import (
    FCS,
    MAX_FRAME,
    Key,
    Receiver,
    audit,
    by_port,
    identity,
    pack,
    payload,
    record,
)
from shell import Shell, frame, some_frames
from streams import check

ZEROS = bytes(32)
FREE = ["free"] * 4


async def sends_nothing(shell):
    """Frames are dropped and counted, and time brings no empty cell."""
    await shell.counted("in_dropped_no_key", port=3)
    await shell.tick(1100)
    assert await shell.transmit([(3, frame(size)) for size in (14, 64, 700)]) == []
    assert await shell.counted("in_dropped_no_key", port=3) == {"in_dropped_no_key": 3}
    assert not (await shell.registers.read("key_status")).sending


def hello(key, pn):
    return key.seal(pn, payload(record(key.number, bytes([pn]) * 20)))


@check()
async def nothing_is_sent_without_a_key(dut):
    shell = await Shell.start(dut)
    await sends_nothing(shell)
    shell.slots[0].hold("xor")
    await shell.commission(0)
    await shell.install("receive", 0)
    assert not await shell.send_with(0)
    key = await shell.install("transmit", 0)
    await sends_nothing(shell)
    assert await shell.send_with(0)
    frames = some_frames(10)
    assert by_port(audit(await shell.transmit(frames), [key])) == by_port(frames)


@check()
async def a_key_must_be_freshly_written(dut):
    shell = await Shell.start(dut, "xor")
    assert not await shell.key_command("install")
    await shell.registers.shift_in("key_data", frame(28), 7)
    assert not await shell.key_command("install")
    # The refusal used those seven up.
    await shell.registers.shift_in("key_data", frame(4), 1)
    assert not await shell.key_command("install")
    key = await shell.install("transmit", 0)
    for direction in ("transmit", "receive"):
        assert not await shell.key_command("install", direction, 1)

    for place in ({"number": 0}, {"number": 1, "slot": 1}):  # in use; not ready
        await shell.stage(frame(32))
        assert not await shell.key_command("install", **place)
        assert not await shell.key_command("install", number=2)
    assert await shell.key_states("transmit") == ["live", *FREE[1:]]
    assert shell.slots[0].keys[-1:] == [("transmit", 0, key.secret)]


@check()
async def two_installs_at_once_do_not_share_a_key(dut):
    shell = await Shell.start(dut, "aes-gcm")
    shell.slots[0].keys.clear()
    secret = frame(32)
    await shell.stage(secret)
    for number in range(4):
        shell.registers.post("key_command", action="install", association=number, variant=2)
    await shell.settle()
    assert await shell.key_states("transmit") == ["live", *FREE[1:]]
    assert shell.slots[0].keys == [("transmit", 0, secret)]


@check()
async def the_pn_never_restarts_under_a_key(dut):
    shell = await Shell.start(dut, "xor")
    first = await shell.start_sending(0)
    cells = await shell.transmit(some_frames(5))
    assert not await shell.send_with(0)
    await shell.registers.write("cell_limit", bytes=1500)
    cells += await shell.transmit(some_frames(5))
    assert (await shell.registers.read("cells_sent")).value == len(cells)

    second = await shell.install("transmit", 1)
    await shell.registers.write("key_lifetime", ticks=100)
    for number in (1, 0, 1, 0, 0, 1, 0):
        shell.registers.post("key_command", action="send", association=number)
    cells += await shell.transmit(some_frames(5))
    assert len(audit(cells, [first, second])) == 15


@check()
async def sending_stops_at_the_end_of_the_pn_space(dut):
    shell = await Shell.start(dut, "xor")
    last_pn = int(dut.LastPn.value)
    await shell.registers.write("cell_limit", bytes=1200)
    key = await shell.start_sending(2)
    while shell.line_out.count() < last_pn - 8:
        shell.offer([(0, frame(14))])
        await shell.cycles(70)
    cells = await shell.transmit()
    # The space ends within this frame.
    cells += await shell.transmit([(5, frame(MAX_FRAME)), (5, frame(60))])
    assert identity(cells[-1]) == (2, last_pn)
    assert 5 not in by_port(audit(cells, [key], limit=1200, may_abandon=True))
    assert await shell.counted("in_dropped_no_key", port=5) == {"in_dropped_no_key": 2}
    assert await shell.key_states("transmit") == FREE
    assert shell.slots[0].keys[-1] == ("transmit", 2, ZEROS)
    await sends_nothing(shell)

    key, frames = await shell.start_sending(2), [(5, frame(2000))]
    assert audit(await shell.transmit(frames), [key]) == frames


@check()
async def sending_stops_when_the_lifetime_is_over(dut):
    shell = await Shell.start(dut, "xor")
    lifetime = random.randint(2, 300)
    key = await shell.start_sending(1, lifetime=lifetime)
    # Only a send command takes a lifetime, and one that is refused renews nothing.
    assert not await shell.send_with(1)
    await shell.tick(lifetime - 1)
    frames = some_frames(3)
    assert by_port(audit(await shell.transmit(frames), [key])) == by_port(frames)
    await shell.tick(1)
    await shell.until_free("transmit", 1)
    assert shell.slots[0].keys[-1] == ("transmit", 1, ZEROS)
    await sends_nothing(shell)
    await shell.install("transmit", 1)
    assert not await shell.send_with(1, lifetime=0)
    await sends_nothing(shell)


@check()
async def an_empty_cell_follows_each_change_and_idle_time(dut):
    shell = await Shell.start(dut, "aes-gcm")
    for number in (3, 0):
        key = await shell.start_sending(number)
        assert await shell.transmit() == [key.seal(1, payload())]
    await shell.tick(1000)
    idle = await shell.transmit()
    assert 1 <= len(idle) <= 10
    assert idle == [key.seal(pn, payload()) for pn in range(2, 2 + len(idle))]


@check()
async def leaving_a_key_overwrites_it_in_the_module(dut):
    shell = await Shell.start(dut, "xor", "aes-gcm")
    for partition in shell.slots:
        partition.keys.clear()
    old = await shell.start_sending(1, slot=1)
    new = await shell.start_sending(2, slot=0)
    received = await shell.install("receive", 3, slot=1, cipher="aes-128-gcm")
    await shell.erase("receive", 3)
    assert await shell.key_states("transmit") == ["free", "free", "live", "free"]
    assert shell.slots[0].keys == [("transmit", 2, new.secret)]
    assert shell.slots[1].keys == [
        ("transmit", 1, old.secret),
        ("transmit", 1, ZEROS),
        ("receive", 3, received.secret.ljust(32, b"\0")),
        ("receive", 3, ZEROS),
    ]
    assert [int(partition.handle.key.value) for partition in shell.slots] == [0, 0]
    assert not await shell.send_with(1)


@check()
async def a_change_of_key_waits_for_the_end_of_a_frame(dut):
    shell = await Shell.start(dut, "xor")
    await shell.registers.write("cell_limit", bytes=1200)
    old, new = await shell.start_sending(0), await shell.install("transmit", 1)
    shell.slots[0].stall("transmit")
    frames = [(6, frame(MAX_FRAME)), (6, frame(100))]
    shell.offer(frames)
    await shell.clients_in[6].wait()
    await shell.cycles(300)
    assert await shell.send_with(1, wait=False)
    await shell.cycles(100)
    status = await shell.registers.read("key_status")
    assert (status.busy, status.send_number, status.transmit_0) == (1, 0, "live")
    shell.slots[0].stall()
    cells = await shell.transmit()
    assert audit(cells, [old, new], limit=1200) == frames
    assert Receiver(new).receive(*cells).frames == frames[1:]


@check()
async def changes_of_key_variant_and_slot_under_traffic_lose_nothing(dut):
    shell = await Shell.start(dut, "xor", "aes-gcm")
    await shell.registers.write("cell_limit", bytes=1200)
    shell.line_out.pace(0.4)
    keys, frames = [await shell.start_sending(0)], []
    for _ in range(16):
        cipher = random.choice(("xor", "aes-128-gcm", "aes-192-gcm", "aes-256-gcm"))
        number = (keys[-1].number + random.randint(1, 3)) % 4
        await shell.until_free("transmit", number)
        keys.append(await shell.install("transmit", number, int(cipher != "xor"), cipher))
        batch = [(port, frame(random.randint(300, 700))) for port in range(10)]
        shell.offer(batch)
        frames += batch
        await shell.cycles(random.randint(70, 200))
        assert await shell.send_with(number)
    cells = await shell.transmit()
    assert by_port(audit(cells, keys, limit=1200)) == by_port(frames)
    assert max(map(len, cells)) + FCS == 1200, "the load was too light to fill a cell"


@check()
async def an_accepted_cell_retires_earlier_keys_at_once(dut):
    shell = await Shell.start(dut, "xor", "aes-gcm")
    for slots in ((0, 0, 0, 0), (1, 1, 1, 1), (1, 0, 1, 0)):
        numbers = random.sample(range(4), 4)
        a, b, c, d = [
            await shell.install("receive", *at) for at in zip(numbers, slots, strict=True)
        ]
        # Neither a forged cell nor PN 0 retires anything.
        forged = hello(d, 9)[:-1] + bytes([hello(d, 9)[-1] ^ 1])
        cells = [hello(a, 7), forged, hello(d, 0), hello(a, 8), hello(c, 1)]
        cells += [hello(a, 9), hello(b, 9), hello(c, 1), hello(c, 2)]
        model = Receiver(a, b, c, d).receive(*cells)
        assert model.counts["accepted_cells"] == 4
        assert await shell.receive(*cells) == (by_port(model.frames), dict(model.counts))

        status = await shell.registers.read("key_status")
        assert (status.receiving, status.receive_number) == (1, c.number)
        states = await shell.key_states("receive")
        assert [states[number] for number in numbers] == ["free", "free", "live", "live"]
        for key, slot in zip((a, b), slots, strict=False):
            assert ("receive", key.number, ZEROS) in shell.slots[slot].keys[-2:]
        for key in (c, d):
            await shell.erase("receive", key.number)
        assert not (await shell.registers.read("key_status")).receiving


@check()
async def a_number_that_is_used_again_is_the_newest_and_counts_from_one(dut):
    shell = await Shell.start(dut, "xor")
    a, b = await shell.install("receive", 0), await shell.install("receive", 1)
    assert (await shell.receive(hello(a, 200)))[1] == {"accepted_cells": 1}
    await shell.erase("receive", 0)
    c = await shell.install("receive", 0)
    _, counts = await shell.receive(hello(b, 100), hello(c, 1), hello(b, 101), hello(c, 2))
    assert counts == {"accepted_cells": 3, "cells_dropped_no_key": 1}


@check()
async def erasing_the_sender_s_key_lets_no_cell_out_under_zeros(dut):
    shell = await Shell.start(dut, "xor")
    await shell.registers.write("cell_limit", bytes=1200)
    for stalled in (False, False, True, True):
        key = await shell.start_sending(0)
        frames = [(port, frame(1000)) for port in range(6)]
        shell.slots[0].stall(*["transmit"] * stalled)
        shell.offer(frames)
        await shell.cycles(random.randint(250, 330))
        assert await shell.key_command("erase")
        if stalled:
            await shell.cycles(100)
            assert (await shell.key_states("transmit"))[0] == "draining"
        shell.slots[0].stall()
        sent = audit(await shell.transmit(), [key], limit=1200, may_abandon=True)
        dropped = [port for port in range(6) if await shell.counted("in_dropped_no_key", port=port)]
        assert sorted(sent + [frames[port] for port in dropped]) == frames
        assert await shell.key_states("transmit") == FREE


@check()
async def erasing_a_receive_key_accepts_no_cell_under_zeros(dut):
    shell = await Shell.start(dut, "aes-gcm")
    for _ in range(3):
        key = await shell.install("receive", 0, cipher="aes-128-gcm")
        frames = [(pn % 10, frame(100)) for pn in range(60)]
        cells = [key.seal(pn, clear) for pn, clear in enumerate(pack(frames, 108), 1)]
        zeros = Key(key.cipher, bytes(16), 0)
        shell.line_in.put(*cells, *(hello(zeros, pn) for pn in range(100, 250)))
        await shell.cycles(random.randint(40, 150))
        assert await shell.key_command("erase", "receive")
        delivered, counts = await shell.receive()
        accepted = counts["accepted_cells"]
        assert counts == {"accepted_cells": accepted, "cells_dropped_no_key": 210 - accepted}
        assert accepted < 60 and delivered == by_port(frames[:accepted])
        assert await shell.key_states("receive") == FREE


@check()
async def a_key_erased_while_it_loads_never_becomes_live(dut):
    shell = await Shell.start(dut, "aes-gcm")
    await shell.stage(frame(32))
    assert await shell.key_command("install", variant=2, wait=False)
    assert (await shell.key_states("transmit"))[0] == "loading"
    assert not await shell.send_with(0, wait=False)
    await shell.key_command("erase", wait=False)
    while (state := (await shell.key_states("transmit"))[0]) != "free":
        assert state != "live"
    assert shell.slots[0].keys[-1] == ("transmit", 0, ZEROS)


@check()
async def no_register_depends_on_a_key(dut):
    shell = await Shell.start(dut, "xor")
    seen = []
    for secret in (ZEROS, b"\xff" * 32):
        await shell.reset()
        await shell.commission(0)
        await shell.registers.counter("sent_cells")
        words = []
        for direction in ("transmit", "receive"):
            await shell.stage(secret)
            words += await shell.registers.every_word()
            assert await shell.key_command("install", direction)
            words += await shell.registers.every_word()
        assert await shell.send_with(0)
        await shell.receive(*await shell.transmit([(0, bytes(64))]))
        for _ in range(16):
            words.append((await shell.registers.read("test_result")).word)
        seen.append(words + await shell.registers.every_word())
    assert seen[0] == seen[1]
