"""The clocks of a flashed design: those of its .hwh, and one that is asked for in their place."""

from __future__ import annotations

import math

from . import flashing
from .flashing import CLOCK_TOLERANCE, read_clocks
from .protocol import AgentError

# Both families of Zynq divide a PLL by two dividers of six bits each.
_LARGEST_DIVIDER = 63
_DIVIDERS = range(1, _LARGEST_DIVIDER + 1)


class DesignClocks:
    """Its life is `set` after each load of the overlay, `read_back`, and at last `restore`."""

    def __init__(self, built_for_mhz: dict[str, float], asked_mhz: dict[str, float]) -> None:
        self._built_for, self._asked = built_for_mhz, asked_mhz
        self._made: dict[str, float] = {}
        self._our_flash = flashing.flash_traces([])
        self.makeable_mhz: list[float] = []
        """Every frequency that the dividers of the asked clock can make, the lowest first."""

    def set(self) -> None:
        self._our_flash = flashing.flash_traces([])
        flashing.set_clocks(self._built_for)
        for name, asked in self._asked.items():
            self._made[name] = self._set_at_most(name, asked)

    def read_back(self) -> dict[str, float]:
        """Call it after the user's code, which may slow a clock down but not overclock it."""
        clocks = read_clocks(self._built_for)
        for name, mhz in clocks.items():
            if name in self._made and not _is_same(mhz, self._made[name]):
                raise AgentError(
                    "setup",
                    f"The design's `setup` or driver set {name} to {mhz:.5g} MHz, in place of the "
                    f"{self._made[name]:.5g} MHz that `clock_mhz` asks for.",
                    "Let that code leave the clock alone.",
                )
            if name not in self._made and _is_above(mhz, self._built_for[name]):
                raise AgentError(
                    "setup",
                    f"The design's `setup` or driver set {name} to {mhz:.5g} MHz, and the design "
                    f"was built for {self._built_for[name]:.5g} MHz.",
                    "Let that code leave the clock alone. To overclock, set the design's "
                    "`clock_mhz`.",
                )
        return clocks

    def restore(self) -> None:
        """Whoever comes next must not find the design overclocked."""
        if flashing.flash_traces([]) != self._our_flash:
            return  # The clocks now belong to a design that someone else has flashed.
        for name, mhz in read_clocks(self._built_for).items():
            if name in self._asked or _is_above(mhz, self._built_for[name]):
                flashing.set_clocks({name: self._built_for[name]})

    def _set_at_most(self, name: str, asked: float) -> float:
        """Sets the dividers themselves, since pynq's rounding would pass through a faster clock."""
        # pynq does not tell the PLL's frequency, so it is worked out from the slowest setting.
        pll_mhz = _divide(name, _LARGEST_DIVIDER, _LARGEST_DIVIDER) * _LARGEST_DIVIDER**2
        dividers = {pll_mhz / (a * b): (a, b) for a in _DIVIDERS for b in _DIVIDERS}
        self.makeable_mhz = sorted(dividers)
        fitting = [mhz for mhz in self.makeable_mhz if not _is_above(mhz, asked)]
        if not fitting:
            raise AgentError(
                "setup",
                f"The dividers of {name} cannot make a clock as slow as {asked:g} MHz.",
                f"Ask for at least {math.ceil(self.makeable_mhz[0] * 100) / 100} MHz.",
            )
        made = _divide(name, *dividers[fitting[-1]])
        if not _is_same(made, fitting[-1]):
            raise AgentError(
                "setup",
                f"{name} reads {made:.5g} MHz after its dividers were set for {fitting[-1]:.5g}.",
                "Reboot the board, and stop other programs that set its clocks.",
            )
        return made


def _divide(name: str, first: int, second: int) -> float:
    """Returns the clock as it is then read back."""
    from pynq import Clocks

    Clocks.set_pl_clk(int(name[-1]), first, second)
    return read_clocks([name])[name]


def _is_above(mhz: float, other: float) -> bool:
    return mhz > other * (1 + CLOCK_TOLERANCE)


def _is_same(mhz: float, other: float) -> bool:
    return math.isclose(mhz, other, rel_tol=CLOCK_TOLERANCE)
