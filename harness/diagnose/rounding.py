"""How large the errors in the scores are, and whether rounding alone would give such errors."""

import numpy as np

from harness.diagnose.case import Case, spread
from harness.record.result import Diagnosis, ScoreErrors

# These three are shares of the range of the golden scores.
_FLOAT_NOISE = 1e-5
_SMALL = 0.02
_COARSEST_LSB = 0.1

_COMPARABLE = 1 / 20  # of the largest error
_SAMPLE = 256


def describe_errors(errors: ScoreErrors, images: int) -> list[str]:
    lines = []
    if errors.largest:
        lsb = f" ({errors.largest_lsb:,} LSB)" if errors.largest_lsb else ""
        lines.append(
            f"The largest error is {errors.largest:.3g}{lsb}, where the golden scores span "
            f"{errors.golden_range:.3g}. The scores that differ are off by {errors.mean:.3g} on "
            "average."
        )
    if errors.same_class == images:
        lines.append(f"Every class agrees, on all {images:,} images.")
    elif errors.same_class is not None:
        lines.append(f"The class still agrees on {errors.same_class:,} of {images:,} images.")
    if errors.overflows:
        lines.append("Some golden scores lie outside the range of the board's output type.")
    if errors.has_nan:
        lines.append("The board sent NaN or infinity, which no tolerance lets pass.")
    elif errors.largest <= _SMALL * errors.golden_range:
        lines.append(f"{_tolerance(errors)} would pass this run.")
    else:
        lines.append(f"{_tolerance(errors)} would pass this run, but could hide real faults.")
    return lines


def mere_rounding(case: Case) -> list[Diagnosis]:
    """Only float and fixed-point hardware rounds. An error of 1 in an integer sum is a fault."""
    errors, units = case.errors, case.design.golden.reference.units
    if errors is None or errors.has_nan or errors.overflows or not units.is_scaled:
        return []
    share = errors.largest / errors.golden_range if errors.golden_range else np.inf
    if share <= _FLOAT_NOISE or (errors.largest_lsb == 1 and share <= _COARSEST_LSB):
        evidence = "The scores differ only in their last digits."
    elif share <= _SMALL and _is_widespread(case):
        evidence = (
            f"The errors are at most {share:.2%} of the scores' range and lie all over the images "
            "and scores, as those of arithmetic with fewer bits do."
        )
    else:
        return []
    fix = (
        f"If that precision is meant, set {_tolerance(errors)} for {case.design.name}, with some "
        "room for other data. For an exact test, use a bit-accurate reference."
    )
    return [Diagnosis(cause="rounding", evidence=evidence, fix=fix)]


def is_finer_than_the_board(case: Case) -> bool:
    """A float model is, beside fixed-point hardware, whose table for Softmax can be far off."""
    bits, scores = case.design.golden.reference.units.fraction_bits, case.expected.model_scores
    if bits is None or scores is None or not case.design.comparison.by_scores:
        return False
    return bool((scores * 2.0**bits % 1).any())


def _is_widespread(case: Case) -> bool:
    """A wrong weight can be as small as rounding, but it shows in few scores or few images."""
    assert case.expected.scores is not None
    images = spread(np.arange(len(case.dataset)), _SAMPLE)
    given = case.design.comparison.scores_of(case.outputs[images])
    errors = np.abs(given - case.expected.scores[images])
    is_notable = errors > _COMPARABLE * errors.max()
    return bool(is_notable.any(0).mean() > 0.5 and is_notable.any(1).mean() > 0.5)


def _tolerance(errors: ScoreErrors) -> str:
    if errors.largest_lsb:
        return f"`compare.tolerance_lsb = {errors.largest_lsb}`"
    return f"`compare.atol = {errors.passing_atol:g}`"
