"""Which search for a cause a measurement calls for, and what the record keeps of it."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from harness.config.design import DesignConfig
from harness.diagnose.accuracy import explain_accuracy
from harness.diagnose.agreement import Bench, Explanation, explain_mismatches
from harness.diagnose.case import Case
from harness.diagnose.rounding import describe_errors
from harness.diagnose.speed import explain_fps
from harness.diagnose.testbench import write_testbench
from harness.errors import UsageError
from harness.record.folder import RunFolder
from harness.record.result import Diagnosis
from harness.session.golden import Golden
from harness.session.hints import rerun_command
from harness.session.measurement import Measurement

if TYPE_CHECKING:
    from harness.session.lab import Lab

_log = logging.getLogger(__name__)
_PATIENCE_S = 15  # for starting new work; with what is under way, it all ends within 20


def diagnose(
    measurement: Measurement, golden: Golden, lab: "Lab", bench: Bench | None
) -> dict[str, object]:
    """Conclusions for the result. It goes by the judge's verdicts, and holds nothing to a limit."""
    result, remarks = measurement.result, dict[str, list[str]]()
    missed = {key: each.limit or 0 for key, each in result.limits.items() if each.missed}
    found: dict[str, object] = {"remarks": remarks}
    case = Case(
        golden.design,
        golden.dataset,
        golden.pixels,
        golden.answers.result(),
        measurement.outputs,
        np.array([mismatch.position for mismatch in measurement.mismatching], np.intp),
        time.monotonic() + _PATIENCE_S,
        result.score_errors,
    )

    def search(limit: str, explain: Callable[[], Explanation]) -> None:
        found["diagnosed"] = limit
        try:
            found["diagnosis"], remarks[limit], found["repeats"] = explain()
        except Exception as error:  # whatever goes wrong here, the measurement stands
            _log.debug("The search for a cause broke off.", exc_info=True)
            evidence = f"The search for a cause broke off: {error!r}."
            found["diagnosis"] = [Diagnosis(cause="unknown", evidence=evidence, fix="Report that.")]

    if "min_fps" in missed:
        remarks["min_fps"] = [explain_fps(case.design, result, missed["min_fps"])]
    if result.mismatches:
        saved = write_testbench(RunFolder(measurement.folder), str(result.target), case)
        found["rerun"] = rerun_command(lab, result, saved)
    if "max_mismatches" in missed:
        search(
            "max_mismatches", lambda: explain_mismatches(case, _others(lab, result.design), bench)
        )
        if result.score_errors:
            sizes = describe_errors(result.score_errors, result.images)
            remarks["max_mismatches"] = [*sizes, *remarks.get("max_mismatches", ())]
    if "min_accuracy" in missed and "max_mismatches" in missed:
        remarks["min_accuracy"] = [
            f"The golden model gets {result.golden_accuracy:.2%}, and the board disagrees with it: "
            "see the test of agreement."
        ]
    elif "min_accuracy" in missed:
        search("min_accuracy", lambda: explain_accuracy(case, missed["min_accuracy"]))
    return found


def _others(lab: "Lab", name: str) -> dict[str, DesignConfig]:
    others = {}
    for other in lab.config.design_names:
        with suppress(UsageError):  # its variables need not be set tonight
            others[other] = lab.config.design(other)
    return {other: config for other, config in others.items() if other != name}
