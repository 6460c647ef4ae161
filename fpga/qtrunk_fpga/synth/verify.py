"""Shows that a cipher module's mapped netlist works, so that its figures belong to a circuit."""

import os
from collections.abc import Sequence
from itertools import repeat
from pathlib import Path
from random import Random

from qtrunk_fpga.conformance import slot
from qtrunk_fpga.conformance.reference import Reference
from qtrunk_fpga.conformance.slot import Cell, Vector, Violation
from qtrunk_fpga.conformance.stream import Stream
from qtrunk_fpga.module import Module
from qtrunk_fpga.synth.circuit import Circuit
from qtrunk_fpga.synth.netlist import Netlist

RANDOM_VECTORS = 64  # for each cipher
LARGEST_PAYLOAD = 600
PATIENCE_CYCLES = 2000


def _vectors(module: Module, random: Random) -> list[Vector]:
    reference = Reference(module)
    vectors = []
    for cipher in module.description.ciphers:
        for _ in range(RANDOM_VECTORS):
            sizes = (
                cipher.key_bytes,
                16,
                random.randint(0, slot.BEAT_BYTES),
                random.randint(0, LARGEST_PAYLOAD),
            )
            vectors.append(reference.encrypt(cipher.name, *map(random.randbytes, sizes)))
    if (folder := os.environ.get("QTRUNK_VECTORS")) and reference.reads_files:
        vectors += reference.vectors(Path(folder))
    return vectors


def _load(circuit: Circuit, keys: Sequence[int]) -> None:
    """Gives each copy its key, with number and variant, in both directions."""
    ready = slice(slot.RSP_KEY_READY, slot.RSP_KEY_READY + 1)
    for direction in (slot.TRANSMIT, slot.RECEIVE):
        flags = 1 << slot.KEY_VALID | direction << slot.KEY_DIRECTION
        circuit.write("req_i", [(key | flags) << slot.REQ_KEY for key in keys])
        circuit.clock()
        circuit.write("req_i", [0] * len(keys))
        for _ in range(slot.KEY_CYCLES):
            if all(circuit.read("rsp_o", ready)):
                break
            circuit.clock()
        else:
            raise Violation("key_ready stayed low")


def _stream(direction: int, cell: Cell, random: Random) -> Stream:
    stream = Stream(direction, random)
    stream.keys[cell.number] = cell.vector.cipher, cell.vector.key
    if cell.vector.authentic or direction == slot.RECEIVE:
        stream.start([cell], idle=0, pauses=repeat(False))
    return stream


def _pass_cells(circuit: Circuit, copies: Sequence[Sequence[Stream]]) -> None:
    for now in range(PATIENCE_CYCLES):
        requests = []
        for streams, response in zip(copies, circuit.read("rsp_o"), strict=True):
            request = 0
            for direction, stream in enumerate(streams):
                own = response >> direction * slot.RSP_STREAM_BITS
                stream.respond(own % (1 << slot.RSP_STREAM_BITS), now)
                request |= stream.request(now) << direction * slot.REQ_STREAM_BITS
            requests.append(request)
        if not any(stream.waiting or stream.inside for streams in copies for stream in streams):
            return
        circuit.write("req_i", requests)
        circuit.clock()
    raise Violation("a cell never left")


def verify(module: Module, netlist: Netlist) -> int:
    """Runs one vector in each copy of the circuit, both ways, and returns how many.

    Before that, each copy's key is loaded and erased, which must leave all copies alike.
    """
    random = Random(1)
    vectors = _vectors(module, random)
    circuit = Circuit(netlist, len(vectors), random)
    circuit.write("req_i", [1 << slot.REQ_RESET] * len(vectors))
    for _ in range(slot.RESET_CYCLES):
        circuit.clock()

    variants = {cipher.name: cipher.variant for cipher in module.description.ciphers}
    keys = [
        variants[vector.cipher] << slot.KEY_VARIANT | int.from_bytes(vector.key, "little")
        for vector in vectors
    ]
    _load(circuit, keys)
    _load(circuit, [0] * len(keys))
    for _ in range(slot.IDLE_CYCLES):
        circuit.clock()
    if traces := circuit.differences():
        raise Violation(f"an erased key left a trace in {len(traces)} bits, such as {traces[0]}")

    numbers = [random.randrange(slot.NUMBERS) for _ in vectors]
    _load(circuit, [key | n << slot.KEY_NUMBER for key, n in zip(keys, numbers, strict=True)])
    _pass_cells(
        circuit,
        [
            [_stream(direction, Cell(*cell), random) for direction in (slot.TRANSMIT, slot.RECEIVE)]
            for cell in zip(vectors, numbers, strict=True)
        ],
    )
    return len(vectors)
