"""One measurement's figures, and the verdicts on them."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from harness.config.limits import Limit
from harness.errors import HarnessError, RigError, UsageError
from harness.history.entries import entry_of
from harness.judge.figures import (
    COLUMNS,
    FIGURES,
    Figure,
    Value,
    figure_limited_by,
    figures_of,
    limits_on,
)
from harness.judge.limits import LimitsInForce, judge_limit, judge_missing
from harness.judge.regression import onset_of_mismatches
from harness.judge.verdict import Verdict, not_judged
from harness.measure.agreement import Mismatch
from harness.measure.readings import Observed
from harness.record.result import REGRESSION, Latency, Power, Result
from harness.record.run import RED, Update
from harness.session.hints import accept_command
from harness.session.recorder import Destination

if TYPE_CHECKING:
    from harness.session.lab import Lab

_MOST_DETAILS = 6
_METRICS = "metrics"
"""The key of the verdict on metrics that have neither a value nor a limit."""


class Measurement:
    """`Accelerator.measure` and the fixture `measurement` give one.

    Asking for a figure that the rig could not measure raises the reason; the others stand.
    """

    def __init__(
        self,
        observed: Observed,
        limits: LimitsInForce,
        lab: "Lab",
        destination: Destination,
    ) -> None:
        self._troubles, self._lab, self._destination = observed.troubles, lab, destination
        self.limits, self.idle = limits, observed.idle
        self.result: Result = observed.result
        """Everything that run.json has of it."""
        self.folder: Path = destination.folder.path
        """The run's folder, with its report.html."""
        self.mismatching: list[Mismatch] = observed.mismatching
        self.outputs: NDArray[Any] = observed.outputs
        """The board's answer to each image: its first wrong one, or else its first."""
        self.classes: NDArray[np.int64] = observed.classes

        result = self.result
        self.simulated: bool = result.simulated
        self.accuracy: float | None = result.accuracy
        """A fraction, or None where the dataset has no labels or the design is no classifier."""
        self.mismatches: int = result.mismatches
        """How many images got an answer other than the golden model's."""
        self.fps: float | None = result.fps
        self.latency_ms: Latency | None = result.latency_ms
        self.clock_mhz: float | None = result.clock_mhz
        self.batch: int = result.batch
        self.metrics: dict[str, float] = result.metrics
        """What the design's `metrics` function gave. One that has no value is left out."""

        # The record shows a missed limit even if no test will ask for it.
        judgements = {}
        keys = dict.fromkeys(each.key for each in limits.values() if isinstance(each, Limit))
        verdicts = {key: self.judge_own(key) for key in keys} | self._metric_verdicts()
        for key, verdict in verdicts.items():
            for name, judgement in verdict.judgements.items():
                if (
                    judgement.verdict != "not judged"
                    and not figure_limited_by(key).is_always_judged
                ):
                    note = "\n".join(filter(None, ("its test did not run", judgement.note)))
                    judgement = judgement.model_copy(update={"verdict": "not judged", "note": note})
                judgements[name] = judgement
        self.conclude(limits=judgements)

    def __repr__(self) -> str:
        figures = (
            f"{figure.column} {' / '.join(map(figure.number, values.values()))}"
            for figure in COLUMNS
            if (values := figure.values(self.result))
        )
        # The verdict takes the history to work out, which a repr must not wait for.
        verdict = (
            "" if "verdicts" not in vars(self) else " PASSED" if self.passed else " NOT PASSED"
        )
        return f"<Measurement {self.result.place}{verdict}: {', '.join(figures)}>"

    @property
    def power(self) -> dict[str, Power]:
        """By source: `idle_w`, `load_w`, `rise_w` and `mj_per_image`."""
        self._require(FIGURES["load_w"])
        return self.result.power

    @property
    def source_differences(self) -> dict[str, float]:
        """For each two sources at one point, how far their load watts differ, as a fraction."""
        self._require(figure := FIGURES["source_difference"])
        return figure.values(self.result)

    @property
    def celsius(self) -> float | None:
        """The die's highest temperature."""
        self._require(FIGURES["celsius"])
        return self.result.celsius

    @property
    def passed(self) -> bool:
        """No limit or baseline is missed, and the rig measured all that it should."""
        return not self.failures

    @property
    def failures(self) -> list[str]:
        """The message of each check that failed or could not be made."""
        return [*dict.fromkeys(v.message for v in self.verdicts.values() if v.outcome in RED)]

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        """Of every limit by its key, and of the regression check as "regression.FIGURE"."""
        figures = figures_of(self.result)
        return {
            **{figure.limit: self.judge_own(figure.limit) for figure in figures if figure.limit},
            **self._metric_verdicts(),
            **{
                REGRESSION + each.key: self.judge_history(each.key)
                for each in figures
                if each.noise
            },
        }

    def judge(self, limit: str, value: Value, details: Sequence[object] = ()) -> Verdict:
        """Holds a value to one of the design's limits, such as "min_fps"."""
        lines = [f"  {detail}" for detail in details[:_MOST_DETAILS]]
        if len(details) > _MOST_DETAILS:
            lines.append(f"  and {len(details) - _MOST_DETAILS:,} more: see images.csv")
        more = [*self.result.explanation(limit), *lines]
        return judge_limit(limit, value, self.limits, self.result, more)

    def judge_history(self, figure: str) -> Verdict:
        """Holds a figure, such as "fps", to its baseline."""
        followed = {f.key: f for f in figures_of(self.result) if f.noise or f.key in self.metrics}
        if figure not in followed:
            raise UsageError(f"History does not follow {figure}.", f"Use {', '.join(followed)}.")
        try:
            self._require(followed[figure])
        except RigError as error:
            return Verdict.of_error(error)
        baselines, record = self._destination.baselines, self._destination.record
        accept = accept_command(self._lab, baselines.stored / self.folder.name, self.result)
        try:
            return baselines.judge(
                followed[figure], record, self.result, [f"If that is meant: {accept}"]
            )
        except HarnessError as error:  # the readings are sound, so `harness accept` takes this run
            unjudged = not_judged(REGRESSION + figure, error.cause).judgements
            return Verdict.of_error(error)._replace(judgements=unjudged)

    def judge_metrics(self) -> Verdict:
        """Holds each of the design's own metrics to its limits."""
        return self._of_metrics(list(self._metric_verdicts().values()), "has a limit")

    def judge_metrics_history(self) -> Verdict:
        """Holds each of the design's own metrics to its baseline."""
        return self._of_metrics(list(map(self.judge_history, self.metrics)), "has a value")

    def record(self, verdict: Verdict) -> None:
        """Puts a verdict into the run's record. A limit that has failed once stays failed."""
        limits = self.result.limits
        failed = {name: old for name, old in limits.items() if old.verdict == "failed"}
        self.conclude(limits={**limits, **verdict.judgements, **failed})

    def date_mismatches(self) -> None:
        """Adds to the remarks since when agreement has failed, and what changed then."""
        judged, remarks = self.result.limits[key := "max_mismatches"], self.result.remarks
        if judged.missed:
            current = entry_of(self._destination.record, self.result)
            onset = onset_of_mismatches(
                current, self._destination.baselines.history, judged.limit or 0
            )
            self.conclude(remarks=remarks | {key: [*onset, *remarks.get(key, [])]})

    def conclude(self, **conclusions: object) -> None:
        self.result = self.result.concluding(**conclusions)
        self._destination.add(Update(results=[self.result]))

    def _metric_verdicts(self) -> dict[str, Verdict]:
        missing = self.result.missing_metrics
        keys = (key for name in (*self.metrics, *missing) for key in limits_on(name))
        verdicts = {key: self.judge_own(key) for key in keys if key in self.limits}
        if unlimited := [name for name in missing if not verdicts.keys() & limits_on(name)]:
            verdicts[_METRICS] = judge_missing(_METRICS, unlimited, self.result)
        return verdicts

    def _of_metrics(self, verdicts: list[Verdict], needed: str) -> Verdict:
        if verdicts:
            return Verdict.of_all(verdicts)
        if self.metrics or self.result.missing_metrics:
            return Verdict("skipped", f"not judged: no metric of {self.result.design} {needed}")
        return Verdict("skipped", f"not judged: designs.{self.result.design} has no `metrics`")

    def judge_own(self, limit: str) -> Verdict:
        figure = figure_limited_by(limit)
        try:
            self._require(figure)
        except RigError as error:
            return Verdict.of_error(error)
        details = self.mismatching if figure.key == "mismatches" else ()
        return self.judge(limit, figure.values(self.result), details)

    def _require(self, figure: Figure) -> None:
        lacks = "power" if figure.is_per_source else figure.rests_on
        if troubles := self._troubles.get(lacks):
            fixes = dict.fromkeys(trouble.fix for trouble in troubles)
            raise RigError("\n".join(trouble.cause for trouble in troubles), " ".join(fixes))
