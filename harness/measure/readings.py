"""From the phases of a measurement to its readings."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.board.flashed import FlashedDesign
from harness.cache import content_key
from harness.data.dataset import Dataset
from harness.designs.metrics import MetricValues
from harness.errors import RigError
from harness.measure.agreement import Agreement, Mismatch
from harness.measure.energy import power_figures, rail_notes
from harness.measure.idle import Idle
from harness.measure.meter import Meter, SourceReading
from harness.measure.onboard import OnboardMeter
from harness.measure.phases import Phases
from harness.measure.throughput import throughput
from harness.record.result import TOLERATED_SHARE, Latency, Power, Result, Retry, Settings


class Asked(NamedTuple):
    """What the record has to know of a measurement beside what was seen in it."""

    variant: str
    settings: Settings
    seconds: float | None
    retries: list[Retry]


class Observed(NamedTuple):
    """The readings, and the raw material of a run's other files."""

    result: Result
    troubles: dict[str, list[RigError]]
    """Why readings of "power" or "temperature" are absent."""
    mismatching: list[Mismatch]
    outputs: NDArray[Any]
    classes: NDArray[np.int64]
    samples: list[SourceReading]
    phases: Phases
    flashed: FlashedDesign
    idle: Idle | None = None
    """For the next measurement on this flash, if every source gave its figures."""


def work_out(
    accelerator: FlashedDesign,
    dataset: Dataset,
    pixels: NDArray[Any],
    phases: Phases,
    agreement: Agreement,
    meters: Sequence[Meter],
    asked: Asked,
    earlier_idle: Idle | None = None,
) -> Observed:
    """Without an idle time, of its own or an earlier one, it has no power figures."""
    board, design = accelerator.board, accelerator.design
    troubles: dict[str, RigError] = {}
    readings: list[SourceReading] = []
    power: dict[str, Power] = {}
    idle = Idle(accelerator, phases.idle, {}) if phases.idle else earlier_idle
    for meter in meters:
        if idle is None:
            break
        try:
            readings.append(meter.reading())
            at_rest = idle.readings.setdefault(meter.name, readings[-1])
            power[meter.name] = power_figures(readings[-1], idle.spans, phases.load, at_rest)
        except RigError as trouble:
            troubles[f"power {meter.name}"] = trouble
    sound_idle = None if troubles else idle

    celsius = None
    sensor_notes: dict[str, str] = {}
    for onboard in (meter for meter in meters if isinstance(meter, OnboardMeter)):
        sensor_notes |= onboard.notes()
        try:
            trace = onboard.temperature()
            celsius = float(trace.values.max()) if trace else None
        except RigError as trouble:
            troubles["celsius"] = trouble
    for reading in readings:
        sensor_notes |= rail_notes(reading)

    expected, classes, mismatching = agreement.settle(), agreement.classes, agreement.mismatches()
    comparison, metrics = design.comparison, MetricValues({}, {})
    if design.metrics:
        metrics = design.metrics.of(agreement.outputs, dataset, pixels)
    p50, p90 = np.percentile(phases.latencies_ms, [50, 90])
    is_users_driver = design.runs_user_code
    rate = throughput(phases, accelerator.capacity, is_users_driver=is_users_driver)
    result = Result(
        board=board.name,
        design=design.name,
        **asked._asdict(),
        freezes=sum(retry.froze for retry in asked.retries),
        hashes=design.build_record().hashes,
        simulated=board.simulated,
        uses_fpga=design.config.fpga,
        fabric_kind=accelerator.fabric_kind,
        built_for_mhz=design.clock_mhz(design.handoff.clocks_mhz),
        fabric=accelerator.fabric,
        rehearsal_gap=accelerator.rehearsal_gap,
        images=len(dataset),
        answers_checked=int(agreement.answers.sum()),
        classifies=comparison.classifies,
        accuracy=dataset.accuracy_of(classes) if comparison.classifies else None,
        golden_accuracy=dataset.accuracy_of(expected.classes) if comparison.classifies else None,
        compared_by=comparison.basis,
        score_errors=agreement.score_errors(),
        metrics=metrics.values,
        missing_metrics=metrics.missing,
        mismatches=len(mismatching),
        mismatching_sha256=content_key(agreement.wrong_answers > 0) if mismatching else None,
        **rate._asdict(),
        fps_is_lower_bound=rate.harness_share > TOLERATED_SHARE,
        fps_end_to_end=len(dataset) / phases.pass_s,
        fps_includes_user_code=is_users_driver,
        paced_fps=accelerator.paced_fps,
        batch=phases.batch,
        clock_mhz=accelerator.clock_mhz,
        latency_ms=Latency(p50=p50, p90=p90, samples=len(phases.singles)),
        busy_s=phases.busy_s,
        idle_s=phases.idle_s,
        power=power,
        celsius=celsius,
        sensor_notes=sensor_notes,
        troubles={figure: trouble.cause for figure, trouble in troubles.items()},
    )
    lacking = {
        "power": [trouble for figure, trouble in troubles.items() if figure != "celsius"],
        "temperature": [trouble for figure, trouble in troubles.items() if figure == "celsius"],
    }
    outputs = agreement.outputs
    return Observed(
        result, lacking, mismatching, outputs, classes, readings, phases, accelerator, sound_idle
    )
