"""The densest traffic that a 100G line can bring a module, and whether the module kept up."""

from collections.abc import Iterable, Sequence

from qtrunk_fpga.conformance import slot
from qtrunk_fpga.conformance.slot import Cell, Violation

CLOCK_HZ = 322_265_625
LINE_BYTES_PER_CYCLE = 100e9 / 8 / CLOCK_HZ
CELL_OVERHEAD_BYTES = 28 + 16 + 4 + 20  # header, tag, FCS, preamble and gap
MIN_PAYLOAD_BYTES = 48
LOWEST_CELL_LIMIT_PAYLOAD_BYTES = 1200 - 48

# A module may leave this much waiting at its input: a quarter of the receiver's buffer.
BACKLOG_BYTES = 32 << 10
# Between the halves of a steady run, the worst delay may grow by this much, as jitter.
JITTER_CYCLES = 8

_LARGEST = slot.MAX_PAYLOAD_BYTES
# The largest cell that still comes every CellIntervalCycles leaves the fewest cycles to spare.
_KNEE = int(slot.CELL_INTERVAL_CYCLES * LINE_BYTES_PER_CYCLE - CELL_OVERHEAD_BYTES) // 4 * 4


def _just_over_a_beat(size: int) -> int:
    return size // slot.BEAT_BYTES * slot.BEAT_BYTES + 4


# Payload sizes, repeated. Cost grows by the beat and time by the byte, so the hardest sizes are at
# the ends and the knee, with a last beat that is nearly empty. The mixes defeat a module that
# deals cells to lanes in turn, or that stalls small cells behind a large one.
PATTERNS: list[Sequence[int]] = [
    [MIN_PAYLOAD_BYTES],
    [_KNEE],
    [_just_over_a_beat(_KNEE + slot.BEAT_BYTES)],
    [_just_over_a_beat(_LARGEST)],
    [_LARGEST],
    [_LARGEST, MIN_PAYLOAD_BYTES],
    [_LARGEST, *[MIN_PAYLOAD_BYTES] * 11],
    [_LARGEST, _LARGEST, *[_KNEE] * 14],
]


# Full cells do not wait for the interval, so those at the lowest size limit come most often.
FULL_SIZES = [LOWEST_CELL_LIMIT_PAYLOAD_BYTES, _just_over_a_beat(LOWEST_CELL_LIMIT_PAYLOAD_BYTES)]


def schedule(cells: Iterable[Cell], cycles: int, full: bool) -> list[Cell]:
    """Gives cells their times until `cycles` are filled.

    Unless they are `full`, cells end no closer than CellIntervalCycles. They catch up with the line
    afterwards at a beat per cycle, by at most the time of the largest cell.
    """
    interval = 0 if full else slot.CELL_INTERVAL_CYCLES
    credit = (_LARGEST + CELL_OVERHEAD_BYTES) / LINE_BYTES_PER_CYCLE
    timed = []
    line = end = 0.0
    for cell in cells:
        line += (len(cell.vector.plaintext) + CELL_OVERHEAD_BYTES) / LINE_BYTES_PER_CYCLE
        cell.due_from = end
        end = max(line, end + max(interval, len(cell.vector.beats[0]) + 2))
        cell.due_until = end
        line = max(line, end - credit)
        timed.append(cell)
        if end >= cycles:
            break
    return timed


def worst_delay(cells: Sequence[Cell]) -> int:
    return round(max(cell.left - cell.due_until for cell in cells))


def judge(cells: Sequence[Cell], traffic: str, steady: bool) -> None:
    backlog = max(cell.entered - cell.due_until for cell in cells) * LINE_BYTES_PER_CYCLE
    if backlog > BACKLOG_BYTES:
        raise Violation(f"below line rate {traffic}: {backlog:.0f} bytes waited at the input")
    half = len(cells) // 2
    early, late = worst_delay(cells[:half]), worst_delay(cells[half:])
    if steady and late > early + JITTER_CYCLES:
        raise Violation(f"below line rate {traffic}: the delay grew from {early} to {late} cycles")
