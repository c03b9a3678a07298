"""The charts that compare points: curves against clock and batch, and designs side by side."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.judge.figures import FIGURES, Figure
from harness.record.result import Result
from harness.report.charts import Axis, Chart, Dot, Mark, Series, axis_title, stamps_for
from harness.report.notes import describe_processor
from harness.report.points import Baseline, PooledPoint, Repeat, telling_apart
from harness.report.result_charts import power_samples

FPS, _ENERGY, _WATTS = FIGURES["fps"], FIGURES["mj_per_image"], FIGURES["load_w"]


def _batch_ms(result: Result) -> float | None:
    return 1e3 * result.batch / result.fps if result.fps else None


_BATCH_MS = Figure("batch_ms", "time for a batch", "ms", ".2f", _batch_ms, rests_on="time")


class _Setting(NamedTuple):
    name: str
    axis: Axis
    of: Callable[[PooledPoint], float | None]
    figures: dict[str, Figure]


_SETTINGS = (
    _Setting(
        "clock",
        Axis("Clock (MHz)"),
        lambda point: point.clock_mhz,
        {"fps": FPS, "latency": FIGURES["p50_ms"], "power": _WATTS, "energy": _ENERGY},
    ),
    # A single image's latency does not depend on the batch, so the batch's own time is shown.
    _Setting(
        "batch",
        Axis("Batch (images)", "doubling"),
        lambda point: point.settings.batch,
        {"fps": FPS, "latency": _BATCH_MS, "power": _WATTS, "energy": _ENERGY},
    ),
)


class Sample(NamedTuple):
    """A point, as one of its power sources saw it. The source is "" for any other figure."""

    point: PooledPoint
    source: str = ""

    def dot(self, x: float, figure: Figure) -> Dot:
        values = self.point.values(figure, self.source)
        spread = values if values[1:] else _by_window(self.point.repeats[0], figure, self.source)
        error = statistics.stdev(spread) if spread[1:] else 0
        return Dot(x, statistics.fmean(values), error, marks=_marks(self.point, figure))


def _by_window(repeat: Repeat, figure: Figure, source: str) -> list[float]:
    result = repeat.result
    if figure is _ENERGY:
        return result.power[source].window_mj_per_image
    if figure is _WATTS:
        samples = power_samples(repeat.folder, result).get(source, [])
        parts = ([s.y for s in samples if w.began_s <= s.x <= w.ended_s] for w in result.windows)
        return [statistics.fmean(part) for part in parts if part]
    if figure is _BATCH_MS:
        return [1e3 * result.batch / window.fps for window in result.windows if window.fps]
    # Single images are timed outside the windows.
    return [window.fps for window in result.windows] if figure is FPS else []


def _marks(point: PooledPoint, figure: Figure) -> tuple[Mark, ...]:
    marks: dict[Mark, bool] = {
        "overclocked": point.is_overclocked,
        "lower bound": figure is FPS and point.fps_is_lower_bound,
        "wrong answers": not point.agrees,
        "did not pass": point.agrees and not point.has_passed,
    }
    return tuple(mark for mark, applies in marks.items() if applies)


def samples_of(points: Iterable[PooledPoint], figure: Figure) -> list[Sample]:
    return [
        Sample(point, source)
        for point in points
        for source in (point.sources if figure.is_per_source else [""])
        if point.values(figure, source)
    ]


def _labelled(samples: Sequence[Sample], *left_out: str) -> dict[str, list[Sample]]:
    """Groups them by all of their conditions but those left out, under the shortest true label."""
    rows = [_conditions(sample) for sample in samples]
    plain = ["design", "board", "simulated", "clock", "batch", "source"]
    if len(_clocks(samples)) == 1:  # a note names it, and a design with no FPGA has none
        plain.remove("clock")
    plain = [key for key in plain if key not in left_out]
    keys = {"design", *telling_apart(rows, plain, ("build", "data", "seconds"))}
    groups = defaultdict[str, list[Sample]](list)
    for sample, row in zip(samples, rows, strict=True):
        groups[", ".join(text for key, text in row.items() if text and key in keys)].append(sample)
    return groups


def _conditions(sample: Sample) -> dict[str, str]:
    point, lineage = sample.point, sample.point.lineage
    return {
        "design": lineage.design,
        "board": lineage.board,
        "clock": f"{point.clock_mhz:.4g} MHz" if point.clock_mhz else "",
        "batch": f"batch {point.settings.batch}" if point.settings.batch else "",
        "source": sample.source,
        "build": f"build {point.build}",
        "data": point.dataset,
        "seconds": f"--seconds {lineage.length_s:g}" if lineage.is_brief else "",
        "simulated": "simulated" if lineage.simulated else "",  # last, where no label is shortened
    }


def _clocks(samples: Iterable[Sample]) -> set[str]:
    return {_conditions(sample)["clock"] for sample in samples} - {""}


def stamps_of(samples: Iterable[Sample]) -> tuple[str, ...]:
    return stamps_for(*(sample.point.lineage.simulated for sample in samples))


def notes_of(samples: Sequence[Sample], figure: Figure) -> tuple[str, ...]:
    """What the error bars are, and where the watts were measured."""
    counts = sorted({len(point.values(figure, source)) for point, source in samples})
    repeats = [count for count in counts if count > 1]
    over = []
    if repeats:
        over.append(f"{' to '.join(map(str, dict.fromkeys([repeats[0], repeats[-1]])))} repeats")
    if counts[0] == 1 and figure is not FIGURES["p50_ms"]:
        over.append("the windows of one run")
    notes = [f"Error bars: standard deviation over {', or else '.join(over)}."] if over else []
    if len(clocks := _clocks(samples)) == 1:
        notes.append(f"Clock: {clocks.pop()}.")
    if len(batches := {point.settings.batch for point, _ in samples}) == 1 and None not in batches:
        notes.append(f"Batch: {batches.pop()}.")
    for point, source in samples:
        if source:
            notes.append(f"Power: {source}, at the {point.sources[source]}.")
        if point.lineage.simulated and not point.results[0].uses_fpga:
            notes.append(f"{point.lineage.design}: {describe_processor(simulated=True)}")
    return tuple(dict.fromkeys(notes))


def sweep_charts(points: Sequence[PooledPoint]) -> Iterator[Chart]:
    for setting in _SETTINGS:
        placed = [point for point in points if setting.of(point)]
        for name, figure in setting.figures.items():
            yield from _curves(f"{name}-vs-{setting.name}", placed, setting, figure)


def _curves(
    kind: str, points: list[PooledPoint], setting: _Setting, figure: Figure
) -> Iterator[Chart]:
    places = defaultdict[str, set[float | None]](set)
    for point in points:
        places[point.lineage.design].add(setting.of(point))
    points = [point for point in points if len(places[point.lineage.design]) > 1]
    if not (samples := samples_of(points, figure)):
        return
    broken = {(each.lineage.design, setting.of(each) or 0) for each in points if not each.repeats}
    series = (
        Series(
            label, tuple(sorted(each.dot(setting.of(each.point) or 0, figure) for each in group))
        )
        for label, group in _labelled(samples, setting.name).items()
    )
    yield Chart(
        kind,
        f"{axis_title(figure)} against the {setting.name}",
        "curves",
        setting.axis,
        Axis(axis_title(figure), "steady" if figure is _WATTS else "wide"),
        tuple(series),
        stamps_of(samples),
        notes_of(samples, figure),
        no_result=tuple(sorted(broken)),
    )


def design_charts(points: Sequence[PooledPoint], baseline: Baseline | None) -> Iterator[Chart]:
    """Each design is shown once for each board and build, at its most presentable point."""
    groups = _labelled(samples_of(points, FPS), "clock", "batch").values()
    best = [max(group, key=lambda sample: sample.point.merit).point for group in groups]
    if len({point.lineage.design for point in best}) < 2:
        return
    samples = samples_of(best, FPS)
    yield _bars("fps-by-design", axis_title(FPS), samples, lambda sample: sample.dot(0, FPS))
    if baseline and (compared := [each for each in samples if baseline.speed_up(each.point)]):
        title = f"Speed-up over {baseline.design} (times)"
        yield _bars("speed-up", title, compared, lambda sample: _speed_up(sample, baseline))

    if sized := [sample for sample in samples if sample.point.resources]:
        estimated = [p.lineage.design for p, _ in sized if p.resources and p.resources.estimated]
        note = f"The LUTs of {', '.join(dict.fromkeys(estimated))} are estimated."
        chart = _scatter("fps-vs-luts", "LUTs", sized, _at_its_luts)
        if estimated:
            chart = replace(chart, stamps=(*chart.stamps, "estimated"), notes=(*chart.notes, note))
        yield chart
    if metered := samples_of(best, _ENERGY):
        yield _scatter("fps-vs-energy", axis_title(_ENERGY), metered, _at_its_energy)


def _speed_up(sample: Sample, baseline: Baseline) -> Dot:
    dot, base = sample.dot(0, FPS), baseline.beside(sample.point)
    ratio = baseline.speed_up(sample.point)
    assert base and ratio
    if base is sample.point:
        return Dot(0, 1, marks=tuple(mark for mark in dot.marks if mark != "lower bound"))
    bound: tuple[Mark, ...] = ("upper bound",) if base.fps_is_lower_bound else ()
    base_dot = Sample(base).dot(0, FPS)
    share = math.hypot(dot.error / dot.y, base_dot.error / base_dot.y)
    return Dot(0, ratio, ratio * share, marks=(*dot.marks, *bound))


def _at_its_luts(sample: Sample) -> Dot:
    assert sample.point.resources is not None
    return sample.dot(sample.point.resources.lut, FPS)


def _at_its_energy(sample: Sample) -> Dot:
    energy = sample.dot(0, _ENERGY)
    return sample.dot(energy.y, FPS)._replace(x_error=energy.error)


def as_bar(dot: Dot, row: int) -> Dot:
    value = f"{dot.y:,.1f}" if dot.y >= 10 else f"{dot.y:.3g}"
    return dot._replace(x=row, text=f"{value} ({', '.join(dot.marks)})" if dot.marks else value)


def _bars(kind: str, title: str, samples: list[Sample], dot_of: Callable[[Sample], Dot]) -> Chart:
    rows = {label: group[0] for label, group in _labelled(samples).items()}
    bars = tuple(as_bar(dot_of(sample), row) for row, sample in enumerate(rows.values()))
    return Chart(
        kind,
        f"{title} of each design",
        "bars",
        Axis("", names=tuple(rows)),
        Axis(title),
        (Series("", bars),),
        stamps_of(samples),
        notes_of(samples, FPS),
    )


def _scatter(
    kind: str, x_title: str, samples: list[Sample], dot_of: Callable[[Sample], Dot]
) -> Chart:
    groups = _labelled(samples, "board")
    return Chart(
        kind,
        f"{x_title} and throughput",
        "dots",
        Axis(x_title, "wide"),
        Axis(axis_title(FPS), "wide"),
        tuple(Series(label, tuple(map(dot_of, group))) for label, group in groups.items()),
        stamps_of(samples),
        notes_of(samples, FPS),
    )
