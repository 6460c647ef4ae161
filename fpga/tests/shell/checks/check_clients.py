"""From the clients to the line: what is taken, what is dropped, and how it is packed."""

import random

from line_format import (
    FCS,
    LAST,
    MAX_CELL,
    MAX_FRAME,
    MIN_FRAME,
    PORTS,
    Receiver,
    audit,
    by_port,
    payload,
    records,
)
from shell import Shell, frame, some_frames
from streams import check, is_subsequence

ARRIVALS = ("in_frames", "in_bytes", *(f"in_dropped_{why}" for why in ("overflow", "size")))
ARRIVALS += ("in_dropped_damaged", "in_dropped_no_key")


async def start(dut, module="xor", limit=None):
    shell = await Shell.start(dut, module)
    if limit is not None:
        await shell.registers.write("cell_limit", bytes=limit)
    return shell, await shell.start_sending(random.randrange(4))


async def backlog(shell, frames):
    """Lets frames pile up behind a stalled module, and gives the cells that then leave."""
    shell.slots[0].stall("transmit")
    shell.offer(frames)
    for source in shell.clients_in:
        await source.wait()
    await shell.cycles(40)
    shell.slots[0].stall()
    return await shell.transmit()


@check()
async def frames_of_every_short_length_pass_or_are_counted(dut):
    shell, key = await start(dut, "aes-gcm")
    sizes = list(range(1, 201))
    random.shuffle(sizes)
    frames = [(index % PORTS, frame(size)) for index, size in enumerate(sizes)]
    for source in shell.clients_in[::2]:
        source.pace(0.3)
    shell.line_out.pace(0.3)
    cells = await shell.transmit(frames)
    kept = by_port([(port, data) for port, data in frames if len(data) >= MIN_FRAME])
    assert by_port(audit(cells, [key])) == kept
    for port, offered in by_port(frames).items():
        counts = {"in_frames": len(kept[port]), "in_bytes": sum(map(len, kept[port]))}
        if short := len(offered) - len(kept[port]):
            counts["in_dropped_size"] = short
        assert await shell.counted(*ARRIVALS, port=port) == counts
    assert await shell.counted("sent_cells", "sent_bytes") == {
        "sent_cells": len(cells),
        "sent_bytes": sum(map(len, cells)),
    }


@check()
async def long_frames_pass_up_to_the_limit(dut):
    shell, key = await start(dut)
    sizes = [9000, MAX_FRAME - 1, MAX_FRAME, MAX_FRAME + 1, 12_288 + 61, 2**14 + 64, 20_000]
    frames = [(port, frame(n)) for port, size in enumerate(sizes) for n in (64, size, 64)]
    kept = [(port, data) for port, data in frames if len(data) <= MAX_FRAME]
    assert by_port(audit(await shell.transmit(frames), [key])) == by_port(kept)
    for port, size in enumerate(sizes):
        fits = {"in_frames": 3, "in_bytes": 128 + size}
        too_long = {"in_frames": 2, "in_bytes": 128, "in_dropped_size": 1}
        counts = await shell.counted(*ARRIVALS, port=port)
        assert counts == (fits if size <= MAX_FRAME else too_long)


@check()
async def damaged_frames_are_dropped_and_counted(dut):
    shell, key = await start(dut)
    port, kept = random.randrange(PORTS), []
    for size in range(50, 135):
        shell.clients_in[port].put(frame(size), damaged=True)
        kept.append((port, frame(random.randint(50, 135))))
        shell.offer(kept[-1:])
    assert audit(await shell.transmit(), [key]) == kept
    assert await shell.counted(*ARRIVALS, port=port) == {
        "in_frames": len(kept),
        "in_bytes": sum(len(data) for _, data in kept),
        "in_dropped_damaged": len(kept),
    }


@check()
async def the_oldest_frame_goes_first(dut):
    shell, key = await start(dut)
    shell.slots[0].stall("transmit")
    frames = [(0, frame(6000)), *some_frames(40)]
    for port, data in frames:
        shell.offer([(port, data)])
        await shell.clients_in[port].wait()
        await shell.cycles(10)
    shell.slots[0].stall()
    assert audit(await shell.transmit(), [key]) == frames


@check()
async def a_quiet_line_gets_each_frame_at_once_in_a_short_cell(dut):
    shell, key = await start(dut)
    [empty] = await shell.transmit()
    assert key.open(empty) == payload()
    for size in (14, 36, 37, 40, 41, 56, 57, 60, 120, 121, 1514):
        shell.offer([(7, frame(size))])
        await shell.clients_in[7].wait()
        await shell.cycles(100)
        [cell] = shell.line_out.take()
        assert len(key.open(cell)) == max(48, 8 + size + -size % 4)


@check()
async def frames_are_split_at_every_alignment(dut):
    shell, key = await start(dut, limit=1200)
    shell.line_out.pace(0.2)
    cells, frames, splits = [], [], set()
    # Where a cell ends within a frame: the word, as a place in a 64-byte beat.
    while len(splits) < 16 or len(cells) < 60:
        batch = some_frames(100, longest=300)
        frames += batch
        cells += await backlog(shell, batch)
        ends = [list(records(key.open(cell)))[-1:] for cell in cells]
        splits = {len(end[0][2]) // 4 % 16 for end in ends if end and not end[0][1] & LAST}
        assert len(cells) < 180
    assert by_port(audit(cells, [key], limit=1200)) == by_port(frames)


@check()
async def a_cell_ends_cleanly_whatever_room_its_last_frame_leaves(dut):
    shell, key = await start(dut, limit=1200)
    cells, frames = await shell.transmit(), []
    for size in range(1128, 1154):
        # A short frame ends while the long one is being copied, so it waits behind it.
        pair = [(0, frame(size)), (0, frame(14))]
        cells += await shell.transmit(pair)
        frames += pair
    assert audit(cells, [key], limit=1200) == frames
    assert {1192, 1196} <= set(map(len, cells)), "a last word that can hold no record stays unused"


@check()
async def cells_fill_to_the_limit(dut):
    shell, key = await start(dut, "aes-gcm")
    cells, frames = [], []
    limits = {MAX_CELL: MAX_CELL, 0: 1200, 1199: 1200, 1522: 1520, 4099: 4096, 2**14 - 1: MAX_CELL}
    for limit, largest in limits.items():
        await shell.registers.write("cell_limit", bytes=limit)
        batch = [(port, frame(largest // 3)) for port in range(5)]
        sent = await backlog(shell, batch)
        assert max(map(len, sent)) + FCS == largest
        cells += sent
        frames += batch
    assert by_port(audit(cells, [key])) == by_port(frames)


@check()
async def the_longest_frame_spans_many_small_cells(dut):
    shell, key = await start(dut, limit=1200)
    frames = [(9, frame(MAX_FRAME))]
    assert audit(await shell.transmit(frames), [key], limit=1200) == frames


@check()
async def a_full_port_drops_whole_frames_and_no_other_port_s(dut):
    shell, key = await start(dut)
    full = random.randrange(PORTS)
    others = some_frames(40, ports=[port for port in range(PORTS) if port != full])
    offered = [frame(random.choice((64, 61, 700, 1500, 3000))) for _ in range(45)]
    offered += [frame(1000)] * 10
    cells = await backlog(shell, [*((full, data) for data in offered), *others])
    last = (full, frame(MAX_FRAME))
    sent = by_port(audit(cells + await shell.transmit([last]), [key]))
    kept = sent.pop(full)
    assert sent == by_port(others)
    assert is_subsequence(kept, [*offered, last[1]]) and kept[-1] == last[1]
    assert sum(map(len, kept[:-1])) > 29 * 1024
    assert await shell.counted(*ARRIVALS, port=full) == {
        "in_frames": len(kept),
        "in_bytes": sum(map(len, kept)),
        "in_dropped_overflow": len(offered) + 1 - len(kept),
    }


@check()
async def a_flood_of_runts_is_all_counted(dut):
    """Ten MACs cannot bring this many, so the cause may be given as overflow."""
    shell, key = await start(dut)
    runts = [(port, frame(random.randint(1, 8))) for port in range(PORTS) for _ in range(150)]
    cells = await shell.transmit(runts)
    await shell.cycles(len(runts))
    frames = [(port, frame(100)) for port in range(PORTS)]
    assert by_port(audit(cells + await shell.transmit(frames), [key])) == by_port(frames)
    for port in range(PORTS):
        dropped = await shell.counted("in_dropped_size", "in_dropped_overflow", port=port)
        assert sum(dropped.values()) == 150


@check()
async def reset_forgets_frames_on_their_way_to_the_line(dut):
    shell, _ = await start(dut, "aes-gcm")
    shell.line_out.hold()
    shell.offer(some_frames(100, longest=1000))
    await shell.cycles(random.randrange(300, 600))
    await shell.reset()
    shell.line_out.release()
    assert await shell.transmit() == []
    assert await shell.counted(*ARRIVALS, "sent_cells") == {}
    await shell.commission(0)
    key, frames = await shell.start_sending(), some_frames(30)
    far_end = Receiver(key).receive(*await shell.transmit(frames))
    assert by_port(far_end.frames) == by_port(frames)
    assert far_end.counts.keys() == {"accepted_cells"}
