"""Tells a worse night from a noisy one. docs/history.md gives the rule and its measured rates.

Values are logarithms, signed so that higher is better; differences are then fractions.
"""

import itertools
import math
import statistics
from collections import deque
from typing import Literal, NamedTuple

BASELINE_NIGHTS = 20

_DEVIATIONS = 3.3  # noise goes that far to one side once in 2,000 nights
_OUTLIER = 6
_DRIFT_NIGHTS = 5
_DRIFT_SHARE = 0.8  # of the margin, since the median of several nights is steadier than one
_NIGHTS_FOR_A_NEW_LEVEL = 3
_NIGHTS_FOR_NOISE = 10
_ROUNDING = 1e-9


class Trend(NamedTuple):
    worse: Literal["step", "drift"] | None
    reference: float
    margin: float


class RegressionDetector:
    def __init__(self, least_noise: float, most_noise: float) -> None:
        """Both are standard deviations. The least holds until the nights show clearly more.

        The most keeps a design that is being tuned from passing for a noisy one.
        """
        self._least_noise, self._most_noise = least_noise, most_noise
        self._baseline: deque[float] = deque(maxlen=BASELINE_NIGHTS)
        self._for_noise: deque[float] = deque(maxlen=5 * BASELINE_NIGHTS)
        self._level = self._best_level = self._margin = 0.0

    def __len__(self) -> int:
        return len(self._baseline)

    def judge(self, value: float) -> Trend:
        margin = self._margin * math.sqrt(1 + 1 / len(self))
        if value < self._level - margin:
            return Trend("step", self._level, margin)
        # A drift takes the baseline with it, so it is held to the best level that there has been.
        lately = statistics.median([*list(self._baseline)[1 - _DRIFT_NIGHTS :], value])
        if max(lately + _DRIFT_SHARE * margin, value + margin / 2) < self._best_level:
            return Trend("drift", self._best_level, _DRIFT_SHARE * margin)
        return Trend(None, self._level, margin)

    def admit(self, value: float) -> None:
        self._baseline.append(value)
        self._for_noise.append(value)
        newest = list(self._baseline)[-(_NIGHTS_FOR_A_NEW_LEVEL if self._least_noise else 1) :]
        if len(self) > len(newest) and min(newest) > self._level + 2 * self._margin:
            self._baseline = deque(
                newest, BASELINE_NIGHTS
            )  # an improvement is not to be lost again
        noise, self._margin = self._noise_and_margin()
        middle = statistics.median_low(self._baseline)
        self._level = statistics.fmean(
            v for v in self._baseline if abs(v - middle) <= _OUTLIER * noise
        )
        is_settled = len(self._for_noise) > BASELINE_NIGHTS // 2
        self._best_level = max(self._level, self._best_level) if is_settled else self._level

    def _noise_and_margin(self) -> tuple[float, float]:
        """From the differences between nights, in which neither a drift nor a rare jump shows."""
        least = self._least_noise
        steps = sorted(abs(b - a) for a, b in itertools.pairwise(self._for_noise))
        if len(steps) >= _NIGHTS_FOR_NOISE:
            usual = [s for s in steps if s <= _OUTLIER * max(steps[len(steps) // 2], least)]
            noise = math.sqrt(statistics.fmean(step * step for step in usual) / 2)
            freedom = 2 * len(usual) / 3  # neighbouring differences share a night
            if noise > least * (1 + math.sqrt(2 / freedom)):  # by two standard errors
                noise = min(noise, self._most_noise)
                return noise, noise * _student(freedom) + _ROUNDING
        return least, least * _DEVIATIONS + _ROUNDING


def _student(freedom: float) -> float:
    """The quantile of Student's t that is as rare as _DEVIATIONS (Fisher's expansion)."""
    z = _DEVIATIONS
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
