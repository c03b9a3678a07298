"""How far the board's scores lie from the golden ones, over every wrong answer of every loop."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.designs.design import Design
from harness.golden.answers import Answers, Comparison
from harness.record.result import ScoreErrors


class ErrorTally(NamedTuple):
    largest: float = 0
    """In the model's units."""
    largest_on_board: float = 0
    total: float = 0
    scores: int = 0
    """The sum of the errors in the scores that were out of tolerance, and their number."""
    has_nan: bool = False

    def including(
        self, comparison: Comparison, outputs: NDArray[Any], wanted: NDArray[np.float64]
    ) -> "ErrorTally":
        given = comparison.scores_of(outputs)
        is_finite = np.isfinite(given)
        on_board = np.where(is_finite, np.abs(given - wanted), 0)
        errors = on_board * np.abs(comparison.to_model.scale)
        is_off = on_board > comparison.allowed_error(wanted)
        return ErrorTally(
            max(self.largest, float(errors.max())),
            max(self.largest_on_board, float(on_board.max())),
            self.total + float(errors[is_off].sum()),
            self.scores + int(is_off.sum()),
            self.has_nan or not is_finite.all(),
        )

    def summary(self, design: Design, expected: Answers, same_class: int) -> ScoreErrors:
        assert expected.scores is not None
        golden, kind = design.comparison.to_model(expected.scores), design.output.type
        fits = kind.lowest <= expected.scores.min() and expected.scores.max() <= kind.highest
        return ScoreErrors(
            largest=self.largest,
            mean=self.total / max(1, self.scores),
            largest_lsb=None if kind.is_float else math.ceil(self.largest_on_board),
            golden_range=float(np.ptp(golden) or np.abs(golden).max()),
            has_nan=self.has_nan,
            overflows=not fits,
            same_class=same_class if design.comparison.classifies else None,
            passing_atol=None if self.has_nan else _rounded_up(self.largest),
        )


def _rounded_up(error: float) -> float:
    """To two digits, and always above the error, so that no rounding can make it fall short."""
    if not error:
        return 0
    step = 10.0 ** (math.floor(math.log10(error)) - 1)
    return float(f"{(math.floor(error * 1.0001 / step) + 1) * step:.2g}")
