"""The conformance bench that every cipher module shares. checks.py lists what it demands."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel

from qtrunk.library import LibraryError
from qtrunk_fpga import bench
from qtrunk_fpga.conformance.reference import Reference
from qtrunk_fpga.conformance.slot import Vector
from qtrunk_fpga.module import MODULE_FILE, Module

__all__ = ["Report", "Vector", "check"]


class Report(BaseModel):
    """Simulated figures, each the worst that was seen. Latency is from Trailer in to tag out."""

    latency_cycles: dict[int, int] = {}  # of a cell alone, by payload bytes
    loaded_latency_cycles: int = 0  # at line rate, with any wait at the input
    bits_per_clock: float = 0  # of payload in one direction, the largest cells back to back
    key_cycles: int = 0
    pause_beats: int = 0
    vectors: int = 0  # from files


class Job(BaseModel):
    """What the simulator's process is told."""

    VARIABLE: ClassVar[str] = "QTRUNK_CONFORMANCE"

    folder: Path
    seed: int
    vectors: Path | None
    report: Path


def _check_self_tests(module: Module) -> None:
    reference = Reference(module)
    for cipher in module.description.ciphers:
        test = cipher.self_test
        answer = reference.encrypt(
            cipher.name, test.key, test.nonce, test.associated_data, test.plaintext
        )
        if (answer.ciphertext, answer.tag) != (test.ciphertext, test.tag):
            raise LibraryError(
                f"{module.folder / MODULE_FILE}: for the self_test of {cipher.name}, the reference "
                f'gives ciphertext = "{answer.ciphertext.hex()}", tag = "{answer.tag.hex()}"'
            )


def check(
    folder: Path,
    *,
    seed: int | None = None,
    vectors: Path | None = None,
    only: str = "",
    plusargs: Sequence[str] = (),
) -> Report:
    """Runs the bench on a module's folder, and raises an error that names each failed check.

    `vectors` is the folder of published vectors, by default QTRUNK_VECTORS.
    """
    module = Module.read(folder)
    _check_self_tests(module)
    files = vectors or os.environ.get("QTRUNK_VECTORS")
    with tempfile.TemporaryDirectory() as scratch:
        job = Job(
            folder=module.folder,
            seed=bench.default_seed() if seed is None else seed,
            vectors=Path(files).resolve() if files else None,
            report=Path(scratch, "report.json"),
        )
        bench.run(
            "qt_conformance",
            [*module.sources, *bench.STATE_SOURCES, Path(__file__).with_name("qt_conformance.sv")],
            f"{__name__}.checks",
            parameters={"Identity": f"32'd{module.identity}"},
            only=only,
            seed=job.seed,
            environment={Job.VARIABLE: job.model_dump_json()},
            plusargs=plusargs,
            name=f"conformance-{module.name}",
        )
        return Report.model_validate_json(job.report.read_bytes())
