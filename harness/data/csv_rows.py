"""A dataset in a CSV file, with one input in each row."""

import logging
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.arrays import dataset_of_arrays
from harness.data.csv_table import CsvTable, read_table
from harness.data.dataset import Dataset
from harness.data.files import DataFile
from harness.errors import UsageError

_NAME_HEADING = re.compile(r"|id|index|name|file|filename|path|unnamed0")
_LABEL_HEADING = re.compile(r"labels?|class(id|label)?|category|digit|targets?")
_TARGET_HEADING = re.compile(r"(target|output)\d+")
_MOST_UNHEADED_CLASSES = 100
_ADD_A_HEADER = "Add a header row that calls the labels' column `label`, and the names' `name`."

_log = logging.getLogger(__name__)


def read_csv_rows(file: DataFile) -> Dataset:
    table = read_table(file)
    headings = [re.sub(r"[\W_]", "", each.lower()) for each in table.headings or ()]
    name_columns = _headed(_NAME_HEADING, headings)
    target_columns = _headed_targets(file, headings)
    for at, column in table.texts.items():
        if at in name_columns + target_columns:
            continue
        # Text that never repeats names the inputs, and other text names their classes.
        columns = name_columns if len(set(column)) == len(column) else target_columns
        if columns:
            raise UsageError(
                f"Column {at + 1} of {file} has text such as {column[0]!r}, not numbers.",
                "Remove that column, or write its values as plain numbers.",
            )
        columns.append(at)
    if not headings and not target_columns:
        target_columns = _unheaded_labels(file, table, name_columns)
    if len(target_columns) == 1 and not headings:
        _log.warning(
            "%s has no header. Column %d is taken for its labels.", file, target_columns[0] + 1
        )
    inputs = np.delete(table.numbers, name_columns + target_columns, axis=1)
    return dataset_of_arrays(
        file.name.rpartition(".")[0],
        str(file),
        _narrowed(inputs),
        _targets(table, target_columns),
        names=_names(table, name_columns[-1]) if name_columns else None,
    )


def _headed(pattern: re.Pattern[str], headings: list[str]) -> list[int]:
    return [at for at, heading in enumerate(headings) if pattern.fullmatch(heading)]


def _headed_targets(file: DataFile, headings: list[str]) -> list[int]:
    labels = _headed(_LABEL_HEADING, headings)
    if len(labels) > 1:
        raise UsageError(
            f"The labels of {file} could be `{headings[labels[0]]}` or `{headings[labels[1]]}`.",
            "Remove one of these columns.",
        )
    if columns := labels or _headed(_TARGET_HEADING, headings):
        return columns
    is_coordinate = "z" in headings
    return [headings.index("y")] if "y" in headings and not is_coordinate else []


def _unheaded_labels(file: DataFile, table: CsvTable, name_columns: list[int]) -> list[int]:
    """The first or the last column, if it alone of the two has class numbers and stands out."""
    numbers = table.numbers
    is_small = ((numbers >= 0) & (numbers < _MOST_UNHEADED_CLASSES) & (numbers % 1 == 0)).all(0)
    columns = [at for at in range(numbers.shape[1]) if at not in name_columns]
    ends = sorted({*columns[:1], *columns[-1:]})
    candidates = [at for at in ends if is_small[at] and np.ptp(numbers[:, at])]
    if len(candidates) > 1 or (candidates and is_small.all()):
        raise UsageError(
            f"{file} has no header, and column {' or '.join(str(at + 1) for at in candidates)} "
            "could hold either labels or inputs.",
            _ADD_A_HEADER,
        )
    return candidates


def _targets(table: CsvTable, columns: list[int]) -> NDArray[Any] | None:
    if not columns:
        return None
    if columns[0] in table.texts:
        return np.array(table.texts[columns[0]])
    return table.numbers[:, columns[0] if len(columns) == 1 else columns]


def _names(table: CsvTable, column: int) -> list[str]:
    return table.texts.get(column) or [f"{number:.15g}" for number in table.numbers[:, column]]


def _narrowed(values: NDArray[np.float64]) -> NDArray[Any]:
    """Whole numbers get the first type that holds them, so that pixels are 8-bit images."""
    for kind in (np.uint8, np.int8, np.int16, np.int32):
        limits = np.iinfo(kind)
        if values.size and limits.min <= values.min() and values.max() <= limits.max:
            whole = values.astype(kind)
            return whole if np.array_equal(whole, values) else values
    return values
