"""`harness history` and `harness compare`, for the console."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.history.comparison import Difference
from harness.history.entries import FPS_INCLUDES, FPS_IS, HistoryEntry, Lineage
from harness.judge.figures import figure_named
from harness.report.tables import TextTable

_BARS = "▁▂▃▄▅▆▇█"
_NIGHTS_DRAWN = 40
_LEAST_RANGE = 0.01  # or noise would fill the whole height
_MOST_FLIPS = 20


def figure_text(name: str, value: float | None) -> str:
    if value is None or figure_named(name).domain == "fraction":
        return figure_named(name).number(value)
    return f"{value:,.5g}" if abs(value) < 1e5 else f"{value:,.0f}"


def class_text(class_names: Sequence[str], number: str) -> str:
    """`number` is as images.csv has it: empty where there is no label."""
    is_known = number.isdigit() and int(number) < len(class_names)
    return class_names[int(number)] if is_known else number and f"class {number}"


def trend_tables(entries: Sequence[HistoryEntry]) -> Iterator[TextTable]:
    lineages = defaultdict[Lineage, list[HistoryEntry]](list)
    for entry in entries:
        lineages[entry.lineage].append(entry)
    for lineage, own in sorted(lineages.items()):
        rows = []
        for name in dict.fromkeys(name for entry in reversed(own) for name in entry.figures):
            values = [entry.figures[name] for entry in own if name in entry.figures]
            summary = (
                own[-1].figures.get(name),
                statistics.median(values),
                min(values),
                max(values),
            )
            rows.append(
                [name, *(figure_text(name, v) for v in summary), _spark(values[-_NIGHTS_DRAWN:])]
            )
        marks = "".join("." if entry.passed else "x" for entry in own[-_NIGHTS_DRAWN:])
        rows.append(["not passed", "", "", "", "", marks])
        failed = [entry.run for entry in own if not entry.passed]
        title = f"{lineage.place} on {own[-1].dataset}, series {lineage.series}: {len(own):,} runs"
        note = f"The latest is {own[-1].run}."
        note += f" {len(failed):,} did not pass, the last of them {failed[-1]}." if failed else ""
        if (setup := own[-1].setup) and setup.overclocked:
            note += f" It is overclocked, at {setup.clock_mhz:.5g} MHz."
        if included := own[-1].facts.get(FPS_INCLUDES):
            note += f" fps and latency include {included}."
        if bound := own[-1].facts.get(FPS_IS):
            note += f" fps is {bound}."
        header = ("figure", "latest", "median", "lowest", "highest", "the last runs")
        yield TextTable(header, rows, title, [note])


def _spark(values: list[float]) -> str:
    span = max(max(values) - min(values), _LEAST_RANGE * abs(max(values))) or 1
    low = (max(values) + min(values) - span) / 2
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)


def difference_tables(difference: Difference, class_names: Sequence[str]) -> Iterator[TextTable]:
    before, after, facts, flips, has_classes = difference
    rows = []
    for name in before.figures | after.figures:
        old, new = before.figures.get(name), after.figures.get(name)
        change = f"{new / old - 1:+.2%}" if old and new is not None and new != old else ""
        rows.append([name, figure_text(name, old), figure_text(name, new), change])
    rows += ([name, old, new, "changed"] for name, (old, new) in facts.items())
    places = " -> ".join(dict.fromkeys(entry.lineage.place for entry in (before, after)))
    notes = ["No hash, version or label has changed."] * (not facts)
    overclocked = {e.run: None for e in (before, after) if e.setup and e.setup.overclocked}
    notes += (f"It is overclocked in {run}." for run in overclocked)
    if flips is None and has_classes:
        notes.append("The answers cannot be compared, since a run has no images.csv.")
    elif flips == []:
        notes.append("No image's class has changed.")
    yield TextTable(("", before.run, after.run, ""), rows, places, notes)

    if flips:
        rows = [
            [image, *(class_text(class_names, each) for each in classes)]
            for image, *classes in flips[:_MOST_FLIPS]
        ]
        mended, broken = (
            sum(flip.label == getattr(flip, side) for flip in flips) for side in ("after", "before")
        )
        title = (
            f"{len(flips):,} images changed class: {mended:,} became right, {broken:,} became wrong"
        )
        more = ["--json lists them all."] * (len(flips) > _MOST_FLIPS)
        yield TextTable(("image", "label", "before", "after"), rows, title, more)
