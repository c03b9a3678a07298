"""The fabric's clocks: a PLL and two dividers, which reach only some frequencies."""

from __future__ import annotations

import warnings

from .mmio import MMIO

_PLL_MHZ = 33.333 * 90 / 2
_DIVIDERS = {first * second: (first, second) for first in range(1, 64) for second in range(1, 64)}


def _register(index: int) -> MMIO:
    return MMIO(0xFF5E00C0 + 4 * index)


def _clock(index: int) -> property:
    register = _register(index)

    def get(_clocks: object) -> float:
        word = register.read()
        return round(_PLL_MHZ / (word >> 8 & 63) / (word >> 16 & 63), 6)

    def put(_clocks: object, mhz: float) -> None:
        product = min(_DIVIDERS, key=lambda product: abs(product - _PLL_MHZ / mhz))
        if abs(_PLL_MHZ / product - mhz) > mhz / 100:
            warnings.warn(
                f"{mhz} MHz is out of reach: using {_PLL_MHZ / product} MHz", stacklevel=2
            )
        Clocks.set_pl_clk(index, *_DIVIDERS[product])

    return property(get, put)


class _Clocks:
    fclk0_mhz, fclk1_mhz, fclk2_mhz, fclk3_mhz = map(_clock, range(4))

    def set_pl_clk(self, clk_idx: int, div0: int, div1: int) -> None:
        if not (0 < div0 < 64 and 0 < div1 < 64):
            raise ValueError("A frequency divider is out of range.")
        _register(clk_idx).write(0, 1 << 24 | div1 << 16 | div0 << 8)


Clocks = _Clocks()
