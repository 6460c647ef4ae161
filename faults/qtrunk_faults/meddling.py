"""What can happen to packets on their way."""

from collections.abc import Sequence
from random import Random

from qtrunk_faults.wire import Meddler


def lose(_direction: int, _packet: bytes) -> list[bytes]:
    return []


def cut(random: Random) -> Meddler:
    """Both ways, or only one."""
    lost = random.choice([(0, 1), (0, 1), (0,), (1,)])
    return lambda direction, packet: [] if direction in lost else [packet]


def damage(random: Random) -> Meddler:
    return lambda _, cell: [_damaged(random, cell) if random.random() < 0.5 else cell]


def forge(random: Random, old_cells: Sequence[Sequence[bytes]]) -> Meddler:
    """Before each cell come a damaged copy, one with a far later PN, and one sent back."""

    def meddle(direction: int, cell: bytes) -> list[bytes]:
        ahead = cell[:16] + b"\x7f" + cell[17:]
        return [_damaged(random, cell), ahead, old_cells[1 - direction][-1], cell]

    return meddle


def repeat(random: Random, old_cells: Sequence[Sequence[bytes]]) -> Meddler:
    """Each cell comes twice, then a recent one, then one from any earlier key."""

    def meddle(direction: int, cell: bytes) -> list[bytes]:
        old = old_cells[direction]
        return [cell, cell, old[-random.randint(1, min(len(old), 20))], random.choice(old)]

    return meddle


def reorder(random: Random) -> Meddler:
    held: list[list[bytes]] = [[], []]

    def meddle(direction: int, cell: bytes) -> list[bytes]:
        held[direction].append(cell)
        if random.random() < 0.6:
            return []
        cells, held[direction] = held[direction], []
        random.shuffle(cells)
        return cells

    return meddle


def _damaged(random: Random, cell: bytes) -> bytes:
    match random.randrange(5):
        case 0:
            return cell[: random.randrange(1, len(cell))]
        case 1:
            return cell + random.randbytes(random.choice((1, 4, 64)))
        case 2:
            return cell[:-16] + bytes(16)
        case kind:
            changed = bytearray(cell)
            changed[random.randrange(28 if kind == 3 else len(cell))] ^= 1 << random.randrange(8)
            return bytes(changed)
