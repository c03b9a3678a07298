"""The points of a sweep, and which board measures each."""

import itertools
import math
from collections.abc import Iterable, Sequence

from harness.config.lab import LabConfig
from harness.errors import UsageError
from harness.record.result import Settings
from harness.record.sweep import Point
from harness.session.accelerator import settings_for

MOST_POINTS = 1000


def plan_points(
    config: LabConfig,
    boards: Sequence[str],
    designs: Sequence[str],
    clocks_mhz: Iterable[float],
    batches: Iterable[int],
    repeats: int,
) -> list[Point]:
    """The batch changes fastest and the clock slowly, since only a new clock needs a flash.

    Each board gets one stretch of that order. So the same command always gives a point the same
    board, and with it the same history.
    """
    if repeats < 1:
        raise UsageError(f"--repeats cannot be {repeats}.", "Give a number from 1 up.")
    axes = designs, _or_own(clocks_mhz), range(1, repeats + 1), _or_own(batches)
    if repeats > MOST_POINTS or math.prod(map(len, axes)) > MOST_POINTS:
        raise UsageError(
            f"A sweep can have {MOST_POINTS:,} points, and this one has more.",
            "Split it into several sweeps.",
        )
    distinct: dict[tuple[str, str], tuple[Settings, int]] = {}
    for design, clock_mhz, repeat, batch in itertools.product(*axes):
        settings = settings_for(config.settings(design), clock_mhz=clock_mhz, batch=batch)
        variant = str(settings) if repeat == 1 else f"{str(settings) or 'repeat'}-{repeat}"
        distinct[design, variant] = settings, repeat
    return [
        Point(
            board=boards[place * min(len(boards), len(distinct)) // len(distinct)],
            design=design,
            variant=variant,
            settings=settings,
            repeat=repeat,
        )
        for place, ((design, variant), (settings, repeat)) in enumerate(distinct.items())
    ]


def _or_own(values: Iterable[float]) -> list[float | None]:
    """None stands for the design's own setting."""
    return [*values] or [None]
