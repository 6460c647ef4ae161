"""What tries a receiver: each rule for records with its outcome, random cells, a bad line."""

import random

from line_format import (
    FIRST,
    LAST,
    MAX_FRAME,
    MAX_PAYLOAD,
    MIN_PAYLOAD,
    PORTS,
    TAG,
    VERSION,
    WHOLE,
    header,
    pack,
    payload,
    record,
)

BAD, ORPHANED = "bad_records", "orphaned_pieces"
ABANDONED, WRONG_SIZE = "abandoned_frames", "frames_dropped_size"


def rules():
    """A name, the payloads of successive PNs (None if lost), the frames, and the counts."""
    a, b, c = (random.randbytes(size) for size in (61, 40, 14))
    good, after = record(1, a), record(9, c)
    start, middle, end = record(2, b, FIRST), record(2, b, 0), record(2, a, LAST)

    def cells(*contents):
        return [None if records is None else payload(*records) for records in contents]

    yield "an empty cell", cells([]), [], {}
    yield "no padding", cells([record(0, b)]), [(0, b)], {}
    yield "one word of padding", [payload(record(0, b), size=52)], [(0, b)], {}
    yield "long padding", [payload(good, size=1000)], [(1, a)], {}
    yield "a record behind padding", cells([good, bytes(4), after]), [(1, a)], {}
    yield "length 0 with any port", cells([good, record(77, b"", 0xFF), after]), [(1, a)], {}
    yield "three pieces", cells([good, start], [middle], [end]), [(1, a), (2, b + b + a)], {}
    tiny = [[record(2, b[at : at + 4], FIRST if at == 0 else 0)] for at in range(0, 40, 4)]
    yield "pieces of a word", cells(*tiny, [record(2, b"x", LAST)]), [(2, b + b"x")], {}

    bad_records = {
        "port 10": record(10, a),
        "port 17": record(17, a),
        "port 129": record(129, a),
        **{f"flag {1 << bit}": record(1, a, WHOLE | 1 << bit) for bit in range(2, 8)},
        "a length one past the end": record(1, b, length=len(b + after) + 1),
        **{f"length bit {bit}": record(1, b, length=len(b) | 1 << bit) for bit in (13, 14, 15)},
        "length 65,535": record(1, b, length=0xFFFF),
        "a ragged first piece": record(1, a, FIRST),
    }
    for name, bad in bad_records.items():
        yield name, cells([good, bad, after], [after]), [(1, a), (9, c)], {BAD: 1}
    yield "a header as the last word", cells([good, record(1, b"", length=4)]), [(1, a)], {BAD: 1}
    for at in range(4):
        version = bytes(byte ^ (index == at) for index, byte in enumerate(VERSION))
        yield f"version byte {at}", [payload(good, version=version)], [], {BAD: 1}
    yield "an empty cell of another version", [payload(version=bytes(4))], [], {BAD: 1}

    yield "an orphaned end", cells([end, after]), [(9, c)], {ORPHANED: 1}
    yield "an orphaned middle", cells([middle], [end]), [], {ORPHANED: 2}
    broken = {ABANDONED: 1, ORPHANED: 1}
    yield "a lost cell", cells([start], None, [end, after]), [(9, c)], broken
    yield "an empty cell between", cells([start], [], [end]), [], broken
    yield "another port", cells([start], [record(3, a, LAST), after]), [(9, c)], broken
    yield "not the first record", cells([start], [after, end]), [(9, c)], broken
    yield "not the last record", cells([start, after], [end]), [(9, c)], broken
    yield "both pieces in one cell", cells([start, end]), [], broken
    yield "a second start", cells([start], [start], [end]), [(2, b + a)], {ABANDONED: 1}
    broken = {**broken, BAD: 1}
    yield "a bad record after a start", cells([start, record(10, a)], [end]), [], broken
    yield "a ragged middle", cells([start], [record(2, a, 0)], [end]), [], broken
    other = payload(middle, version=bytes(4))
    yield "a bad version between", [payload(start), other, payload(end)], [], broken

    short = [record(1, c[:size]) for size in range(1, 14)]
    yield "frames too short", cells([*short, after]), [(9, c)], {WRONG_SIZE: 13}
    halves = [record(2, c[:8], FIRST)], [record(2, c[:5], LAST), after]
    yield "too short once joined", cells(*halves), [(9, c)], {WRONG_SIZE: 1}
    longest = random.randbytes(MAX_FRAME)
    yield "the longest frame", pack([(5, longest)]), [(5, longest)], {}
    for size in (MAX_FRAME + 1, 2**14 + 64):
        frames = [(5, random.randbytes(size)), (5, c)]
        yield f"a frame of {size}", pack(frames), [(5, c)], {WRONG_SIZE: 1}


def _random_record(unfinished_port):
    port = random.randrange(PORTS)
    flags = random.choices((WHOLE, FIRST, LAST, 0), (20, 1, 1, 1))[0]
    if unfinished_port is not None and random.random() < 0.85:
        port, flags = unfinished_port, random.choice((LAST, LAST, 0))
    size = random.randint(1, random.choice((20, 70, 140)))
    if not flags & LAST:
        size += -size % 4
    whole = bytearray(record(port, random.randbytes(size), flags))
    if random.random() < 0.04:
        whole[random.randrange(4)] ^= 1 << random.randrange(8)
    return bytes(whole)


def random_cells(key, number, first_pn=1):
    """Authentic cells, mostly in order, of records that are mostly right."""
    cells, pn, port = [], first_pn, None
    for _ in range(number):
        records = []
        for _ in range(random.choice((0, 1, 1, 2, 3, 5))):
            records.append(_random_record(None if records else port))
        if random.random() < 0.4 and all(entry[1] & LAST for entry in records):
            records.append(record(random.randrange(PORTS), random.randbytes(4 * 9), FIRST))
        port = records[-1][0] if records and not records[-1][1] & LAST else None
        clear = payload(*records, size=random.choice((MIN_PAYLOAD, 4 * random.randint(12, 60))))
        if random.random() < 0.05:
            clear = clear[: 4 * random.randint(MIN_PAYLOAD // 4, len(clear) // 4)]
        cells.append(key.seal(pn, clear[:MAX_PAYLOAD]))
        pn += random.choices((1, 2, 0), (30, 1, 1))[0]
    return cells


def flipped(cell, position, bit):
    return cell[:position] + bytes([cell[position] ^ 1 << bit]) + cell[position + 1 :]


def with_line_faults(cells, share):
    """Loses, repeats, reorders, damages or cuts about `share` of the cells, or adds clear text."""
    line = []
    for index, cell in enumerate(cells):
        faults = [
            [],
            [cell, cell],
            [random.choice(cells[: index + 3]), cell],
            [flipped(cell, random.randrange(len(cell)), random.randrange(8))],
            [cell[: random.randrange(1, len(cell))]],
            [random.randbytes(random.randint(1, 200)), cell],
        ]
        line += random.choice(faults) if random.random() < share else [cell]
    return line


def opaque_cells(count, longest, number=None, shortest=MIN_PAYLOAD):
    """Cells with a true header and noise behind it. The sizes are those of the payload."""
    return [
        header(random.randrange(4) if number is None else number, random.getrandbits(32))
        + random.randbytes(4 * random.randint(shortest // 4, longest // 4) + TAG)
        for _ in range(count)
    ]
