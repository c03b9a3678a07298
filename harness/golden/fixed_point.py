"""How real values become the integer codes of a fixed-point type, in the modes of Vitis HLS."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROUNDINGS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "AP_RND": lambda x: np.floor(x + 0.5),
    "AP_RND_ZERO": lambda x: np.sign(x) * np.ceil(np.abs(x) - 0.5),
    "AP_RND_MIN_INF": lambda x: np.ceil(x - 0.5),
    "AP_RND_INF": lambda x: np.sign(x) * np.floor(np.abs(x) + 0.5),
    "AP_RND_CONV": np.rint,
    "AP_TRN": np.floor,
    "AP_TRN_ZERO": np.trunc,
}
OVERFLOWS = ("AP_SAT", "AP_SAT_ZERO", "AP_SAT_SYM", "AP_WRAP", "AP_WRAP_SM")


@dataclass(frozen=True)
class FixedPoint:
    fraction_bits: int
    lowest: float
    highest: float
    """Both are codes."""
    rounding: str = "AP_RND_CONV"
    """Where the type names no mode, this is how the `encode` of hls4ml's driver rounds."""
    overflow: str = "AP_WRAP"

    @property
    def step(self) -> float:
        return 2.0**-self.fraction_bits

    def codes(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """A value that would wrap around stays outside the range, so that it cannot go unseen."""
        codes = ROUNDINGS[self.rounding](np.asarray(values, np.float64) / self.step)
        if self.overflow == "AP_SAT":
            return np.asarray(np.clip(codes, self.lowest, self.highest))
        if self.overflow == "AP_SAT_SYM":
            return np.asarray(np.clip(codes, max(self.lowest, -self.highest), self.highest))
        if self.overflow == "AP_SAT_ZERO":
            return np.where((codes < self.lowest) | (codes > self.highest), 0.0, codes)
        return codes
