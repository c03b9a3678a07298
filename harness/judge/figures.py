"""Every figure, declared once. Limits, the history and all reports go through this table."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from harness.record.result import Power, Result

Value = float | Mapping[str, float | None] | None
"""One number, or one for each power source. It is None or empty where it does not apply."""


@dataclass(frozen=True)
class Figure:
    key: str
    """Its name in the history. The figure of a power source has ".SOURCE" after it."""
    title: str
    unit: str
    form: str
    """A format specification for its number."""
    read: Callable[[Result], Value] | None = None
    """By default it is the entry `key` of the result's `metrics`."""
    more_is_better: bool = False
    rests_on: Literal["answers", "time", "power", "energy", "temperature"] = "answers"
    domain: Literal["fraction", "count", "amount", "any"] = "amount"

    limit: str | None = None
    """Its limit's key in boards.toml."""
    default_limit: float | None = None
    is_always_judged: bool = False
    """A miss fails the run even where no test asks for this figure."""
    when_absent: str = "it was not measured"
    propose: Callable[[float], float] | None = None
    """From a good run's figure to a limit that leaves room for a night's noise."""
    noise: tuple[float, float] | None = None
    """The least and the most night-to-night noise that the regression check believes."""

    column: str | None = None
    """Its heading, if it is one of the few that the tables of all reports have room for."""
    exported_as: tuple[str, float] | None = None
    """Its name in OpenMetrics, and the factor that gives the base unit. By default its key."""

    @property
    def is_per_source(self) -> bool:
        return self.rests_on in ("power", "energy")

    def values(self, result: Result) -> dict[str, float]:
        return by_source(self.read(result) if self.read else result.metrics.get(self.key))

    def is_arbitrary_in(self, result: Result) -> bool:
        return self.rests_on in ("time", "energy") and not result.has_a_pace

    def number(self, value: float | None) -> str:
        return "-" if value is None else format(value, self.form)

    def text(self, value: float) -> str:
        return f"{self.number(value)} {self.unit}".rstrip()

    def texts(self, first: float, second: float) -> tuple[str, str]:
        """Two values that stand side by side get all their digits if rounding would hide a gap."""
        texts = self.text(first), self.text(second)
        return (repr(first), repr(second)) if texts[0] == texts[1] else texts


def by_source(value: Value) -> dict[str, float]:
    """The values that are there. A figure that is of no power source has the source ""."""
    values = value if isinstance(value, Mapping) else {"": value}
    return {source: number for source, number in values.items() if number is not None}


def qualified(key: str, source: str) -> str:
    return f"{key}.{source}" if source else key


def _of_each_source(read: Callable[[Power], float | None]) -> Callable[[Result], Value]:
    return lambda result: {source: read(power) for source, power in result.power.items()}


def _source_differences(result: Result) -> Value:
    return {
        f"{first} and {second}": abs(a.load_w - b.load_w) / ((a.load_w + b.load_w) / 2)
        for (first, a), (second, b) in itertools.combinations(result.power.items(), 2)
        if a.point == b.point
    }


def _up(value: float) -> float:
    return math.ceil(value * 100) / 100


def _down(value: float) -> float:
    step = min(0.1, 10 ** math.floor(math.log10(value) - 2))
    return float(round(math.floor(value / step) * step, 9))


# fmt: off
FIGURES = {figure.key: figure for figure in (
    # A design's accuracy is the same every night, so its least noise is 0.
    Figure(
        "accuracy", "accuracy", "", ".2%", lambda result: result.accuracy,
        more_is_better=True, domain="fraction", limit="min_accuracy", noise=(0, 0.001),
        when_absent="the dataset has no labels", propose=lambda good: math.floor(good * 1e4) / 1e4,
        column="accuracy", exported_as=("accuracy_ratio", 1),
    ),
    Figure(
        "mismatches", "disagreement with the golden model", "images", ",.0f",
        lambda result: result.mismatches, domain="count",
        limit="max_mismatches", default_limit=0, is_always_judged=True, column="mismatches",
    ),
    Figure(
        "freezes", "the number of freezes and reboots", "", ",.0f",
        lambda result: result.freezes, domain="count",
        limit="max_freezes", default_limit=0, is_always_judged=True,
    ),
    Figure(
        "fps", "throughput", "fps", ",.1f", lambda result: result.fps,
        more_is_better=True, rests_on="time", limit="min_fps", noise=(0.003, 0.015),
        propose=lambda good: _down(good * 0.95), column="fps",
    ),
    Figure(
        "fps_sustained", "sustained throughput", "fps", ",.1f", lambda result: result.fps_sustained,
        more_is_better=True, rests_on="time", exported_as=("sustained_fps", 1),
    ),
    Figure(
        "busy_share", "time at full speed", "", ".1%", lambda result: result.busy_share,
        more_is_better=True, rests_on="time", domain="fraction", exported_as=("busy_ratio", 1),
    ),
    Figure(
        "p50_ms", "p50 latency", "ms", ".2f",
        lambda result: result.latency_ms.p50 if result.latency_ms else None,
        rests_on="time", limit="max_p50_ms", propose=lambda good: _up(good * 1.5),
        column="p50 ms", exported_as=("latency_p50_seconds", 1e-3),
    ),
    Figure(
        "p90_ms", "p90 latency", "ms", ".2f",
        lambda result: result.latency_ms.p90 if result.latency_ms else None,
        rests_on="time", limit="max_p90_ms", propose=lambda good: _up(good * 1.5),
        column="p90 ms", exported_as=("latency_p90_seconds", 1e-3),
    ),
    Figure(
        "idle_w", "idle power", "W", ".2f", _of_each_source(lambda power: power.idle_w),
        rests_on="power", exported_as=("idle_watts", 1),
    ),
    Figure(
        "load_w", "power", "W", ".2f", _of_each_source(lambda power: power.load_w),
        rests_on="power", limit="max_watts", propose=lambda good: _up(good * 1.1),
        column="load W", exported_as=("load_watts", 1),
    ),
    # A small rise is mostly the sensor's noise, so its limit gets 0.1 W more.
    Figure(
        "rise_w", "rise over idle power", "W", ".2f", _of_each_source(lambda power: power.rise_w),
        rests_on="power", limit="max_rise_watts", propose=lambda w: _up(max(0, w) * 1.25 + 0.1),
        column="rise W", exported_as=("rise_watts", 1),
    ),
    # Energy follows the room's temperature, and so is noisier than fps.
    Figure(
        "mj_per_image", "energy per image", "mJ", ".4g", _of_each_source(lambda p: p.mj_per_image),
        rests_on="energy", limit="max_mj_per_image", propose=lambda good: _up(good * 1.1 / 0.95),
        noise=(0.005, 0.015), column="mJ per image", exported_as=("image_joules", 1e-3),
    ),
    Figure(
        "source_difference", "the difference between them", "", ".1%", _source_differences,
        rests_on="power", domain="fraction", limit="max_source_difference", default_limit=0.05,
        when_absent="no two power sources measure one point",
    ),
    Figure(
        "celsius", "die temperature", "C", ".1f", lambda result: result.celsius,
        rests_on="temperature", limit="max_celsius", propose=lambda good: math.ceil(good + 15),
        when_absent="the board's own thermometer is not read", exported_as=("die_celsius", 1),
    ),
)}
# fmt: on

LIMITS = {figure.limit: figure for figure in FIGURES.values() if figure.limit}
COLUMNS = [figure for figure in FIGURES.values() if figure.column]


def figure_named(name: str) -> Figure:
    """By its key in the history, which may be that of one of the user's own metrics."""
    key = name.partition(".")[0]
    return FIGURES.get(key) or Figure(key, key, "", ".5g", domain="any")


def figure_limited_by(limit: str) -> Figure:
    """Which way a metric of the user's is better, only its limit tells: min_NAME or max_NAME."""
    if limit in LIMITS:
        return LIMITS[limit]
    side, _, name = limit.partition("_")
    return Figure(
        name, name, "", ".5g", None, side == "min", domain="any", limit=limit, noise=(0, 0.001)
    )


def limits_on(metric: str) -> tuple[str, str]:
    return f"min_{metric}", f"max_{metric}"


def figures_of(result: Result) -> list[Figure]:
    """Those of the table, and then the design's own metrics."""
    figures = dict(FIGURES)
    for name in result.metrics:
        # For a metric that has to stay between two limits, neither way is better.
        limits = [key for key in limits_on(name) if key in result.limits]
        figures[name] = figure_limited_by(limits[0]) if len(limits) == 1 else figure_named(name)
    return list(figures.values())
