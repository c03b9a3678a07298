"""report.html: one file that uses no network and runs no script."""

import logging
from collections import defaultdict
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup

from harness.history.entries import History, entry_of
from harness.judge.figures import COLUMNS, figure_named
from harness.record.folder import RunFolder
from harness.record.result import Result
from harness.record.run import RunRecord
from harness.record.text import printable
from harness.report import notes, sweep
from harness.report.charts import Chart, all_that_can_be_made
from harness.report.plots import comparing_charts
from harness.report.points import points_of
from harness.report.result_charts import trend_charts
from harness.report.sections import section_of
from harness.report.summary import describe_build, problems_of, verdict_of
from harness.xnor.paper.figures import paper_figures

_log = logging.getLogger(__name__)

_MOST_PICTURES = 360  # of about 8 kB each
_GTSRB_CLASSES = 43
_CHART_WIDTH_IN = 4.6
# Each chart adds about 40 ms to a run, and a rack or a sweep would have hundreds.
_MOST_RESULTS_CHARTED, _MOST_TRENDS = 6, 12


def report_html(folder: RunFolder, record: RunRecord, history: History) -> bytes:
    class_names = record.dataset.class_names if record.dataset else []
    # A result with wrong answers or a missed limit is the one whose charts will be looked at.
    by_interest = sorted(record.results, key=record.has_passed)
    charted = {result.target for result in by_interest[:_MOST_RESULTS_CHARTED]}
    share = _MOST_PICTURES // (2 * len(record.results) or 1)
    sections = [
        section_of(folder, result, record.dataset, share, with_charts=result.target in charted)
        for result in record.results
    ]
    trends = all_that_can_be_made(lambda: _trends(record, history))
    metrics = list(dict.fromkeys(name for result in record.results for name in result.metrics))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["shown"] = lambda value, form: "-" if value is None else form.format(value)
    environment.globals |= {
        "svg": cache(_svg),
        "verdict_of": verdict_of,
        "describe_build": describe_build,
    }
    page = environment.get_template("report.html").render(
        record=record,
        sections=sections,
        comparisons=all_that_can_be_made(lambda: comparing_charts(points_of([(folder, record)]))),
        trends=trends[:_MOST_TRENDS],
        has_more_trends=len(trends) > _MOST_TRENDS,
        problems=problems_of(record),
        across_boards=notes.across_boards(record),
        notes=[*notes.warnings_of(record), *notes.speed_notes(record)],
        sweep=sweep,
        columns=[*COLUMNS, *map(figure_named, metrics)],
        metrics=metrics,
        paper=paper_figures() if len(class_names) == _GTSRB_CLASSES else None,
    )
    return page.encode()


def _trends(record: RunRecord, history: History) -> list[Chart]:
    """Each design's boards share a chart. Those with a result that did not pass come first."""
    groups = defaultdict[tuple[str, str], list[Result]](list)
    for result in sorted(record.results, key=record.has_passed):
        groups[result.design, str(result.settings)].append(result)
    charts = list[Chart]()
    for results in groups.values():
        entries = (entry_of(record, result) for result in results)
        by_board = {e.lineage.board: [*history.of(e.lineage, e.started), e] for e in entries}
        charts += trend_charts(results[0], by_board)
    return charts


def _svg(chart: Chart) -> Markup:
    """A fault in matplotlib leaves a gap in the page, and the run keeps its verdict."""
    try:
        from harness.report.drawing import inline_svg  # a run with no result does not need it

        return Markup(inline_svg(chart, _CHART_WIDTH_IN))
    except Exception as error:
        _log.info("The chart %s could not be drawn.", chart.kind, exc_info=True)
        gap = Markup('<p class="faint">This chart could not be drawn: {}</p>')
        return gap.format(printable(repr(error)))
