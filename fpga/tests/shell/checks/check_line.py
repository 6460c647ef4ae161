"""Whatever happens to cells on the line, clients get nothing wrong, and the cause is counted."""

import random

from line_format import (
    HEADER,
    MAX_PAYLOAD,
    MIN_PAYLOAD,
    TAG,
    Key,
    Receiver,
    by_port,
    header,
    pack,
    payload,
    record,
)
from payloads import flipped, with_line_faults
from shell import Shell, frame, some_frames
from streams import check, is_subsequence


async def start(dut, module="aes-gcm"):
    shell = await Shell.start(dut, module)
    return shell, await shell.install("receive", random.randrange(4))


def one_frame_cells(key, pns, size=60):
    frames = [(pn % 10, frame(size)) for pn in pns]
    return frames, [key.seal(pn, payload(record(*f))) for pn, f in zip(pns, frames, strict=True)]


async def agrees(shell, model, cells):
    model.receive(*cells)
    assert await shell.receive(*cells) == (by_port(model.frames), dict(model.counts))


@check()
async def every_aes_variant_delivers_cells_of_every_length(dut):
    shell = await Shell.start(dut, "xor", "aes-gcm")
    shell.line_in.pace(0.2)
    for number, bits in enumerate((128, 192, 256)):
        key = await shell.install("receive", number, slot=1, cipher=f"aes-{bits}-gcm")
        frames = [(size // 4 % 10, frame(size - 8)) for size in range(MIN_PAYLOAD, 200, 4)]
        cells = [key.seal(pn, payload(record(*f))) for pn, f in enumerate(frames, 1)]
        assert await shell.receive(*cells) == (by_port(frames), {"accepted_cells": len(cells)})


@check()
async def a_flipped_bit_in_any_byte_drops_the_cell(dut):
    shell, key = await start(dut)
    frames = some_frames(3, longest=80)
    cell = key.seal(7, pack(frames)[0])
    # Every bit of the header and the tag, and one in each byte between them.
    damaged = [
        flipped(cell, position, bit)
        for position in range(len(cell))
        for bit in ([random.randrange(8)] if HEADER <= position < len(cell) - TAG else range(8))
    ]
    causes = Receiver(key).receive(*damaged).counts
    assert causes.keys() == {f"cells_dropped_{why}" for why in ("malformed", "no_key", "bad_tag")}
    shell.line_in.pace(0.5)
    assert await shell.receive(*damaged) == ({}, dict(causes))
    # None of them moved the replay window, though some claimed a PN far ahead.
    assert await shell.receive(cell) == (by_port(frames), {"accepted_cells": 1})


@check()
async def nothing_leaves_a_full_cell_before_its_last_bit_has_verified(dut):
    shell, key = await start(dut)
    frames = some_frames(200)
    cell = key.seal(1, pack(frames)[0])
    places = (HEADER, random.randrange(HEADER, len(cell)), len(cell) - TAG - 1, len(cell) - 1)
    damaged = [flipped(cell, position, 7) for position in places]
    assert await shell.receive(*damaged) == ({}, {"cells_dropped_bad_tag": len(damaged)})


@check()
async def replayed_and_reordered_cells_are_dropped(dut):
    shell, key = await start(dut)
    pns = [0, 1, 2, 3, 4, 5, 2**16, 2**31, 2**32 - 1]
    frames, cells = one_frame_cells(key, pns, size=14)
    order = [0, 1, 1, 2, 1, 4, 3, 5, 5, 6, 2, 7, 6, 8, 8, 7, 0, 1]
    fresh = [1, 2, 4, 5, 6, 7, 8]
    assert await shell.receive(*(cells[index] for index in order)) == (
        by_port([frames[index] for index in fresh]),
        {"accepted_cells": len(fresh), "cells_dropped_replay": len(order) - len(fresh)},
    )


@check()
async def a_cell_cut_or_extended_to_any_length_is_dropped(dut):
    shell, key = await start(dut)
    frames, [cell] = one_frame_cells(key, [1], size=120)
    longer = cell + bytes(70)
    wrong = [longer[:size] for size in range(1, len(longer)) if size != len(cell)]
    causes = Receiver(key).receive(*wrong).counts
    assert causes.keys() == {"cells_dropped_malformed", "cells_dropped_bad_tag"}
    assert await shell.receive(*wrong, cell) == (by_port(frames), {**causes, "accepted_cells": 1})


@check()
async def runts_and_giants_are_dropped_even_with_a_good_tag(dut):
    shell, key = await start(dut)
    small = record(3, frame(14))
    sizes = [24, 36, MIN_PAYLOAD - 4, MIN_PAYLOAD + 1, MIN_PAYLOAD + 2, MIN_PAYLOAD + 3]
    sizes += [MAX_PAYLOAD + 4, MAX_PAYLOAD + 8, MAX_PAYLOAD + 68, 16_384 + 100, 20_000]
    cells = [key.seal(1, payload(small, size=size)) for size in sizes]
    # A giant that starts as the largest good cell, and one with a good cell where 256 beats end.
    largest = key.seal(1, payload(small, size=MAX_PAYLOAD))
    cells += [largest + bytes(4), largest + bytes(64), largest.ljust(256 * 64, b"\0") + largest]
    assert await shell.receive(*cells) == ({}, {"cells_dropped_malformed": len(cells)})
    assert await shell.receive(largest) == ({3: [small[4:18]]}, {"accepted_cells": 1})


@check()
async def a_cell_that_the_mac_marks_as_damaged_is_dropped(dut):
    shell, key = await start(dut)
    frames, cells = one_frame_cells(key, [1, 2])
    shell.line_in.put(cells[1], damaged=True)
    assert await shell.receive(*cells) == (
        by_port(frames),
        {"cells_dropped_malformed": 1, "accepted_cells": 2},
    )


@check()
async def clear_text_reaches_no_client(dut):
    shell, key = await start(dut)
    clear = payload(record(0, frame(60)))
    addresses = header(0, 1)[:12]
    ordinary = [addresses + b"\x08\x00" + frame(size) for size in (46, 50, 78, 1500)]
    assert await shell.receive(*ordinary, addresses + clear, addresses + clear + bytes(64)) == (
        {},
        {"cells_dropped_malformed": 6},
    )
    unsealed = header(key.number, 1) + clear + bytes(TAG)
    other_key = Key(key.cipher, bytes(32), key.number).seal(1, clear)
    assert await shell.receive(unsealed, other_key) == ({}, {"cells_dropped_bad_tag": 2})


@check()
async def without_its_key_a_cell_is_dropped(dut):
    shell = await Shell.start(dut, "xor")
    # A module that never had a key, or whose key is erased, holds zeros.
    cells = [Key("xor", bytes(32), n).seal(1, payload(record(0, frame(60)))) for n in range(4)]
    assert await shell.receive(*cells) == ({}, {"cells_dropped_no_key": 4})
    await shell.install("transmit", 0)
    await shell.install("receive", 1)
    await shell.erase("receive", 1)
    assert await shell.receive(*cells) == ({}, {"cells_dropped_no_key": 4})


@check()
async def a_malformed_cell_counts_as_that_whatever_its_number(dut):
    shell, key = await start(dut, "xor")
    cell = Key("xor", bytes(32), key.number ^ 1).seal(1, payload(size=100))
    shell.line_in.put(cell, damaged=True)
    assert await shell.receive(cell[:-1], cell[:80]) == ({}, {"cells_dropped_malformed": 3})


@check()
async def a_lost_cell_costs_only_the_frames_in_it(dut):
    shell, key = await start(dut)
    frames = some_frames(60, longest=400)
    cells = [key.seal(pn, clear) for pn, clear in enumerate(pack(frames, 256), 1)]
    model = Receiver(key)
    await agrees(shell, model, [cell for cell in cells if random.random() < 0.8])
    assert model.counts["abandoned_frames"] and model.counts["orphaned_pieces"]
    assert is_subsequence(model.frames, frames)


@check()
async def a_line_with_every_fault_at_random_delivers_what_the_model_does(dut):
    shell, key = await start(dut)
    shell.line_in.pace(0.3)
    for sink in random.sample(shell.clients_out, 3):
        sink.pace(0.3)
    frames = some_frames(200)
    cells = [key.seal(pn, clear) for pn, clear in enumerate(pack(frames, 160), 1)]
    model = Receiver(key)
    await agrees(shell, model, with_line_faults(cells, 0.3))
    assert len(model.frames) > 50 and is_subsequence(model.frames, frames)


@check()
async def a_full_line_buffer_drops_whole_cells(dut):
    shell, key = await start(dut, "xor")
    frames = [(pn % 10, frame(60)) for pn in range(1, 21)]
    cells = [key.seal(pn, payload(record(*f), size=MAX_PAYLOAD)) for pn, f in enumerate(frames, 1)]
    shell.slots[0].stall("receive")
    shell.line_in.put(*cells[:-1])
    await shell.line_in.wait()
    shell.slots[0].stall()
    delivered, counts = await shell.receive()
    kept = counts["accepted_cells"]
    assert kept >= 128 * 1024 // len(cells[0]) - 1
    assert counts == {"accepted_cells": kept, "cells_dropped_overflow": len(cells) - 1 - kept}
    assert delivered == by_port(frames[:kept])
    assert await shell.receive(cells[-1]) == (by_port(frames[-1:]), {"accepted_cells": 1})


@check()
async def reset_forgets_cells_and_frames_on_their_way_to_clients(dut):
    shell, key = await start(dut)
    shell.clients_out[0].hold()
    shell.line_in.put(*(key.seal(pn, c) for pn, c in enumerate(pack(some_frames(300), 2000), 1)))
    await shell.cycles(random.randrange(200, 400))
    await shell.reset()
    shell.clients_out[0].release()
    assert await shell.receive() == ({}, {})
    assert await shell.receive(key.seal(99, payload())) == ({}, {"cells_dropped_no_key": 1})
    await shell.commission(0)
    frames, cells = one_frame_cells(await shell.install("receive", key.number), range(1, 11))
    assert await shell.receive(*cells) == (by_port(frames), {"accepted_cells": 10})
