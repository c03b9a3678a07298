"""The charts of one measurement, from the tables in its run's folder, and those of its history."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from harness.history.entries import HistoryEntry
from harness.judge.figures import FIGURES, Figure, figures_of
from harness.record.folder import POWER_COLUMNS, RunFolder
from harness.record.result import Result
from harness.record.run import DatasetRecord
from harness.record.text import marked
from harness.report.charts import Axis, Chart, Dot, Series, axis_title, stamps_for
from harness.report.trends import class_text

_MOST_SAMPLES = 700
_MOST_CLASS_COLUMNS = 200
_MOST_MATRIX_CLASSES = 2000
_NIGHTS_DRAWN = 60

Rows = list[dict[str, str]]


def power_samples(folder: RunFolder, result: Result) -> dict[str, list[Dot]]:
    """Seconds and watts at each source's own measuring point, without the rails behind it."""
    samples = defaultdict[str, list[Dot]](list)
    for row in folder.read_table(f"{result.target}/power.csv", *POWER_COLUMNS):
        if (power := result.power.get(row["source"])) and power.point == row["point"]:
            samples[row["source"]].append(Dot(float(row["time_s"]), float(row["watts"])))
    return samples


def power_charts(folder: RunFolder, result: Result) -> Iterator[Chart]:
    by_point = defaultdict[str, list[Series]](list)
    for source, samples in power_samples(folder, result).items():
        by_point[result.power[source].point].append(Series(source, _thinned(samples)))
    for point, series in by_point.items():
        yield Chart(
            "power-over-time",
            f"Watts at the {point}",
            "traces",
            Axis("Time (s)"),
            Axis(axis_title(FIGURES["load_w"])),
            tuple(series),
            _stamps(result),
            (f"At the {point}. The timed windows are shaded.",),
            bands=tuple((window.began_s, window.ended_s) for window in result.windows),
        )


def _thinned(samples: Sequence[Dot]) -> tuple[Dot, ...]:
    """Each stretch keeps its lowest and its highest sample, so no peak is lost."""
    if len(samples) <= _MOST_SAMPLES:
        return tuple(samples)
    size = math.ceil(2 * len(samples) / _MOST_SAMPLES)
    stretches = (
        sorted(samples[at : at + size], key=lambda dot: dot.y)
        for at in range(0, len(samples), size)
    )
    return tuple(dot for stretch in stretches for dot in sorted((stretch[0], stretch[-1])))


def latency_charts(folder: RunFolder, result: Result) -> Iterator[Chart]:
    rows = folder.read_table(f"{result.target}/latency.csv", "ms")
    if not (rows and (latency := result.latency_ms)):
        return
    times = sorted(float(row["ms"]) for row in rows)
    steps = (
        Dot(time, 100 * count / len(times))
        for at, time in enumerate(times)
        for count in (at, at + 1)
    )
    yield Chart(
        "latency-distribution",
        f"Latency of {len(times)} single images: "
        f"p50 {latency.p50:.2f} ms, p90 {latency.p90:.2f} ms",
        "traces",
        Axis("Latency (ms)"),
        Axis("Images done by then (%)"),
        (Series("", tuple(steps)),),
        _stamps(result),
    )


def class_charts(images: Rows, result: Result, dataset: DatasetRecord | None) -> Iterator[Chart]:
    totals = Counter(int(row["label"]) for row in images if row["label"])
    right = Counter(
        int(r["label"]) for r in images if r["label"] and r["label"] == r["board_class"]
    )
    if 0 < len(totals) <= _MOST_CLASS_COLUMNS:
        shares = (Dot(label, 100 * right[label] / total) for label, total in sorted(totals.items()))
        yield Chart(
            "accuracy-by-class",
            "Accuracy per class",
            "columns",
            Axis("Class", "whole"),
            Axis(axis_title(FIGURES["accuracy"])),
            (Series("", tuple(shares)),),
            _stamps_of_answers(result, dataset),
        )


def confusion_charts(images: Rows, result: Result, dataset: DatasetRecord) -> Iterator[Chart]:
    """A broken design may answer with any number, so all that are no class share a column."""
    pairs = [(int(r["label"]), int(r["board_class"] or -1)) for r in images if r["label"]]
    size = max([len(dataset.class_names), *(label + 1 for label, _ in pairs)])
    if not pairs or size > _MOST_MATRIX_CLASSES or min(pairs)[0] < 0:
        return
    counts = Counter((label, answer if 0 <= answer < size else size) for label, answer in pairs)
    numbers = [str(number) for number in range(size)]
    names = [_numbered(number, class_text(dataset.class_names, number)) for number in numbers]
    if any(answer == size for _, answer in counts):
        numbers, names = [*numbers, "?"], [*names, "no class (?)"]
    yield Chart(
        "confusion-matrix",
        "Confusion matrix",
        "matrix",
        Axis("The board's class", names=tuple(numbers)),
        Axis("True class", names=tuple(names)),
        stamps=_stamps_of_answers(result, dataset),
        notes=(f"{len(pairs):,} images of {dataset.name}.",),
        cells=tuple((*place, count) for place, count in sorted(counts.items())),
    )


def _numbered(number: str, name: str) -> str:
    return number if name in (number, f"class {number}") else f"{name} ({number})"


def _stamps(result: Result) -> tuple[str, ...]:
    marks = {"overclocked": result.is_overclocked, "wrong answers": not result.agrees}
    return (*stamps_for(result.simulated), *(mark for mark, holds in marks.items() if holds))


def _stamps_of_answers(result: Result, dataset: DatasetRecord | None) -> tuple[str, ...]:
    marks = {
        "synthetic data": dataset and dataset.synthetic,
        "partial": dataset and dataset.partial,
    }
    return (*_stamps(result), *(mark for mark, holds in marks.items() if holds))


def trend_charts(
    result: Result, histories: Mapping[str, Sequence[HistoryEntry]]
) -> Iterator[Chart]:
    """Of one design, with a curve for each board. Each history ends with this run."""
    recent = {
        board: entries[-_NIGHTS_DRAWN:] for board, entries in histories.items() if entries[1:]
    }
    for figure in figures_of(result):
        if not (figure.noise or figure.key in result.metrics):
            continue
        series = [each for board in recent for each in _trends(figure, board, recent[board])]
        if series:
            yield Chart(
                "trend",
                f"{axis_title(figure)} of {result.target.name}",
                "curves",
                Axis("Runs before this one", "whole"),
                Axis(axis_title(figure), "steady"),
                tuple(series),
                stamps_for(*(entries[-1].lineage.simulated for entries in recent.values())),
                (f"The earliest run is {min(entries[0].run for entries in recent.values())}.",),
            )


def _trends(figure: Figure, board: str, entries: Sequence[HistoryEntry]) -> Iterator[Series]:
    factor = 100 if figure.domain == "fraction" else 1
    for name in entries[-1].figures:
        key, _, source = name.partition(".")
        if key != figure.key:
            continue
        dots = (
            Dot(at, factor * entry.figures[name], marks=() if entry.passed else ("did not pass",))
            for at, entry in enumerate(entries, 1 - len(entries))
            if name in entry.figures
        )
        label = marked(board, simulated=entries[-1].lineage.simulated)
        yield Series(f"{label}, {source}" if source else label, tuple(dots))
