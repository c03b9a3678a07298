"""What the simulated board draws.

The idle figure is from a recording of a real ZCU104. The rise under load is an assumption.
"""

import itertools
from collections import deque

import numpy as np

IDLE_W = 13.8
UNKNOWN_IDLE_W = 5.0  # assumed for a board that has no sensor to say
BUSY_RISE_W = 0.8  # at 100 MHz
BURST_W = 3.0
_BURST_EDGES_S = np.cumsum([0, *np.random.RandomState(0).uniform(0.5, 2, 64)])
_BURST_TIME_S = np.cumsum([0, *(np.diff(_BURST_EDGES_S) * (np.arange(64) % 2))])


def burst_joules(start: float, end: float) -> float:
    """The bursts follow the board's clock, so that a benchmark can know their true energy."""
    rounds, within = np.divmod([start, end], _BURST_EDGES_S[-1])
    before, after = rounds * _BURST_TIME_S[-1] + np.interp(within, _BURST_EDGES_S, _BURST_TIME_S)
    return BURST_W * float(after - before)


class Draw:
    def __init__(self, *, has_bursts: bool) -> None:
        self._has_bursts = has_bursts
        self._loads: deque[tuple[float, float, float]] = deque(maxlen=4096)

    def add_load(self, start: float, end: float, watts: float) -> None:
        """Work that overlaps in the pipeline draws no more than a full pipeline does."""
        if self._loads and start <= self._loads[-1][1]:
            self._loads[-1] = (self._loads[-1][0], end, watts)
        else:
            self._loads.append((start, end, watts))

    def stop_loads(self, now: float) -> None:
        self._loads = deque(((s, min(e, now), w) for s, e, w in self._loads if s < now), 4096)

    def mean_rise_w(self, start: float, end: float) -> float:
        recent = itertools.takewhile(lambda load: load[1] > start, reversed(self._loads.copy()))
        joules = 0.0
        for began, ended, watts in recent:
            began, ended = max(began, start), min(ended, end)
            if began < ended:
                joules += watts * (ended - began)
                joules += burst_joules(began, ended) if self._has_bursts else 0
        return joules / (end - start)
