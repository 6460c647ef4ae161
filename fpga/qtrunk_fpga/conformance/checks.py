"""The cocotb tests that every module must pass. They run inside the simulator."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, cycle, repeat
from pathlib import Path
from random import Random
from typing import Any

import cocotb

from qtrunk_fpga.bench import snapshot
from qtrunk_fpga.conformance import Job, Report, line_rate, slot
from qtrunk_fpga.conformance.driver import SPARE_NUMBER, Driver
from qtrunk_fpga.conformance.reference import Reference
from qtrunk_fpga.conformance.slot import Cell, Vector, Violation
from qtrunk_fpga.conformance.stream import Key
from qtrunk_fpga.module import Module

JOB = Job.model_validate_json(os.environ[Job.VARIABLE])
MODULE = Module.read(JOB.folder)
CIPHERS = MODULE.description.ciphers
REFERENCE = Reference(MODULE)
REPORT = Report()

LINE_HEADER_BYTES = 28
LATENCY_SIZES = (line_rate.MIN_PAYLOAD_BYTES, 1528, slot.MAX_PAYLOAD_BYTES)
STEADY_CYCLES = 5000


class Bench(Driver):
    """A driver that makes its own keys and cells."""

    def new_key(self, index: int | None = None) -> Key:
        cipher = self.random.choice(CIPHERS) if index is None else CIPHERS[index % len(CIPHERS)]
        return cipher.name, self.random.randbytes(cipher.key_bytes)

    def vector(self, key: Key, size: int, associated: int = LINE_HEADER_BYTES) -> Vector:
        draw = self.random.randbytes
        return REFERENCE.encrypt(*key, draw(16), draw(associated), draw(size))

    def mixed(self, cells: int, largest: int = 400, rekey: float = 0.2) -> list[Cell]:
        """Random cells under all four numbers, whose keys and variants keep changing."""
        keys = [self.new_key(number) for number in range(slot.NUMBERS)]
        made = []
        for _ in range(cells):
            number = self.random.randrange(slot.NUMBERS)
            if self.random.random() < rekey:
                keys[number] = self.new_key()
            size = self.random.randint(0, self.random.choice([80, 200, largest]))
            associated = self.random.randint(0, slot.BEAT_BYTES)
            made.append(Cell(self.vector(keys[number], size, associated), number))
        return made

    async def both_ways(self, vectors: Iterable[Vector]) -> None:
        """Each new key takes the next number, so that it loads while earlier cells pass."""
        cells: tuple[list[Cell], list[Cell]] = [], []
        number, key = 0, None
        for vector in vectors:
            if key != (key := (vector.cipher, vector.key)):
                number = (number + 1) % slot.NUMBERS
            cells[slot.RECEIVE].append(Cell(vector, number))
            if vector.authentic:
                cells[slot.TRANSMIT].append(Cell(vector, number))
        await self.run(*cells)

    async def settle(self, cycles: int = slot.IDLE_CYCLES) -> None:
        for _ in range(cycles):
            await self.cycle()


async def start(top: Any, name: str) -> Bench:
    bench = Bench(top, MODULE, Random(f"{JOB.seed} {name}"))
    await bench.reset()
    return bench


async def finish(bench: Bench) -> None:
    await bench.settle()
    REPORT.key_cycles = max(REPORT.key_cycles, bench.longest_key_cycles)
    REPORT.pause_beats = max(REPORT.pause_beats, *(s.most_paused_beats for s in bench.streams))
    JOB.report.write_text(REPORT.model_dump_json())


@cocotb.test
async def known_answers(top: Any) -> None:
    """The self-test of each cipher, under each number, straight out of reset."""
    bench = await start(top, "known answers")
    answers = [Vector(cipher.name, **dict(cipher.self_test)) for cipher in CIPHERS]
    cells = [Cell(answer, number) for answer in answers for number in range(slot.NUMBERS)]
    await bench.run(cells, [replace(cell) for cell in cells])
    await finish(bench)


@cocotb.test
async def lengths(top: Any) -> None:
    """Every length of associated data, every length of last beat, and the largest cells."""
    bench = await start(top, "lengths")
    sizes = [*range(2 * slot.BEAT_BYTES + 2), slot.MAX_PAYLOAD_BYTES - 1, slot.MAX_PAYLOAD_BYTES]
    associated = cycle(range(slot.BEAT_BYTES + 1))
    corners = [(size, header) for size in (0, 16, 64) for header in (0, 16, 64)]
    for index in range(len(CIPHERS)):
        key = bench.new_key(index)
        shapes = [*zip(sizes, associated, strict=False), *corners]
        await bench.both_ways(bench.vector(key, *shape) for shape in shapes)
    await finish(bench)


@cocotb.test
async def mixed_traffic(top: Any) -> None:
    """Cells of any size keep their order and their keys, with and without idle gaps."""
    bench = await start(top, "mixed traffic")
    for idle, cells, largest in ((0, 100, 2000), (0.3, 60, 600), (0.95, 12, 300)):
        await bench.run(bench.mixed(cells, largest), bench.mixed(cells, largest), idle=idle)
    await finish(bench)


@cocotb.test
async def forgeries(top: Any) -> None:
    """One flipped bit changes the tag, wherever a cipher claims any strength."""
    bench = await start(top, "forgeries")
    for index, cipher in enumerate(CIPHERS):
        genuine = bench.vector(bench.new_key(index), 148)
        forged = []
        # The line fixes the nonce's last four bytes.
        for field, length in (("nonce", 12), ("associated_data", 28), ("ciphertext", 148)):
            for bit in (0, bench.random.randrange(8 * length), 8 * length - 1):
                data = bytearray(getattr(genuine, field))
                data[bit // 8] ^= 1 << bit % 8
                changes: dict[str, Any] = {field: bytes(data), "authentic": False}
                forged.append(replace(genuine, **changes))
        await bench.both_ways([*(forged if cipher.strength_bits else []), genuine])
    await finish(bench)


@cocotb.test
async def erased_keys(top: Any) -> None:
    """Zeros loaded as variant 0 take the place of a key."""
    bench = await start(top, "erased keys")
    cipher = next(cipher for cipher in CIPHERS if cipher.variant == 0)
    zeros = cipher.name, bytes(cipher.key_bytes)
    vectors = [
        (bench.vector(key, 100), number)
        for number in range(slot.NUMBERS)
        for key in (bench.new_key(-1 - number), zeros)
    ]
    await bench.run(*([Cell(*pair) for pair in vectors] for _ in range(2)))
    await finish(bench)


@cocotb.test
async def refreshed_keys(top: Any) -> None:
    """A key that is loaded again does not disturb its cells."""
    bench = await start(top, "refreshed keys")
    traffic = [bench.mixed(150, 6000, rekey=0.02) for _ in slot.DIRECTIONS]
    await bench.run(*traffic, refresh=True)
    await finish(bench)


async def _wiped(top: Any, secrets: str) -> tuple[bytes, bytes]:
    """The module's whole state amid traffic, and after the wipe. Only `secrets` varies."""
    bench = await start(top, "wipe")
    draw = Random(secrets).randbytes
    traffic = []
    for index in range(2 * slot.NUMBERS):
        cipher = CIPHERS[index % len(CIPHERS)]
        payload = draw(slot.MAX_PAYLOAD_BYTES - 100 * index)
        vector = REFERENCE.encrypt(cipher.name, draw(cipher.key_bytes), bytes(16), b"", payload)
        traffic += [(vector, index % slot.NUMBERS)] * 2  # enough to fill 128 KiB
    await bench.run(*([Cell(*pair) for pair in traffic] for _ in slot.DIRECTIONS))
    await bench.run(*([Cell(*traffic[-1])] for _ in slot.DIRECTIONS), cycles=100)
    before = snapshot(top.state)

    await bench.reset()
    cipher = next(cipher for cipher in CIPHERS if cipher.variant == 0)
    zeros = cipher.name, bytes(cipher.key_bytes), bytes(16), bytes(slot.BEAT_BYTES)
    await bench.load(zeros[:2])
    vector = REFERENCE.encrypt(*zeros, bytes(slot.BEAT_BYTES * slot.WIPE_CELL_BEATS))
    await bench.run(*([Cell(vector, 0) for _ in range(slot.WIPE_CELLS)] for _ in slot.DIRECTIONS))
    await bench.reset()
    await bench.settle(int(top.tick_q.value) + 2)
    return before, snapshot(top.state)


@cocotb.test
async def wipe(top: Any) -> None:
    """After the shell's wipe, no bit of the module depends on an earlier key or payload."""
    (used, wiped), (used_again, wiped_again) = await _wiped(top, "one"), await _wiped(top, "two")
    if used == used_again:
        raise RuntimeError("the bench does not see the module's state")
    if traces := sum(one != two for one, two in zip(wiped, wiped_again, strict=True)):
        raise Violation(f"{traces} bytes of its state still depend on erased keys or cells")


@cocotb.test
async def pause(top: Any) -> None:
    """Little leaves under pause, and nothing is lost, even when it lasts until all is full."""
    bench = await start(top, "pause")

    def flicker() -> Iterator[bool]:
        for paused in cycle([False, True]):
            yield from repeat(paused, bench.random.choice([1, 2, 5, 30, 200]))

    await bench.run(bench.mixed(50, 2000), bench.mixed(50, 2000), pauses=flicker)

    key = bench.new_key()
    for size, cells in ((slot.MAX_PAYLOAD_BYTES, 20), (line_rate.MIN_PAYLOAD_BYTES, 150)):
        vectors = [bench.vector(key, size) for _ in range(3)]
        await bench.run([Cell(vectors[0], 0)], [Cell(vectors[0], 0)])
        await bench.run(
            *([Cell(vectors[n % 3], 0) for n in range(cells)] for _ in range(2)),
            pauses=lambda: chain(repeat(False, 40), repeat(True, 4000), flicker()),
        )
    await finish(bench)


@cocotb.test
async def reset_in_mid_cell(top: Any) -> None:
    """Nothing from before a reset leaves after it, or disturbs the cells that follow."""
    bench = await start(top, "reset")
    for _ in range(6):
        traffic = bench.mixed(30, 1500, rekey=0.1), bench.mixed(30, 1500, rekey=0.1)
        await bench.run(traffic[0][:4], traffic[1][:4])
        await bench.run(traffic[0][4:], traffic[1][4:], cycles=bench.random.randint(1, 120))
        await bench.reset()
        await bench.settle(bench.random.choice([0, 200]))
    await bench.run(bench.mixed(8), bench.mixed(8))
    await finish(bench)


@cocotb.test
async def stopped_clock(top: Any) -> None:
    """An empty module is at rest after IdleCycles, and needs no more before its next cell."""
    bench = await start(top, "stopped clock")
    for watch in (300, 0, 0, 0, 40, 0):
        await bench.run(bench.mixed(2), bench.mixed(2))
        await bench.settle()
        for _ in range(watch + 1):
            if not (bench.key_ready and all(stream.ready for stream in bench.streams)):
                raise Violation(f"not ready {slot.IDLE_CYCLES} cycles after the last cell left")
            await bench.settle(min(watch, 1))
    await finish(bench)


async def _latency(bench: Bench, vector: Vector, number: int) -> int:
    cells = Cell(vector, number), Cell(vector, number)
    await bench.run(cells[:1], cells[1:])
    await bench.settle()
    return max(cell.left - cell.entered for cell in cells)


@cocotb.test
async def throughput(top: Any) -> None:
    """Line rate both ways at once, at the hardest sizes and mixes, and while keys load."""
    bench = await start(top, "throughput")
    keys = [bench.new_key(number) for number in range(SPARE_NUMBER)]
    made: dict[tuple[int, int], Vector] = {}

    def vector(number: int, size: int) -> Vector:
        if (number, size) not in made:
            made[number, size] = bench.vector(keys[number], size)
        return made[number, size]

    async def offer(
        sizes: Sequence[int], traffic: str, steady: bool, churn: bool = False, full: bool = False
    ) -> int:
        # Long enough for the first half to fill every lane and buffer.
        latency = await _latency(bench, vector(0, max(sizes)), 0)
        cycles = max(STEADY_CYCLES, 5 * latency)
        numbers = (n % len(keys) for n in count())
        timed = line_rate.schedule(
            (Cell(vector(n, size), n) for n, size in zip(numbers, cycle(sizes))), cycles, full
        )
        both = timed, [replace(cell) for cell in timed]
        await bench.run(*both, churn=churn)
        for direction, cells in zip(slot.DIRECTIONS, both, strict=True):
            line_rate.judge(cells, f"on {direction}, {traffic}", steady)
        delay = max(map(line_rate.worst_delay, both))
        REPORT.loaded_latency_cycles = max(REPORT.loaded_latency_cycles, delay)
        return delay

    for size in LATENCY_SIZES:
        latencies = [await _latency(bench, vector(n, size), n) for n in range(len(keys))]
        REPORT.latency_cycles[size] = max(latencies)

    delays = [
        await offer(sizes, f"with payloads of {sorted(set(sizes))} bytes", steady=True)
        for sizes in line_rate.PATTERNS
    ]
    for size in line_rate.FULL_SIZES:
        await offer([size], f"with full cells of {size} bytes", steady=True, full=True)
    rekeyed = await offer(line_rate.PATTERNS[1], "while keys load", steady=False, churn=True)
    if rekeyed > delays[1] + slot.CELL_INTERVAL_CYCLES:
        raise Violation(f"loading a key held up other cells for {rekeyed - delays[1]} cycles")

    words = range(line_rate.MIN_PAYLOAD_BYTES, slot.MAX_PAYLOAD_BYTES + 1, 4)
    await offer(bench.random.choices(words, k=15), "with random payloads", steady=False)

    # Lanes finish in bursts, so the count of cells that is timed divides by any likely number.
    flood = [[Cell(vector(0, slot.MAX_PAYLOAD_BYTES), 0) for _ in range(32 + 48)] for _ in range(2)]
    await bench.run(*flood)
    cycles = max(cells[-1].left - cells[31].left for cells in flood)
    REPORT.bits_per_clock = 48 * 8 * slot.MAX_PAYLOAD_BYTES / cycles
    await finish(bench)


@cocotb.test(skip=not (JOB.vectors and REFERENCE.reads_files))
async def vector_files(top: Any) -> None:
    """The published vectors that the module's reference reads."""
    bench = await start(top, "vector files")
    vectors = list(REFERENCE.vectors(Path(JOB.vectors or "")))
    if not vectors:
        raise Violation(f"the reference found no vector in {JOB.vectors}")
    await bench.both_ways(vectors)
    REPORT.vectors = len(vectors)
    await finish(bench)
