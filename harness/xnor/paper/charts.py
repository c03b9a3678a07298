"""The paper's Table 4 as a chart, with our measurements beside its figures."""

from collections.abc import Iterator, Sequence

from harness.report.charts import Axis, Chart, Dot, Series, axis_title
from harness.report.point_charts import FPS, as_bar, notes_of, samples_of, stamps_of
from harness.report.points import PooledPoint
from harness.xnor.paper.figures import CLOCK_MHZ, EXPERIMENTS, paper_figures


def paper_charts(points: Sequence[PooledPoint]) -> Iterator[Chart]:
    """Only points at the paper's clock count, and simulated ones have a series of their own."""
    comparable = [
        point
        for point in points
        if point.lineage.design in EXPERIMENTS and round(point.clock_mhz or 0) == CLOCK_MHZ
    ]
    if not (samples := samples_of(comparable, FPS)):
        return
    experiments = paper_figures()["finn"]["experiments"]
    theirs = (Dot(row, each["fps"], text=str(each["fps"])) for row, each in enumerate(experiments))
    series = [Series("the paper's", tuple(theirs))]
    for label, simulated in (("ours, on hardware", False), ("ours, simulated", True)):
        own = [sample for sample in samples if sample.point.lineage.simulated == simulated]
        own.sort(key=lambda sample: sample.point.merit)
        best = {EXPERIMENTS.index(sample.point.lineage.design): sample for sample in own}
        if bars := tuple(as_bar(sample.dot(0, FPS), row) for row, sample in best.items()):
            series.append(Series(label, bars))
    notes = [
        "The paper's figures are from Table 4 of arXiv 2104.02303. Its E4 is faster than the "
        "folding printed for it allows."
    ]
    if stamps := stamps_of(samples):
        notes.append("A simulated board is paced by our formula, and so confirms nothing.")
    yield Chart(
        "paper-table-4",
        "The paper's Table 4: FINN's folding",
        "bars",
        Axis("", names=tuple(f"E{number}" for number in range(1, len(EXPERIMENTS) + 1))),
        Axis(axis_title(FPS)),
        tuple(series),
        ("ours are simulated",) if stamps == ("simulated",) else stamps,
        (*notes, *notes_of(samples, FPS)),
    )
