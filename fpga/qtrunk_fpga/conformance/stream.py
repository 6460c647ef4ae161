"""One direction of a slot: offers cells as the shell may, and judges every beat that leaves."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from random import Random

from qtrunk_fpga.conformance import slot
from qtrunk_fpga.conformance.slot import Cell, Violation

Key = tuple[str, bytes]

_VALID = 1 << slot.REQ_BEAT + slot.BEAT_VALID


class Stream:
    def __init__(self, direction: int, random: Random) -> None:
        self.direction = direction
        self.random = random
        self.keys: list[Key | None] = [None] * slot.NUMBERS
        self.waiting: deque[Cell] = deque()
        self.inside: deque[Cell] = deque()
        self.ready = False
        self.most_paused_beats = 0
        self._beats: deque[tuple[float, int]] = deque()  # of the entering cell, with when due
        self._offered = 0
        self._beats_out = 0
        self._paused_beats = 0
        self._silent_cycles = 0
        self._valid_out = False
        self._after_trailer = False
        self.start([], idle=0, pauses=repeat(False))

    def start(self, cells: Iterable[Cell], idle: float, pauses: Iterator[bool]) -> None:
        self.waiting.extend(cells)
        self._idle = idle
        self._pauses = pauses

    def wanted_key(self) -> tuple[int, Key] | None:
        """The next key that a waiting cell needs, if no cell before it uses its number."""
        used = {cell.number for cell in self.inside}
        for cell in islice(self.waiting, 2 * slot.NUMBERS):
            key = cell.vector.cipher, cell.vector.key
            if cell.number not in used and self.keys[cell.number] != key:
                return cell.number, key
            used.add(cell.number)
        return None

    def _beat(self, kind: int, length: int, data: int) -> int:
        """A request with junk wherever the interface allows it."""
        data |= self.random.getrandbits(8 * (slot.BEAT_BYTES - length)) << 8 * length
        beat = kind << slot.BEAT_KIND | length << slot.BEAT_COUNT | data
        return _VALID | beat << slot.REQ_BEAT

    def _open(self, cell: Cell) -> None:
        vector, junk = cell.vector, self.random.getrandbits
        associated = int.from_bytes(vector.associated_data, "little")
        header = self._beat(slot.HEADER, len(vector.associated_data), associated)
        header |= cell.number << slot.REQ_NUMBER
        header |= int.from_bytes(vector.nonce, "little") << slot.REQ_NONCE
        length = self.random.randint(0, slot.BEAT_BYTES)
        rest = [self._beat(slot.PAYLOAD, *beat) for beat in vector.beats[self.direction]]
        rest.append(self._beat(slot.TRAILER, length, junk(8 * length)))
        beats = [header, *(beat | junk(slot.REQ_BEAT) & ~1 for beat in rest)]
        step = (cell.due_until - cell.due_from) / len(beats)
        self._beats.extend((cell.due_from + step * n, beat) for n, beat in enumerate(beats, 1))
        self.inside.append(cell)

    def request(self, now: int) -> int:
        """This cycle's stream_req_t."""
        if not self._beats and not self._offered and self.waiting:
            cell = self.waiting[0]
            if self.keys[cell.number] == (cell.vector.cipher, cell.vector.key):
                self._open(self.waiting.popleft())
        due = not self._offered and self._beats and self._beats[0][0] <= now
        if due and (not self._idle or self.random.random() >= self._idle):
            self._offered = self._beats.popleft()[1]

        request = self._offered or self.random.getrandbits(slot.REQ_STREAM_BITS - 1) & ~1
        if self._offered and self.ready:
            self._offered = 0
            if not self._beats:
                self.inside[-1].entered = now

        paused = next(self._pauses)
        owes = not self.ready or (self.inside and self.inside[0].entered >= 0)
        silent = owes and not (paused or self._valid_out)
        self._silent_cycles = self._silent_cycles + 1 if silent else 0
        if self._silent_cycles >= slot.HANG_CYCLES:
            raise self._violation(f"it had work, and no beat left for {slot.HANG_CYCLES} cycles")

        if not paused:
            self._paused_beats = 0
            return request
        self._paused_beats += self._valid_out
        self.most_paused_beats = max(self.most_paused_beats, self._paused_beats)
        if self._paused_beats > slot.PAUSE_BEATS:
            raise self._violation(f"more than {slot.PAUSE_BEATS} beats left under pause")
        return request | 1

    def respond(self, response: int, now: int) -> None:
        """Takes the stream_rsp_t that shows in cycle `now`."""
        flags = response >> slot.BEAT_VALID
        self.ready = bool(flags & 2)
        self._valid_out = bool(flags & 1)
        after_trailer, self._after_trailer = self._after_trailer, False
        if not self._valid_out:
            return
        if not self.inside:
            raise self._violation("a beat left while no cell was inside")
        if after_trailer:
            raise self._violation("a beat left in the cycle after a Trailer")

        cell = self.inside[0]
        expected = cell.vector.beats[1 - self.direction]
        kind = response >> slot.BEAT_KIND & 3
        if self._beats_out < len(cell.vector.beats[self.direction]):
            length = cell.vector.beats[self.direction][self._beats_out][0]
            if kind != slot.PAYLOAD or response >> slot.BEAT_COUNT & 127 != length:
                raise self._violation(
                    f"beat {self._beats_out} is no Payload of {length} bytes", cell
                )
            got = response & (1 << 8 * length) - 1
            if cell.vector.authentic and got != expected[self._beats_out][1]:
                wrong = got ^ expected[self._beats_out][1]
                byte = slot.BEAT_BYTES * self._beats_out + ((wrong & -wrong).bit_length() - 1) // 8
                raise self._violation(f"byte {byte} of the payload is wrong", cell)
            self._beats_out += 1
            return

        if kind != slot.TRAILER:
            raise self._violation("the beat after the payload is no Trailer", cell)
        if cell.entered < 0:
            raise self._violation("the Trailer left before it entered", cell)
        tag = (response & (1 << 128) - 1).to_bytes(16, "little")
        if cell.vector.authentic and not tag.startswith(cell.vector.tag):
            raise self._violation(f"the tag is {tag.hex()}, not {cell.vector.tag.hex()}", cell)
        if not cell.vector.authentic and tag.startswith(cell.vector.tag):
            raise self._violation("a forgery got a matching tag", cell)
        cell.left = now
        self._after_trailer = True
        self._beats_out = 0
        self.inside.popleft()

    def _violation(self, rule: str, cell: Cell | None = None) -> Violation:
        where = f", in {cell}" if cell else ""
        return Violation(f"{slot.DIRECTIONS[self.direction]}: {rule}{where}")
