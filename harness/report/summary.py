"""The closing summary on the console. It fits 100 columns."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from harness.judge.figures import COLUMNS, Figure, figures_of, limits_on
from harness.record.build import Build
from harness.record.result import Result
from harness.record.run import RED, CaseRecord, RunRecord, worst
from harness.record.text import printable
from harness.report.notes import across_boards, shows_sustained, speed_notes, warnings_of
from harness.report.sweep import (
    is_explained_by_its_clock,
    overclocking_problems,
    point_table,
    search_lines,
    sweep_notes,
    sweep_title,
)

WIDTH = 100

_STYLES = {
    "passed": "green",
    "failed": "bold red",
    "error": "bold yellow",
    "interrupted": "bold yellow",
}
_MOST_MESSAGES = 12
_MOST_LINES = 16


def summary(record: RunRecord, folder: Path) -> RenderableType:
    parts: list[RenderableType] = []
    if record.points:
        parts.append(_point_table(record))
    elif any(record.tests_by_target()):
        parts.append(_table(record))
    parts += (_line(line, "bold") for line in search_lines(record))
    parts += (_line(line, "bold") for line in across_boards(record))
    parts += _problems(record)
    parts += (_line(note, "yellow") for note in warnings_of(record))
    parts += map(_line, sweep_notes(record))
    parts += map(_line, (*_metric_lines(record), *speed_notes(record), *_power_lines(record)))
    parts += (
        _line(describe_build(name, build))
        for name, build in record.designs.items()
        if build.bitstream
    )
    if record.labels:
        parts.append(_line("Labels: " + ", ".join(f"{k}={v}" for k, v in record.labels.items())))
    status = Text(record.status.upper(), _STYLES[record.status])
    where = _line(f"Results: {folder / 'report.html'}")
    parts.append(Text.assemble(status, f" in {record.wall_s:.0f} s. ", where))
    return Group(*parts)


def _metric_lines(record: RunRecord) -> Iterator[str]:
    """The table has no room for them."""
    for result in (result for result in record.results if result.metrics):
        own = (
            figure
            for figure in figures_of(result)
            if figure.key in result.metrics and not figure.column
        )
        listed = (f"{figure.title} {_cell(figure, result).plain}" for figure in own)
        yield f"Metrics of {result.place}: {', '.join(listed)}."


def _power_lines(record: RunRecord) -> Iterator[str]:
    """What the table's watts are, once for all boards that are measured alike."""
    idle = defaultdict[str, list[float]](list)
    for result in record.results:
        named = [f"{source} at the {power.point}" for source, power in result.power.items()]
        idle[", then ".join(named)] += (power.idle_w for power in result.power.values())
    for points, watts in idle.items():
        if watts:
            span = " to ".join(dict.fromkeys(f"{each:.2f}" for each in (min(watts), max(watts))))
            yield f"Watts: {points}. The rise is over an idle of {span} W."


def describe_build(name: str, build: Build) -> str:
    if not build.uses_fpga:
        return f"{name}: no bitstream. It runs on the board's processor."
    facts = [f"{'stand-in ' if build.stand_in else ''}bitstream {build.hashes['bitstream'][:12]}"]
    facts += [f"built {build.built:%Y-%m-%d %H:%M}"] if build.built else []
    facts += [f"unchanged since run {build.unchanged_since}"] if build.unchanged_since else []
    reports = build.reports
    if (slack := reports.slack) and slack.by_kind:
        timing = f"worst slack {slack.worst_ns:.3f} ns"
        if slack.has_untimed_logic:
            timing = "some logic is not timed"
        facts.append(timing if slack.routed else f"{timing} (estimated)")
    if used := reports.resources:
        counts = {"LUT": used.lut, "FF": used.ff, "BRAM": used.bram_tiles, "DSP": used.dsp}
        listed = " ".join(
            f"{count:,g} {kind}" for kind, count in counts.items() if count is not None
        )
        facts.append(f"{listed} (estimated)" if used.estimated else listed)
    if reports.power:
        facts.append(f"{reports.power.on_chip_w:g} W on chip (Vivado's estimate)")
    return f"{name}: {', '.join(facts)}."


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def _table(record: RunRecord) -> Table:
    table = Table(
        Column("board", overflow="fold"),
        Column("design", overflow="fold"),
        *(Column(_heading(figure), justify="right", no_wrap=True) for figure in COLUMNS),
        Column("verdict", no_wrap=True),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=(0, 1, 0, 0),
    )
    if data := record.dataset:
        table.title = _line(f"Data: {data.name}, {data.images:,} images")
    table.title_justify = "left"
    for target, tests in record.tests_by_target().items():
        if target:
            result, board = record.result_of(target), Text(target.board)
            if record.is_simulated(target.board):
                board.append("\nsimulated", "yellow")
            figures = (_cell(figure, result) if result else Text("-") for figure in COLUMNS)
            table.add_row(board, Text(target.name or "-"), *figures, _verdict(tests))
    return table


def _point_table(record: RunRecord) -> Group:
    header, rows = point_table(record)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for title in header:
        if title in ("board", "design", "step"):
            table.add_column(title, overflow="fold")
        else:
            table.add_column(_two_lines(title), justify="right", no_wrap=True)
    table.add_column("verdict")
    for row in rows:
        table.add_row(*map(Text, row.cells), Text(row.verdict, _STYLES.get(row.point.outcome, "")))
    data = record.dataset
    on_data = [_line(f"Data: {data.name}, {data.images:,} images")] if data else []
    return Group(_line(sweep_title(record), "bold"), *on_data, table)


def _two_lines(title: str) -> str:
    return "\n".join(title.rsplit(" ", 1)).replace("mismatches", "mis-\nmatches")


def _heading(figure: Figure) -> str:
    return _two_lines(str(figure.column))


def _cell(figure: Figure, result: Result) -> Text:
    """A missed limit gets a mark, because logs have no colour."""
    keys = limits_on(figure.key) if figure.key in result.metrics else (figure.limit,)
    own = [each for key, each in result.limits.items() if key.partition(".")[0] in keys]
    text = "\n".join(map(figure.number, figure.values(result).values())) or "-"
    if figure.key == "fps" and result.fps_is_lower_bound:
        text = f">={text}"
    if any(each.missed or each.verdict == "failed" for each in own):
        cell = Text(f"!{text}", _STYLES["failed"])
    else:
        cell = Text(text, _STYLES["passed"] if any(j.verdict == "passed" for j in own) else "")
    if figure.key == "fps" and shows_sustained(result):
        cell.append(f"\n({figure.number(result.fps_sustained)})", "dim")
    return cell


def verdict_of(tests: list[CaseRecord]) -> str:
    outcome = worst(test.outcome for test in tests)
    return "not judged" if outcome == "skipped" else outcome


def _verdict(tests: list[CaseRecord]) -> Text:
    if (verdict := verdict_of(tests)) not in _STYLES:
        return Text(verdict)
    skipped = sum(test.outcome == "skipped" for test in tests)
    more = f"\n{skipped} not judged" if skipped else ""
    return Text.assemble((verdict.upper(), _STYLES[verdict]), (more, "dim"))


def problems_of(record: RunRecord) -> list[tuple[str, str, str]]:
    """Outcome, tests and message. Each message once, and those with a diagnosis first."""
    diagnosed = {result.target: result.diagnosed for result in record.results}
    explained = {point.target for point in record.points if is_explained_by_its_clock(point)}
    red = (test for test in record.tests if test.outcome in RED and test.target not in explained)
    tests: dict[tuple[str, str], list[str]] = {}
    for test in sorted(red, key=lambda t: not (t.target and diagnosed.get(t.target) in t.missed)):
        tests.setdefault((test.outcome, test.message), []).append(
            test.id.partition("::")[2] or test.id
        )
    return [
        (outcome, f"{first} and {len(others)} more" if others else first, message)
        for (outcome, message), (first, *others) in tests.items()
    ] + overclocking_problems(record)


def _problems(record: RunRecord) -> list[RenderableType]:
    problems, parts = problems_of(record), list[RenderableType]()
    for outcome, names, message in problems[:_MOST_MESSAGES]:
        parts.append(Text.assemble((outcome.upper(), _STYLES[outcome]), " ", _line(names)))
        first_lines = "\n".join(message.splitlines()[:_MOST_LINES])
        parts.append(Padding(_line(first_lines), (0, 0, 0, 2), expand=False))
    if len(problems) > _MOST_MESSAGES:
        parts.append(_line(f"{len(problems) - _MOST_MESSAGES} more problems are in report.html."))
    if record.problem:
        parts.append(_line(record.problem, _STYLES["error"]))
    return parts
