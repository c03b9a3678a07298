"""A table of numbers in a CSV file, as programs and spreadsheets save it."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.data.files import DataFile
from harness.data.room import require_room
from harness.errors import UsageError

_SEPARATORS = "\t;|,"
_ROWS_FOR_LAYOUT = 50
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_USUAL_HEADING = re.compile(r"(?i)label|class|target|y|name|id")
_SUMMARY = re.compile(r"(?i)(grand |sub)?(total|sum|mean|average)s?:?")
_PLAIN_NUMBERS = "Write numbers with a decimal point, and with no units or separators of thousands."


class CsvTable(NamedTuple):
    headings: list[str] | None
    numbers: NDArray[np.float64]
    """It has every column. Those of text hold 0."""
    texts: dict[int, list[str]]
    """The columns of text, by their place."""


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(file: DataFile) -> CsvTable:
    """Titles and empty rows are skipped. Any other row that does not fit is an error."""
    lines = _lines(file)
    separator = separator_of(list(islice(filter(str.strip, lines), _ROWS_FOR_LAYOUT)))
    rows = _rows(file, lines, separator)
    header, sample = _find_start(file, rows)
    # A spreadsheet saves the empty columns to the left of its table too.
    start = min(_first_filled(row.cells) for row in ([header] if header else []) + sample)
    width = (
        len(header.cells) if header else Counter(len(r.cells) for r in sample).most_common()[0][0]
    )
    texts: dict[int, list[str]] = {
        at - start: []
        for at in range(start, width)
        if not any(_NUMBER.fullmatch(cell) for row in sample for cell in row.cells[at : at + 1])
    }
    reader, values = _NumberReader(file, separator), []
    for line, cells in chain(sample, rows):
        if header and cells == header.cells:  # Files that were joined repeat their header.
            continue
        _require_complete(f"{file}, line {line}", cells, start, width)
        cells = cells[start:]
        for at, column in texts.items():
            column.append(cells[at])
            cells[at] = "0"
        values.append(reader.read(line, cells))
        require_room(str(file), 0, len(values))
    reader.require_one_reading()
    return CsvTable(header.cells[start:] if header else None, np.stack(values), texts)


def separator_of(lines: list[str]) -> str:
    """The first that most lines have. A comma comes last, since it may be a decimal mark."""
    filled = sum(map(bool, lines))
    return next((s for s in _SEPARATORS if 2 * sum(s in line for line in lines) > filled), ",")


def _lines(file: DataFile) -> list[str]:
    content = file.read()
    if b"\0" in content:
        raise UsageError(f"{file} is not UTF-8 text.", "Save it as CSV UTF-8.")
    lines = (
        content.decode("utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-").splitlines()
    )
    return ["" if line.startswith("sep=") else line for line in lines]


def _rows(file: DataFile, lines: list[str], separator: str) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for raw in reader:
            cells = list(map(str.strip, raw))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield _Row(reader.line_num, cells)
    except csv.Error as error:
        raise UsageError(
            f"{file}, line {reader.line_num}: {error}.", "Check its quotes and its separators."
        ) from error


def _find_start(file: DataFile, rows: Iterator[_Row]) -> tuple[_Row | None, list[_Row]]:
    """The header, if there is one, and the first rows of data."""
    top = list(islice(rows, _ROWS_FOR_LAYOUT))
    width = max((len(row.cells) for row in top), default=0)
    first = next((at for at, row in enumerate(top) if _is_data(row.cells, width)), None)
    if first is None:
        raise UsageError(
            f"{file} has no rows of numbers.",
            "Give each input one row, with commas, semicolons or tabs between its values.",
        )
    above, sample = top[:first], top[first:]
    # All that follows the header is data, so that a damaged row is refused and never skipped.
    for at, row in enumerate(above):
        if len(row.cells) >= len(sample[0].cells):
            return row, top[at + 1 :]
    for row in above:
        if 2 * len(row.cells) > width + 1:
            raise UsageError(
                f"{file}, line {row.line} has {len(row.cells)} headings for {width} columns.",
                "Give each column a heading.",
            )
    first_row, *others = sample
    below = {cell for row in others for cell in row.cells}
    if others and any(map(_USUAL_HEADING.fullmatch, set(first_row.cells) - below)):
        return first_row, others  # The other headings are numbers, such as wavelengths.
    numbers = list(filter(_NUMBER.fullmatch, first_row.cells))
    if len(numbers) > 2 and numbers == list(map(str, range(len(numbers)))):  # pandas writes this.
        raise UsageError(
            f"{file}, line {first_row.line} counts from 0, so it may be a header or an input.",
            "Begin the file with a header of names, such as label,x0,x1, and with no other header.",
        )
    return None, sample


def _is_data(cells: list[str], width: int) -> bool:
    """A title may hold a number too, but has words and fills little of the table's width."""
    numbers, filled = sum(map(bool, map(_NUMBER.fullmatch, cells))), sum(map(bool, cells))
    return numbers == filled or (numbers > 0 and 2 * filled > width)


def _first_filled(cells: list[str]) -> int:
    return next(at for at, cell in enumerate(cells) if cell)


def _require_complete(place: str, cells: list[str], start: int, width: int) -> None:
    if _SUMMARY.fullmatch(cells[_first_filled(cells)]):
        raise UsageError(f"{place} sums up other rows, so it is no input.", "Remove that line.")
    if len(cells) != width or any(cells[:start]) or not all(cells[start:]):
        raise UsageError(
            f"{place} has {sum(map(bool, cells))} values, and the table {width - start} columns.",
            "Give each input a value in every column, and remove any notes among or below them.",
        )


class _NumberReader:
    """Reads rows, and notes what they show about the file's decimal mark."""

    def __init__(self, file: DataFile, separator: str) -> None:
        self._file = file
        self._seen: dict[str, str] = {}
        """For each mark, the first value that has it, with its place."""
        # Only the regions that put semicolons between values put points between thousands.
        self._proven = set() if separator == ";" else {"."}

    def read(self, line: int, cells: list[str]) -> NDArray[np.float64]:
        text = "".join(cells)
        for mark in ".,":
            if mark in text and not (mark in self._seen and mark in self._proven):
                marked = [cell for cell in cells if mark in cell]
                self._seen.setdefault(mark, f"line {line}: {marked[0]!r}")
                if not all(map(_MAY_BE_THOUSANDS.fullmatch, marked)):
                    self._proven.add(mark)
        plain = [cell.replace(",", ".") for cell in cells] if "," in text else cells
        with suppress(ValueError):
            if np.isfinite(values := np.array(plain, np.float64)).all():
                return values
        wrong = next(
            cell
            for cell, number in zip(cells, plain, strict=True)
            if not _NUMBER.fullmatch(cell) or math.isinf(float(number))
        )
        raise UsageError(
            f"{self._file}, line {line}: {wrong!r} is not a plain number.", _PLAIN_NUMBERS
        )

    def require_one_reading(self) -> None:
        for mark, example in self._seen.items():
            if len(self._seen) > 1 or mark not in self._proven:
                raise UsageError(
                    f"{self._file}, {example} may have a decimal mark or a separator of thousands.",
                    f"{_PLAIN_NUMBERS} Put commas between the values.",
                )
