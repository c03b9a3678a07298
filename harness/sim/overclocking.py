"""What a design does above its `simulation.fails_above_mhz`. The curve is an assumption."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.sim.spec import FabricSpec

HANGS_AT = 1.3
"""Times that clock. The share of wrong answers grows with the square of the way there."""

_LARGE_FLOAT = 1e30


class Overclocking:
    """Each image has a margin of its own, as the paths that its data takes are long or short."""

    def __init__(self, spec: FabricSpec, clock_hz: Callable[[], float]) -> None:
        self._spec, self._clock_hz = spec, clock_hz
        self._least_margin_of_singles = 1.0

    @property
    def hangs(self) -> bool:
        return self._excess() >= 1

    def spoil(self, frames: bytes, answers: bytes) -> bytes:
        if self._excess() <= 0:
            return answers
        output = self._spec.output
        return output.pack(self.spoil_rows(frames, output.unpack(answers)))

    def spoil_rows(self, frames: bytes, rows: NDArray[Any]) -> NDArray[Any]:
        if (excess := self._excess()) <= 0:
            return rows
        images = np.frombuffer(frames, np.uint8).reshape(len(rows), -1)
        margins = np.array([zlib.crc32(image.data) / 2**32 for image in images])
        # The weakest image of each transfer fails, and so does the weakest in a row of single
        # images. So even a short pass has a wrong answer, just above the limit too.
        weakest = margins.min()
        if len(rows) == 1:
            weakest = min(weakest, self._least_margin_of_singles)
        self._least_margin_of_singles = weakest if len(rows) == 1 else 1.0
        failing = margins <= max(weakest, excess**2)
        spoiled = np.array(rows)
        spoiled[failing] = self._wrong(rows[failing])
        return spoiled

    def _wrong(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Answers that differ in their class too, so that no kind of comparison lets them pass."""
        comparison = self._spec.comparison
        if comparison.scores is None:
            return np.broadcast_to(rows[:, :1] == 0, rows.shape)
        kind = self._spec.output.type
        low, high = (-_LARGE_FLOAT, _LARGE_FLOAT) if kind.is_float else (kind.lowest, kind.highest)
        (places,) = comparison.scores_of(np.arange(rows.shape[1])[None])
        if len(places) == 1:
            return np.where(rows > 0, low, high)
        first, second = places[:2]
        wrong = np.full(rows.shape, low)
        wrong[np.arange(len(rows)), np.where(rows[:, second] <= rows[:, first], second, first)] = (
            high
        )
        return wrong

    def _excess(self) -> float:
        """It is 0 at the limit, and 1 where the design hangs."""
        limit_mhz = self._spec.config.simulation.fails_above_mhz
        return (self._clock_hz() / 1e6 / limit_mhz - 1) / (HANGS_AT - 1) if limit_mhz else 0
