"""A CSV file of measured key rates, as a logger or a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from qtrunk.errors import QtrunkError
from qtrunk_qkd.inputs import MAX_KEY_RATE_BPS, read_text
from qtrunk_qkd.optics import MAX_QBER_PERCENT

MAX_FILE_MIB = 64
_HEADER_WITHIN_ROWS = 20
_REQUIRED = ("time_s", "span", "key_rate_bps")
_MAXIMA = {"time_s": 1e12, "key_rate_bps": MAX_KEY_RATE_BPS, "qber_percent": MAX_QBER_PERCENT}
_NUMBER = re.compile(r"\+?(?:\d+([.,])?\d*|([.,])\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_PERHAPS_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")

_Row = tuple[int, dict[str, str]]  # the line, and its cells by column


class Sample(NamedTuple):
    time_s: float
    span: str
    key_rate_bps: float
    qber_percent: float | None


def load(path: Path, span_ids: Iterable[str]) -> list[Sample]:
    """The samples in order of time."""
    text = read_text(path, MAX_FILE_MIB)
    spans = {span_id.lower(): span_id for span_id in span_ids}
    try:
        delimiter = _delimiter(text)
        mark = "." if delimiter == "," else _decimal_mark(_rows(text, delimiter))
        samples = [_sample(row, spans, mark) for row in _rows(text, delimiter)]
    except (ValueError, csv.Error) as error:
        raise QtrunkError(f"{path}: {error}") from None
    if not samples:
        raise QtrunkError(f"{path}: there is no row below the header")
    return sorted(samples, key=lambda sample: sample.time_s)


def _columns(cells: list[str]) -> list[str]:
    """Makes `key_rate_bps` of `Key rate (bps)`."""
    return [
        "_".join(re.findall(r"[a-z0-9]+", cell.lower().replace("%", " percent"))) for cell in cells
    ]


def _is_header(cells: list[str]) -> bool:
    return set(_REQUIRED) <= set(_columns(cells))


def _delimiter(text: str) -> str:
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text[:65536], newline=""), delimiter=delimiter)
        if any(map(_is_header, islice(reader, _HEADER_WITHIN_ROWS))):
            return delimiter
    raise ValueError(f"found no header with the columns {', '.join(_REQUIRED)}")


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    columns = _columns(next(filter(_is_header, reader), []))
    for column in (*_MAXIMA, "span"):
        if columns.count(column) > 1:
            raise ValueError(f"the column {column} appears twice")
    for cells in reader:
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise ValueError(f"line {reader.line_num} has more cells than the header")
        if any(cell.strip() for cell in cells):
            yield reader.line_num, dict(zip(columns, map(str.strip, cells), strict=False))


def _ungrouped(text: str) -> str:
    """Without its thousands separators, where they can be nothing else."""
    grouped = _GROUPED.fullmatch(text)
    if grouped and not _PERHAPS_THOUSANDS.fullmatch(text):
        return text.replace(grouped[1], "")
    return text


def _decimal_mark(rows: Iterable[_Row]) -> str | None:
    """The mark of the first number that cannot be read as thousands."""
    for _, cells in rows:
        for column in _MAXIMA:
            text = _ungrouped(cells.get(column, ""))
            number = _NUMBER.fullmatch(text)
            if number and any(number.groups()) and not _PERHAPS_THOUSANDS.fullmatch(text):
                return number[1] or number[2]
    return None


def _sample(row: _Row, spans: dict[str, str], mark: str | None) -> Sample:
    line, cells = row

    def fault(column: str, cause: str) -> ValueError:
        return ValueError(f"line {line}: {column} {cells.get(column, '')[:40]!r} {cause}")

    def number(column: str) -> float:
        text = _ungrouped(cells.get(column, ""))
        found = _NUMBER.fullmatch(text)
        if found and (found[1] or found[2]) not in (None, mark):
            raise fault(column, "may hold a thousands separator; write numbers as 1234.5678")
        value = float(text.replace(",", ".")) if found else -1
        if not 0 <= value <= _MAXIMA[column]:
            raise fault(column, f"is not a plain number from 0 to {_MAXIMA[column]:g}")
        return value

    span = spans.get(cells.get("span", "").lower())
    if span is None:
        raise fault("span", f"is not one of {', '.join(islice(spans.values(), 20))}")
    qber = number("qber_percent") if cells.get("qber_percent") else None
    return Sample(number("time_s"), span, number("key_rate_bps"), qber)
