"""Adds the diagnosis to a measurement that misses a limit."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from harness.config.design import DesignConfig
from harness.diagnose.accuracy import explain_accuracy
from harness.diagnose.agreement import Bench, Explanation, explain_mismatches
from harness.diagnose.case import Case
from harness.diagnose.speed import explain_fps
from harness.diagnose.testbench import write_testbench
from harness.errors import UsageError
from harness.measure.measurement import Measurement
from harness.record.folder import RunFolder
from harness.record.result import Diagnosis, ceiling
from harness.session.hints import rerun_command
from harness.session.materials import Materials
from harness.session.plan import Plan
from harness.session.verdicts import limits_in_force

_PATIENCE_S = 15  # for starting new work; with what is under way, it all ends within 20


def explain(
    measurement: Measurement,
    plan: Plan,
    materials: Materials,
    folder: RunFolder,
    bench: Bench | None,
) -> None:
    result, dataset, name = measurement.result, materials.dataset, measurement.result.design
    limits = limits_in_force(plan.lab.limits(result.board, name), result, dataset)

    def misses(key: str, figure: float | None) -> bool:
        return figure is not None and key in limits and not limits[key].is_met_by(figure)

    case = Case(
        materials.design(name),
        dataset,
        materials.pixels(name),
        materials.golden(name).answers.result(),
        measurement.outputs,
        np.array([mismatch.position for mismatch in measurement.mismatching], np.intp),
        time.monotonic() + _PATIENCE_S,
    )
    if any(misses("min_fps", ceiling(w.fps, w.harness_share)) for w in result.windows):
        result.remarks["min_fps"] = [explain_fps(case.design, result, limits["min_fps"].value)]
    if result.mismatches:
        saved = write_testbench(folder, f"{result.board}/{name}", case)
        result.rerun = rerun_command(plan, folder, result, saved)
    if misses("max_mismatches", result.mismatches):
        _keep(
            measurement,
            "max_mismatches",
            lambda: explain_mismatches(case, _others(plan, name), bench),
        )
        if misses("min_accuracy", result.accuracy):
            result.remarks["min_accuracy"] = [
                f"The golden model gets {result.golden_accuracy:.2%}, and the board disagrees "
                "with it: see the test of agreement."
            ]
    elif misses("min_accuracy", result.accuracy):
        _keep(
            measurement,
            "min_accuracy",
            lambda: explain_accuracy(case, limits["min_accuracy"].value),
        )


def _keep(measurement: Measurement, limit: str, diagnose: Callable[[], Explanation]) -> None:
    result = measurement.result
    try:
        result.diagnosis, result.remarks[limit], result.repeats = diagnose()
    except Exception as error:  # whatever goes wrong here, the measurement stands
        evidence = f"The search for a cause broke off: {error!r}."
        result.diagnosis = [Diagnosis(cause="unknown", evidence=evidence, fix="Report that.")]
    result.diagnosed = limit


def _others(plan: Plan, name: str) -> dict[str, DesignConfig]:
    others = {}
    for other in plan.lab.design_names:
        with suppress(UsageError):  # its variables need not be set tonight
            others[other] = plan.lab.design(other)
    return {other: config for other, config in others.items() if other != name}
