"""images.csv, power.csv and latency.csv."""

from collections.abc import Sequence

from harness.data.dataset import Dataset
from harness.golden.answers import Answers
from harness.measure.readings import Observed
from harness.record.folder import CLASS_COLUMNS, POWER_COLUMNS, RunFolder


def write_tables(
    folder: RunFolder,
    observed: Observed,
    dataset: Dataset,
    expected: Answers,
) -> None:
    """Each row says whether it is simulated, since such files get copied on their own."""
    result, phases = observed.result, observed.phases
    place, mode = result.target, "simulated" if result.simulated else "hardware"
    differences = {mismatch.position: mismatch.difference for mismatch in observed.mismatching}
    labels = dataset.labels.tolist() if dataset.labelled else [None] * len(dataset)
    columns: dict[str, Sequence[object]] = {"image": dataset.names}
    if result.classifies:
        classes = (labels, expected.classes.tolist(), observed.classes.tolist())
        columns |= dict(zip(CLASS_COLUMNS, classes, strict=True))
    folder.write_table(
        f"{place}/images.csv",
        (*columns, "agrees", "difference", "measured_on"),
        (
            (*row, int(index not in differences), differences.get(index), mode)
            for index, row in enumerate(zip(*columns.values(), strict=True))
        ),
    )
    folder.write_table(
        f"{place}/power.csv",
        (*POWER_COLUMNS, "measured_on"),
        (
            (reading.source, point, round(time - phases.origin, 6), watts, mode)
            for reading in observed.samples
            for point, trace in [
                (reading.point, reading.trace),
                *((n, t) for n, (_, t) in reading.rails.items()),
            ]
            for time, watts in zip(trace.times.tolist(), trace.values.tolist(), strict=True)
        ),
    )
    latencies = phases.latencies_ms.round(4).tolist()
    folder.write_table(
        f"{place}/latency.csv", ("ms", "measured_on"), ((ms, mode) for ms in latencies)
    )
