"""What is wanted of each input: a class, or values of any other kind."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.data.pickles import as_text
from harness.errors import UsageError

_MOST_CLASSES = 100_000

_log = logging.getLogger(__name__)


class Targets(NamedTuple):
    labels: NDArray[np.int64]
    """Each is -1 where there are no classes."""
    class_names: tuple[str, ...] = ()
    values: NDArray[Any] | None = None


def read_targets(
    subject: str, given: NDArray[Any] | None, count: int, *, floats_are_values: bool = False
) -> Targets:
    """Whole numbers, one-hot rows and names are classes. Other numbers are target values.

    With `floats_are_values`, so are floats that happen to be whole.
    """
    no_labels = np.full(count, -1, np.int64)
    if given is None:
        return Targets(no_labels)
    if given.size == count and given.shape[:1] != (count,):
        given = given.ravel()
    is_text = given.dtype.kind in "SU" and given.size == count
    if given.shape[:1] != (count,) or not given.size or not (is_text or given.dtype.kind in "biuf"):
        raise UsageError(
            f"The labels in {subject} are {given.dtype} {given.shape}, for {count} inputs.",
            "Give each input one class number, or one row of target values.",
        )
    if is_text:
        return Targets(*number_classes(texts_of(given)))
    if not np.isfinite(given).all():
        raise UsageError(
            f"The labels in {subject} include NaN or infinity.",
            "Give each input its label, or leave that input out.",
        )
    is_values = floats_are_values and given.dtype.kind == "f"
    classes = None if is_values else _as_classes(subject, given)
    if classes is None:
        return Targets(no_labels, values=given)
    return Targets(classes, tuple(map(str, range(classes.max() + 1))))


def number_classes(names: Sequence[str]) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Each name's class, and each class's name.

    Names that are all numbers are those classes. Others count from 0 in sorted order.
    """
    distinct = sorted(set(names))
    _warn_of_spellings(distinct)
    class_of = {name: number for number, name in enumerate(distinct)}
    if all(name.isdecimal() and int(name) < _MOST_CLASSES for name in distinct):
        class_of = {name: int(name) for name in distinct}
    name_of = {number: name for name, number in class_of.items()}
    labels = np.array([class_of[name] for name in names], np.int64)
    return labels, tuple(name_of.get(number, str(number)) for number in range(max(name_of) + 1))


def texts_of(array: NDArray[Any]) -> list[str]:
    return list(map(as_text, array.ravel().tolist()))


def _warn_of_spellings(names: list[str]) -> None:
    """It is no error, because `a` and `A` may really be two classes."""
    first_spelling: dict[str, str] = {}
    for name in names:
        letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", name).casefold())
        if (other := first_spelling.setdefault(letters, name)) != name:
            _log.warning("The labels %r and %r count as two classes.", other, name)
            return


def _as_classes(subject: str, given: NDArray[Any]) -> NDArray[np.int64] | None:
    if given.size > len(given):
        is_binary = given.ndim == 2 and ((given == 0) | (given == 1)).all()
        return given.argmax(1) if is_binary and (given.sum(1) == 1).all() else None
    if (given % 1).any():
        return None
    lowest, highest = int(given.min()), int(given.max())
    if lowest >= 0 and highest < _MOST_CLASSES:
        return given.ravel().astype(np.int64)
    # A label of -1 may be a class or the lack of one, and must not pass for a target value.
    if given.dtype.kind == "f" and lowest != -1:
        return None
    raise UsageError(
        f"The labels in {subject} go from {lowest:,} to {highest:,}.",
        "Number the classes from 0 up, or save target values as floats.",
    )
