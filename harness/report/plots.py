"""All the charts that some runs allow, for `harness plot` and for the top of a report."""

import itertools
import re
from collections.abc import Iterator, Sequence

from harness.report import result_charts
from harness.report.charts import Chart
from harness.report.point_charts import design_charts, sweep_charts
from harness.report.points import PooledPoint, StoredRun, baseline_of, points_of
from harness.xnor.paper.charts import paper_charts

_COLUMN_WIDTH_IN, _PAGE_WIDTH_IN = 3.4, 7.0
_CLASSES_IN_A_COLUMN = 16


def comparing_charts(
    points: Sequence[PooledPoint], speed_up_over: str | None = None
) -> list[Chart]:
    baseline = baseline_of(points, speed_up_over)
    return [*sweep_charts(points), *design_charts(points, baseline), *paper_charts(points)]


def charts_by_name(runs: Sequence[StoredRun], speed_up_over: str | None) -> dict[str, Chart]:
    """By the stem of each one's file. A design that gives the same chart twice gets it once."""
    charts = {chart.kind: chart for chart in comparing_charts(points_of(runs), speed_up_over)}
    seen = set[tuple[str, Chart]]()
    for design, place, chart in _own_charts(runs):
        if (design, chart) not in seen:
            seen.add((design, chart))
            stem = name = re.sub(r"[^\w.@-]", "_", f"{chart.kind}.{place}")
            for number in itertools.count(2):
                if name not in charts:
                    break
                name = f"{stem}.{number}"
            charts[name] = chart
    return charts


def _own_charts(runs: Sequence[StoredRun]) -> Iterator[tuple[str, str, Chart]]:
    """Of the last repeat of each point, since the others would look alike."""
    datasets = {folder: record.dataset for folder, record in runs}
    for point in points_of(sorted(runs, key=lambda run: run[1].started)):
        for folder, result, _ in point.repeats[-1:]:
            images = folder.read_images(result)
            dataset = datasets[folder]
            assert dataset is not None
            charts = (
                *result_charts.power_charts(folder, result),
                *result_charts.latency_charts(folder, result),
                *result_charts.class_charts(images, result, dataset),
                *result_charts.confusion_charts(images, result, dataset),
            )
            place = ".".join(filter(None, (result.board, result.design, str(result.settings))))
            yield from ((result.design, place, chart) for chart in charts)


def usual_width_in(chart: Chart) -> float:
    """One column of a two-column paper, or both for a large matrix."""
    is_large = chart.style == "matrix" and len(chart.x.names) > _CLASSES_IN_A_COLUMN
    return _PAGE_WIDTH_IN if is_large else _COLUMN_WIDTH_IN
