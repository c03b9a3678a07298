"""`harness table`: mean, deviation and count over repeats, as rows of plain values."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from harness.errors import UsageError
from harness.history.entries import FPS_INCLUDES, FPS_IS
from harness.judge.figures import COLUMNS, Figure, figures_of
from harness.report.points import Baseline, PooledPoint

RESOURCES = {"lut": "LUT", "ff": "FF", "bram_tiles": "BRAM", "dsp": "DSP"}
STATISTICS = ("mean", "deviation", "count")
SPEED_UP, SPEED_UP_OVER, SPEED_UP_IS = "speed-up", "speed-up over", "speed-up is"

Row = dict[str, Any]

_BOUNDS = {
    (True, False): "a lower bound",
    (False, True): "an upper bound",
    (True, True): "a ratio of lower bounds",
}


def left_out(points: Iterable[PooledPoint]) -> list[str]:
    reasons = []
    for point in (point for point in points if not point.agrees):
        for folder, result, _ in point.repeats:
            reasons.append(f"{result.target} in {folder.path.resolve().name} has mismatches")
        if not point.repeats:
            reasons.append(f"{point.lineage.place} has no result")
    return reasons


def pool(points: Sequence[PooledPoint], baseline: Baseline | None) -> list[Row]:
    """A row for each point without mismatches, and for each of its power sources."""
    sound = [point for point in points if point.agrees]
    if not sound:
        raise UsageError(
            "None of these runs has a measurement without mismatches.", "Name other runs."
        )
    figures = {figure.key: figure for figure in COLUMNS if figure.domain != "count"}
    for result in (result for point in sound for result in point.results):
        figures |= {f.key: f for f in figures_of(result) if f.key in result.metrics}
    return [
        _conditions(point, source)
        | _statistics(point, source, figures.values())
        | (_speed_up(point, baseline) if baseline else {})
        for point in sound
        for source in point.sources or [""]
    ]


def _conditions(point: PooledPoint, source: str) -> Row:
    lineage, result, used = point.lineage, point.results[0], point.resources
    return {
        "design": lineage.design,
        "board": lineage.board,
        "measured on": "simulated board" if lineage.simulated else "hardware",
        "data": point.dataset,
        "bitstream": point.hashes.get("bitstream", "")[:12] or None,
        "all files": point.build,
        "--seconds": lineage.length_s if lineage.is_brief else None,
        "paced fps": result.paced_fps and round(result.paced_fps, 1),
        FPS_INCLUDES: "the Python driver's code" if result.fps_includes_user_code else None,
        FPS_IS: "a lower bound" if point.fps_is_lower_bound else None,
        "uses FPGA": result.uses_fpga,
        "clock MHz": result.clock_mhz and round(result.clock_mhz, 1),
        "overclocked": point.is_overclocked,
        "batch": point.settings.batch,
        "source": source or None,
        "measuring point": point.sources.get(source),
        **{title: getattr(used, field, None) for field, title in RESOURCES.items()},
        "resources": used and ("estimated" if used.estimated else "implemented"),
        "runs": len(point.repeats),
        "failed runs": sum(not repeat.passed for repeat in point.repeats),
        "passed": point.has_passed,
    }


def _statistics(point: PooledPoint, source: str, figures: Iterable[Figure]) -> Row:
    columns: Row = {}
    for figure in figures:
        title, factor = figure.column or figure.key, 1
        if figure.domain == "fraction":
            title, factor = f"{title} %", 100
        values = [factor * value for value in point.values(figure, source)]
        columns[f"{title} mean"] = statistics.fmean(values) if values else None
        columns[f"{title} deviation"] = statistics.stdev(values) if values[1:] else None
        columns[f"{title} count"] = len(values)
    return columns


def _speed_up(point: PooledPoint, baseline: Baseline) -> Row:
    base, bound = baseline.beside(point), None
    if base and base is not point:
        bound = _BOUNDS.get((point.fps_is_lower_bound, base.fps_is_lower_bound))
    return {SPEED_UP: baseline.speed_up(point), SPEED_UP_OVER: baseline.design, SPEED_UP_IS: bound}
