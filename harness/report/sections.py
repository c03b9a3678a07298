"""What the report shows of one design on one board."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pydantic import NonNegativeInt, TypeAdapter

from harness.history.entries import HistoryEntry
from harness.judge.figures import figures_of
from harness.record.folder import POWER_COLUMNS, RunFolder
from harness.record.result import Result
from harness.report.charts import Chart, Point
from harness.report.trends import class_text, figure_text

_MOST_CONFUSIONS = 8
_MOST_CLASS_BARS = 200
_NIGHTS_DRAWN = 60
_LATENCY_BINS = 30

_GALLERY = TypeAdapter(dict[NonNegativeInt, str])
_Rows = list[dict[str, str]]


class Picture(NamedTuple):
    png: str | None
    image: str
    label: str
    golden: str
    board: str
    difference: str


@dataclass
class Section:
    result: Result
    charts: list[Chart] = field(default_factory=list)
    trends: list[Chart] = field(default_factory=list)
    confusions: list[tuple[str, str, int]] = field(default_factory=list)
    weakest: list[tuple[str, int, int]] = field(default_factory=list)
    mismatching: list[Picture] = field(default_factory=list)
    misclassified: list[Picture] = field(default_factory=list)


def section_of(
    folder: RunFolder,
    result: Result,
    class_names: Sequence[str],
    entries: Sequence[HistoryEntry],
    most_pictures: int,
) -> Section:
    """`entries` are those of its lineage, up to this run. A table that is gone leaves a gap."""
    place = result.target
    images = folder.read_images(result)
    power = folder.read_table(f"{place}/power.csv", *POWER_COLUMNS)
    latency = folder.read_table(f"{place}/latency.csv", "ms")
    named = partial(class_text, class_names)
    section = Section(result, trends=list(_trends(result, entries[-_NIGHTS_DRAWN:])))
    section.charts += [*_power_charts(result, power), *_latency_chart(result, latency)]
    totals = Counter(row["label"] for row in images if row["label"])
    confused = Counter(
        (r["label"], r["board_class"]) for r in images if r["label"] not in ("", r["board_class"])
    )
    section.confusions = [
        (named(a), named(b), n) for (a, b), n in confused.most_common(_MOST_CONFUSIONS)
    ]
    wrong = Counter(label for label, _ in confused.elements())
    weakest = sorted(wrong, key=lambda label: -wrong[label] / totals[label])[:_MOST_CONFUSIONS]
    section.weakest = [
        (named(label), totals[label] - wrong[label], totals[label]) for label in weakest
    ]
    if 0 < len(totals) <= _MOST_CLASS_BARS:
        shares = {label: 100 * (1 - wrong[label] / total) for label, total in totals.items()}
        x_range = (min(map(int, totals)) - 0.6, max(map(int, totals)) + 0.6)
        floor = max(0, min(shares.values()) // 5 * 5 - 5)
        chart = Chart("Accuracy per class, %", "class", x_range, (floor, 100), whole_x=True)
        for label, share in shares.items():
            tip = f"{named(label)}: {share:.1f}% of {totals[label]:,}"
            chart.add_bar(int(label) - 0.4, int(label) + 0.4, share, tip, is_bad=share < 90)
        section.charts.append(chart)

    pictures: dict[NonNegativeInt, str] = {}
    with suppress(OSError, ValueError):
        pictures = _GALLERY.validate_json((folder.path / str(place) / "gallery.json").read_bytes())
    # Data that is no picture is still listed.
    shown = list(pictures) or [at for at, row in enumerate(images) if row["agrees"] == "0"]
    for at in (at for at in shown if at < len(images)):
        row = images[at]
        gallery = section.misclassified if row["agrees"] == "1" else section.mismatching
        if len(gallery) < most_pictures:
            label, golden, board = (
                named(row[key]) for key in ("label", "golden_class", "board_class")
            )
            png = pictures.get(at)
            gallery.append(Picture(png, row["image"], label, golden, board, row["difference"]))
    return section


def _power_charts(result: Result, rows: _Rows) -> Iterator[Chart]:
    by_point = defaultdict[str, dict[str, list[Point]]](lambda: defaultdict(list))
    for row in rows:
        if (power := result.power.get(row["source"])) and power.point == row["point"]:
            by_point[power.point][row["source"]].append((float(row["time_s"]), float(row["watts"])))
    for point, traces in by_point.items():
        everything = [sample for trace in traces.values() for sample in trace]
        chart = Chart.around(f"Watts at the {point}", "seconds; the windows are shaded", everything)
        for source, trace in traces.items():
            chart.add_line(source, trace)
        for window in result.windows:
            chart.add_band(
                max(window.began_s, chart.x_range[0]), min(window.ended_s, chart.x_range[1])
            )
        yield chart


def _latency_chart(result: Result, rows: _Rows) -> Iterator[Chart]:
    if not (rows and (latency := result.latency_ms)):
        return
    times = [float(row["ms"]) for row in rows]
    low, width = min(times), (max(times) - min(times)) / _LATENCY_BINS or 0.001
    counts = Counter(min(int((time - low) / width), _LATENCY_BINS - 1) for time in times)
    title = (
        f"Latency of {len(times)} single images: p50 {latency.p50:.2f} ms, p90 {latency.p90:.2f} ms"
    )
    chart = Chart(
        title,
        "ms",
        (low - width, low + width * (_LATENCY_BINS + 1)),
        (0, 1.1 * max(counts.values())),
    )
    for at, count in counts.items():
        chart.add_bar(low + at * width, low + (at + 0.9) * width, count, f"{count} images")
    yield chart


def _trends(result: Result, entries: Sequence[HistoryEntry]) -> Iterator[Chart]:
    followed = {f.key: f for f in figures_of(result) if f.noise or f.key in result.metrics}
    for figure in entries[-1].figures if len(entries) > 1 else ():
        name, _, source = figure.partition(".")
        if name not in followed:
            continue
        factor, unit = (
            (100, "%") if followed[name].domain == "fraction" else (1, followed[name].unit)
        )
        own = {
            at - len(entries) + 1: entry
            for at, entry in enumerate(entries)
            if figure in entry.figures
        }
        points = [(float(at), factor * entry.figures[figure]) for at, entry in own.items()]
        title = ", ".join(filter(None, (followed[name].title.capitalize(), unit, source)))
        chart = Chart.around(
            title,
            "runs before this one; red did not pass",
            points,
            least_span=abs(points[-1][1]) / 100,
            whole_x=True,
        )
        chart.add_line("", points)
        for point, entry in zip(points, own.values(), strict=True):
            tip = f"{entry.run}: {figure_text(figure, entry.figures[figure])}"
            chart.add_dot(point, tip, is_bad=not entry.passed)
        yield chart
