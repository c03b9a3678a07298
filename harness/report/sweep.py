"""A sweep's points and a clock search's outcome, in the words that every report uses."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.judge.figures import FIGURES, Figure, figure_named
from harness.record.result import Result
from harness.record.run import RunRecord
from harness.record.sweep import ClockSearch, Point
from harness.record.text import marked

_FIGURES = ("fps", "p50_ms", "mismatches", "load_w", "mj_per_image")
_OF_BAD_TIMING = ("wrong answers", "hang", "freeze")
_OF_A_RESULT = {
    "fps", "fps_sustained", "latency_ms", "accuracy", "mismatches", "images", "power", "celsius",
    "metrics",
}  # fmt: skip


class Row(NamedTuple):
    point: Point
    cells: list[str]
    verdict: str
    has_result: bool


class PointTable(NamedTuple):
    header: list[str]
    rows: list[Row]


def point_table(record: RunRecord, metrics: Sequence[str] = ()) -> PointTable:
    """A column that would be empty, or that the title could say, is left out."""
    results = [record.result_of(point.target) for point in record.points]
    cells = [_cells(record, *pair) for pair in zip(record.points, results, strict=True)]
    for row, result in zip(cells, results, strict=True):
        row |= {name: _figure(figure_named(name), result) for name in metrics if name not in row}
    header = [title for title in cells[0] if any(row[title] != "-" for row in cells)]
    rows = [
        Row(point, [row[title] for title in header], _verdict(point), result is not None)
        for point, row, result in zip(record.points, cells, results, strict=True)
    ]
    return PointTable(header, rows)


def _cells(record: RunRecord, point: Point, result: Result | None) -> dict[str, str]:
    clock_mhz = point.clock_mhz or point.settings.clock_mhz
    batch = point.settings.batch or (result and result.batch)
    several_boards = len({each.board for each in record.points}) > 1
    repeats = max(each.repeat for each in record.points)
    return {
        "board": point.board if several_boards else "-",
        "design": "-" if record.searches else point.design,
        "step": point.purpose if record.searches else "-",
        "MHz": f"{clock_mhz:.1f}" if clock_mhz else "-",
        "batch": f"{batch:,}" if batch else "-",
        "repeat": str(point.repeat) if repeats > 1 else "-",
        **{str(FIGURES[key].column): _figure(FIGURES[key], result) for key in _FIGURES},
        "die C": _figure(FIGURES["celsius"], result),
    }


def _figure(figure: Figure, result: Result | None) -> str:
    if result is None:
        return "-"
    text = " / ".join(map(figure.number, figure.values(result).values())) or "-"
    return f">={text}" if figure.key == "fps" and result.fps_is_lower_bound else text


def _verdict(point: Point) -> str:
    if point.purpose != "point":
        return "agrees" if point.outcome == "passed" else point.failure or point.outcome
    return f"FAILED: {point.failure}" if point.failure else point.outcome.upper()


def sweep_title(record: RunRecord) -> str:
    names = dict.fromkeys(point.board for point in record.points)
    boards = ", ".join(marked(name, simulated=record.is_simulated(name)) for name in names)
    if record.searches:
        return f"Search for the highest clock of {record.searches[0].design} on {boards}"
    outcomes = Counter(point.outcome for point in record.points)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    return f"Sweep on {boards}: {counts}"


def sweep_notes(record: RunRecord) -> list[str]:
    notes = []
    if waived := [point for point in record.points if point.waived]:
        keys = dict.fromkeys(key for point in waived for key in point.waived)
        notes.append(
            f"NOT JUDGED at {len(waived)} of the {len(record.points)} points, which do not have "
            f"the design's own clock and batch: {', '.join(keys)}."
        )
    if any(point.settings.batch for point in record.points):
        notes.append(
            "With a fixed batch, fps is that batch over its time on the board, which includes the "
            "pipeline's fill and the driver's calls."
        )
    return notes


def is_explained_by_its_clock(point: Point | None) -> bool:
    return bool(point and point.overclocked and point.failure in _OF_BAD_TIMING)


def overclocking_problems(record: RunRecord) -> list[tuple[str, str, str]]:
    """Outcome, place and message, once for all of a design's points that the clock explains."""
    failed = defaultdict[str, list[Point]](list)
    for point in record.points:
        if point.purpose == "point" and is_explained_by_its_clock(point):
            failed[f"{point.board}/{point.design}"].append(point)
    problems = []
    for place, points in failed.items():
        how = dict.fromkeys(f"{point.failure} at {point.clock_mhz:.5g} MHz" for point in points)
        message = (
            f"It fails above the clock that it was built for: {', '.join(how)}.\n"
            "Fix: Use lower clocks. --find-max-clock finds the highest that works."
        )
        problems.append(("failed", place, message))
    return problems


def search_lines(record: RunRecord) -> list[str]:
    """A search that found nothing is one of the run's problems, and is shown there."""
    found = (search for search in record.searches if search.outcome == "found")
    return [_describe(record, search) for search in found]


def _describe(record: RunRecord, search: ClockSearch) -> str:
    place = marked(f"{search.board}/{search.design}", simulated=record.is_simulated(search.board))
    above = f"The search went no higher than {search.up_to_mhz:g} MHz, so more may be possible."
    if search.limited_by:
        above = f"The next clock, {search.next_clock_mhz:.5g} MHz, fails: {search.limited_by}."
    heat = "The die's temperature was not read, so `max_celsius` was not held."
    if search.celsius is not None:
        heat = f"The die reached {search.celsius:.1f} C."
    return (
        f"The highest clock of {place} is {search.max_clock_mhz:.5g} MHz. {above} The design "
        f"was built for {search.built_for_mhz:.5g} MHz, {_prediction(record, search)}. "
        f"{heat} {search.caveat}"
    )


def _prediction(record: RunRecord, search: ClockSearch) -> str:
    slack = record.designs[search.design].reports.slack
    if slack is None or search.predicted_mhz is None:
        return "and no timing report in its `reports` gives a slack to compare with"
    kind = "slack" if slack.routed else "estimated slack"
    untimed = " for the logic that is timed" if slack.has_untimed_logic else ""
    return (
        f"and its {kind} of {search.slack_ns:.3f} ns predicts {search.predicted_mhz:.1f} MHz"
        f"{untimed}"
    )


def point_as_json(record: RunRecord, point: Point) -> dict[str, Any]:
    """The figures of a point that has no result are null."""
    result = record.result_of(point.target)
    return {
        **point.model_dump(mode="json"),
        "simulated": record.is_simulated(point.board),
        "batch": result.batch if result else point.settings.batch,
        **dict.fromkeys(sorted(_OF_A_RESULT)),
        **(result.model_dump(mode="json", include=_OF_A_RESULT) if result else {}),
    }
