"""The experiment's figures, and the CSV file that holds them."""

import csv
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

FORMAT = 1
# A spreadsheet runs a cell that starts with one of these, even after white space.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


class Kind(StrEnum):
    SIMULATED = "simulated"
    MEASURED = "measured"
    CALCULATED = "calculated"
    PUBLISHED = "published"


@dataclass(frozen=True)
class Result:
    """One figure. The fields from `cipher` to `path` say of what, where they apply."""

    quantity: str
    kind: Kind
    platform: str
    value: float
    unit: str
    cipher: str = ""
    from_cipher: str = ""
    frame_size: str = ""
    keys: int | None = None
    path: str = ""
    samples: int | None = None
    least: float | None = None
    most: float | None = None
    note: str = ""

    def median_of(self, samples: Sequence[float]) -> Self:
        return replace(
            self,
            value=statistics.median(samples),
            samples=len(samples),
            least=min(samples),
            most=max(samples),
        )


def select(results: Iterable[Result], quantity: str, **where: object) -> list[Result]:
    return [
        result
        for result in results
        if result.quantity == quantity
        and all(getattr(result, name) == value for name, value in where.items())
    ]


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return "'" + value
    return value


def write_csv(path: Path, results: Iterable[Result], run: Mapping[str, object]) -> None:
    """Every row repeats `run`, so that the rows of several files can be joined."""
    draft = path.with_suffix(".new")
    # Without the byte-order mark, Excel misreads text that is not ASCII.
    with draft.open("w", newline="", encoding="utf-8-sig", errors="replace") as file:
        # Quoting all text keeps a cell whole where semicolons also separate cells.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow([*(field.name for field in fields(Result)), *run, "format"])
        for result in results:
            writer.writerow(map(_cell, [*asdict(result).values(), *run.values(), FORMAT]))
    draft.replace(path)
