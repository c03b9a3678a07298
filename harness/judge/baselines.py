"""What a run's figures are held to: earlier runs, an accepted one, or the one that it pins."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from harness.config.lab import LabConfig
from harness.errors import SetupError, UsageError
from harness.history.accepted import as_baseline, read_accepted
from harness.history.entries import (
    History,
    HistoryEntry,
    Lineage,
    entry_of,
    lineage_of,
    read_history,
)
from harness.judge.bottlenecks import doubt
from harness.judge.figures import Figure, qualified
from harness.judge.limits import why_meaningless
from harness.judge.regression import Baseline, hold_to_baseline
from harness.judge.verdict import Verdict, not_judged
from harness.record.folder import LATEST, RunFolder, open_run, stored_runs
from harness.record.result import REGRESSION, Judgement, Result
from harness.record.run import RunRecord
from harness.record.target import Target


class Baselines:
    def __init__(
        self, config: LabConfig, folder: RunFolder, pinned_run: str | None, *, is_required: bool
    ) -> None:
        """Reads what the user named, so that a mistake there shows before any board is touched."""
        self._config, self._folder, self._is_required = config, folder, is_required
        self.stored = config.history or folder.path.parent
        self._accepted = read_accepted(config.path.parent)[::-1]  # the latest word stands
        self._pinned = self._open_pinned(pinned_run) if pinned_run else None

    def check(self, record: RunRecord, target: Target) -> None:
        """That a pinned run can serve. Whether a board is simulated, only the board can tell."""
        if self._pinned and target.design:
            simulated = self._pinned.is_simulated(target.board)
            settings = self._config.settings(target.design)
            _pinned_entry(self._pinned, lineage_of(record, target, simulated, settings))

    @cached_property
    def history(self) -> History:
        return read_history(self.stored)

    def judge(
        self, figure: Figure, record: RunRecord, result: Result, more: Sequence[str]
    ) -> Verdict:
        """`more` lines follow a miss."""
        key, values = REGRESSION + figure.key, figure.values(result)
        if not figure.noise:
            return not_judged(
                key, f"it takes min_{figure.key} or max_{figure.key} alone to say what is better"
            )
        current, judgements = entry_of(record, result), {}
        baseline = self._baseline(figure, current, result)
        if baseline.is_pinned and baseline.start:
            for name in baseline.start.figures.keys() - current.figures.keys():
                if name.partition(".")[0] == figure.key:
                    raise _void_pin(baseline.start, f"this run has no {name}")
        if why := why_meaningless(figure, result):
            return not_judged(key, why)
        if not values:
            return not_judged(key, f"there is no {figure.key} to compare")
        for source, value in values.items():
            if held := hold_to_baseline(figure, source, current, baseline):
                limit, misses = held
                if misses and (doubted := doubt(limit, value, source, result)):
                    raise doubted
                judgement = limit.judgement(value, misses)
            else:
                self._require_none_is_owed(qualified(figure.key, source), current, baseline)
                note = "there is no baseline yet"
                judgement = Judgement(verdict="not judged", measured=value, note=note)
            judgements[qualified(key, source)] = judgement
        return Verdict.of(judgements, more)

    def _baseline(self, figure: Figure, current: HistoryEntry, result: Result) -> Baseline:
        # By name and not by date, since this host's clock may be behind that of earlier runs.
        others = (entry for entry in self.history.entries if entry.run != current.run)
        earlier = [entry for entry in others if entry.compares_with(current, figure)]
        if self._pinned:
            pin = _pinned_entry(self._pinned, current.lineage)
            if not pin.compares_with(current, figure):
                raise _void_pin(pin, f"its {figure.title} is of other data")
            return Baseline(earlier, pin, is_pinned=True)
        for each in self._accepted:
            if each.entry.compares_with(current, figure):
                earlier = [entry for entry in earlier if entry.run not in each.superseded]
                return Baseline(earlier, each.entry, each.pinned)
        # A subset, or a try at settings of the moment, is an experiment with a history of its own.
        if not current.lineage.partial and result.settings == self._config.settings(result.design):
            for each in self._accepted:
                if each.pinned and each.entry.lineage.is_the_same_job(current.lineage):
                    raise _void_pin(each.entry, "it had other data, --seconds or settings")
                if each.pinned and self._is_renamed(each.entry.lineage, current.lineage):
                    raise _void_pin(each.entry, "the lab no longer has that name")
        return Baseline(earlier)

    def _is_renamed(self, pinned: Lineage, current: Lineage) -> bool:
        """Whether the pin's board or design has left the lab, and this one may have its place."""
        if any(each.entry.lineage.is_the_same_job(current) for each in self._accepted):
            return False
        board = pinned.board if pinned.board in self._config.board_names else current.board
        design = pinned.design if pinned.design in self._config.design_names else current.design
        return replace(pinned, board=board, design=design).is_the_same_job(current)

    def _require_none_is_owed(self, name: str, current: HistoryEntry, baseline: Baseline) -> None:
        if baseline.is_pinned and baseline.start:
            raise _void_pin(baseline.start, f"it has no {name}")
        if self._is_required:
            raise SetupError(
                f"{current.lineage.place} has no baseline for {name} on this data, in the series "
                f"{current.lineage.series} in {self.stored}.",
                "Restore the history, or make a first run without --require-baseline.",
            )

    def _open_pinned(self, name: str) -> RunRecord:
        others = [run for run in stored_runs(self.stored) if run.name != self._folder.path.name]
        if name == LATEST and not others:
            raise UsageError(f"{self.stored} has no earlier run.", "Leave --baseline out.")
        name = others[-1].name if name == LATEST else name  # the link is this run's already
        return open_run(name, self.stored, self._folder.path.parent)[1]


def _pinned_entry(pinned: RunRecord, lineage: Lineage) -> HistoryEntry:
    """Of any series: that is how a branch is held to main."""
    for result in pinned.results:
        own = entry_of(pinned, result).lineage
        if pinned.is_probe(result.target):
            continue
        if replace(own, series=lineage.series, dataset_sha256=lineage.dataset_sha256) == lineage:
            return replace(as_baseline(pinned, result), lineage=replace(own, series=lineage.series))
    raise UsageError(
        f"The run {pinned.id} did not measure {lineage.place} on this data.",
        "Give --baseline a run that did.",
    )


def _void_pin(pin: HistoryEntry, why: str) -> SetupError:
    return SetupError(
        f"The run {pin.run} is pinned for {pin.lineage.place}, and no longer applies: {why}.",
        "Pin a new run with `harness accept RUN --pin`, or leave --pin out to follow the history. "
        "For an experiment, name another --series.",
    )
