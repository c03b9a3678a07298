"""What a chart shows, as plain data. `drawing` makes a picture of it, for a file or a page."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from harness.judge.figures import Figure

_log = logging.getLogger(__name__)

Mark = Literal["overclocked", "lower bound", "upper bound", "wrong answers", "did not pass"]


class Axis(NamedTuple):
    title: str
    scale: Literal["linear", "steady", "whole", "doubling", "wide"] = "linear"
    """A "wide" axis starts at zero, or is logarithmic if its values are far apart. A "steady" one
    spans at least 1% of its values, so that noise does not fill it."""
    names: tuple[str, ...] = ()
    """Of the places 0, 1, 2 and so on, where they are no numbers."""


class Dot(NamedTuple):
    x: float
    y: float
    error: float = 0
    x_error: float = 0
    marks: tuple[Mark, ...] = ()
    text: str = ""


class Series(NamedTuple):
    label: str
    dots: tuple[Dot, ...]


@dataclass(frozen=True)
class Chart:
    kind: str
    """The start of its file's name, and its word for `harness plot --only`."""
    title: str
    style: Literal["curves", "dots", "traces", "columns", "bars", "matrix"]
    """Bars lie on their side: a dot's x is its row, and `y` is the axis along the bottom."""
    x: Axis
    y: Axis
    series: tuple[Series, ...] = ()
    stamps: tuple[str, ...] = ()
    """Words such as "simulated", which must stay on the picture wherever it is copied."""
    notes: tuple[str, ...] = ()
    bands: tuple[tuple[float, float], ...] = ()
    no_result: tuple[tuple[str, float], ...] = ()
    """Each design that hung or broke off, with the place on x at which it did."""
    cells: tuple[tuple[int, int, int], ...] = ()
    """Row, column and count, for a matrix."""


def all_that_can_be_made(*makers: Callable[[], Iterable[Chart]]) -> list[Chart]:
    """A fault in a chart must not cost a run its verdict or its report, so it is only logged."""
    charts = list[Chart]()
    for make in makers:
        try:
            charts += make()
        except Exception:
            _log.warning("A chart of the report could not be made.", exc_info=True)
    return charts


def axis_title(figure: Figure) -> str:
    unit = "%" if figure.domain == "fraction" else figure.unit
    title = figure.title if figure.title[1:2].isdigit() else figure.title.capitalize()
    return f"{title} ({unit})" if unit else title


def stamps_for(*simulated: bool) -> tuple[str, ...]:
    """From whether each of a chart's results is simulated."""
    if not any(simulated):
        return ()
    return ("simulated",) if all(simulated) else ("partly simulated",)
