"""The rules for records, in cells that have verified."""

import random

from line_format import MAX_FRAME, MAX_PAYLOAD, Receiver, by_port, pack, payload, record
from payloads import rules
from shell import Shell, frame, some_frames
from streams import check, is_subsequence


async def start(dut):
    shell = await Shell.start(dut, "xor")
    return shell, await shell.install("receive", 0)


def sealed(key, payloads, first_pn=1):
    return [key.seal(pn, clear) for pn, clear in enumerate(payloads, first_pn)]


@check()
async def each_rule_for_records_holds(dut):
    shell, key = await start(dut)
    model, pn = Receiver(key), 1
    for name, payloads, frames, counts in rules():
        cells = [key.seal(pn + at, clear) for at, clear in enumerate(payloads) if clear]
        pn += len(payloads)
        expected = (by_port(frames), {**counts, "accepted_cells": len(cells)})
        assert await shell.receive(*cells) == expected, name

        model.frames, model.counts = [], type(model.counts)()
        model.receive(*cells)
        assert (by_port(model.frames), dict(model.counts)) == expected, f"the model: {name}"


@check()
async def a_frame_does_not_go_on_under_another_key(dut):
    shell = await Shell.start(dut, "xor")
    start_piece, end_piece = pack([(4, frame(100))], 64)
    for old_number, new_number in ((0, 1), (2, 2)):
        old = await shell.install("receive", old_number)
        await shell.receive(old.seal(5, start_piece))
        if new_number == old_number:
            await shell.erase("receive", old_number)
        new = await shell.install("receive", new_number)
        assert await shell.receive(new.seal(6, end_piece)) == (
            {},
            {"accepted_cells": 1, "abandoned_frames": 1, "orphaned_pieces": 1},
        )


@check()
async def dropped_cells_between_two_pieces_do_not_break_the_frame(dut):
    shell, key = await start(dut)
    frames = [(4, frame(100))]
    first, second = sealed(key, pack(frames, 64))
    assert await shell.receive(first, first, frame(80), second[:-1] + b"\1", second) == (
        by_port(frames),
        {"accepted_cells": 2}
        | {f"cells_dropped_{why}": 1 for why in ("replay", "malformed", "bad_tag")},
    )


@check()
async def a_frame_is_joined_wherever_it_starts_and_is_split(dut):
    shell, key = await start(dut)
    frames, payloads = [], []
    for start_lane in range(16):
        for piece_words in range(1, 18):
            pair = [frame(4 * (start_lane + 10)), frame(4 * piece_words + random.randint(10, 40))]
            pair = [(random.randrange(10), data) for data in pair]
            payloads += pack(pair, 12 + len(pair[0][1]) + 4 * piece_words)
            frames += pair
    expected = (by_port(frames), {"accepted_cells": len(payloads)})
    assert await shell.receive(*sealed(key, payloads)) == expected


@check()
async def cells_full_of_the_shortest_frames_lose_none(dut):
    shell, key = await start(dut)
    frames = [(index % 10, frame(14)) for index in range(2500)]
    cells = sealed(key, pack(frames))
    assert await shell.receive(*cells) == (by_port(frames), {"accepted_cells": len(cells)})


@check()
async def a_blocked_port_drops_whole_frames_and_stalls_no_other(dut):
    shell, key = await start(dut)
    blocked = random.randrange(10)
    others = [port for port in range(10) if port != blocked]
    frames = []
    for _ in range(30):
        frames += [(blocked, frame(random.randint(1500, 4000))), *some_frames(3, ports=others)]
    shell.clients_out[blocked].hold()
    delivered, _ = await shell.receive(*sealed(key, pack(frames)))
    offered = by_port(frames)
    held = offered.pop(blocked)
    assert delivered == offered
    assert (await shell.registers.read("port_levels")).egress > 1024 - 4000 // 64 - 2

    shell.clients_out[blocked].release()
    after = [(blocked, frame(MAX_FRAME))]
    kept = (await shell.receive())[0][blocked]
    assert is_subsequence(kept, held) and sum(map(len, kept)) > 58 * 1024
    assert (await shell.receive(*sealed(key, pack(after), 100)))[0] == by_port(after)
    assert await shell.counted("out_frames", "out_bytes", "out_dropped_overflow", port=blocked) == {
        "out_frames": len(kept) + 1,
        "out_bytes": sum(map(len, kept)) + MAX_FRAME,
        "out_dropped_overflow": len(held) - len(kept),
    }


@check()
async def an_endless_frame_harms_no_frame_before_or_after_it(dut):
    shell, key = await start(dut)
    before, after = frame(500), frame(500)
    # Longer than the port's buffer, and of a length that looks right in 14, 15 or 16 bits.
    frames = [(2, before), (2, frame(2**16 + 9500)), (2, after)]
    shell.clients_out[2].hold()
    _, counts = await shell.receive(*sealed(key, pack(frames, MAX_PAYLOAD)))
    assert counts == {"accepted_cells": 9, "frames_dropped_size": 1}
    shell.clients_out[2].release()
    assert await shell.receive(key.seal(10, payload(record(2, before)))) == (
        {2: [before, after, before]},
        {"accepted_cells": 1},
    )
