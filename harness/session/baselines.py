"""What a run's figures are held to: earlier runs, an accepted one, or the one that it pins."""

from functools import cached_property

from harness.config.board import is_rtl_fabric
from harness.config.limits import Limit
from harness.errors import SetupError, UsageError
from harness.history.accepted import as_baseline, read_accepted
from harness.history.nights import History, Lineage, Night, lineage_of, night_of, read_history
from harness.history.regression import KINDS, Baseline, hold_to_baseline
from harness.record.board import BoardIdentity
from harness.record.folder import LATEST, RunFolder, open_run, stored_runs
from harness.record.result import Judgement, Result
from harness.record.run import RunRecord
from harness.session.bottlenecks import doubt
from harness.session.hints import accept_command
from harness.session.plan import Plan
from harness.session.verdicts import BEYOND_RTL, NO_PACE, Verdict

_REGRESSION = "regression."
"""With a figure's name, a key of a result's `limits`."""


class Baselines:
    def __init__(self, plan: Plan, folder: RunFolder) -> None:
        """Reads what the user named, so that a mistake there shows before any board is touched."""
        self._plan, self._folder = plan, folder
        self._stored = plan.lab.history or folder.path.parent
        self._accepted = read_accepted(plan.lab.path.parent)
        self._pinned = self._open_pinned(plan.options.baseline) if plan.options.baseline else None

    def check(self, record: RunRecord) -> None:
        """That a pinned run can serve. Whether a board is simulated, only the board can tell."""
        for board, design in self._plan.targets:
            if self._pinned and design and design in record.designs:
                theirs = self._pinned.is_simulated(board)
                _pinned_night(self._pinned, lineage_of(record, board, design, simulated=theirs))

    @cached_property
    def history(self) -> History:
        return read_history(self._stored)

    def judge(self, kind: str, result: Result, board: BoardIdentity) -> Verdict:
        if kind not in KINDS:
            raise UsageError(f"History does not follow {kind}.", f"Use {', '.join(KINDS)}.")
        record = self._folder.read()
        record.boards[result.board] = board
        tonight = night_of(record, result)
        figures = [figure for figure in tonight.figures if figure.partition(".")[0] == kind]
        if kind != "accuracy" and not result.has_a_pace:
            return Verdict({}, [], BEYOND_RTL if is_rtl_fabric(result.fabric) else NO_PACE)
        if not figures:
            return Verdict({}, [], f"there is no {kind} to compare")
        baseline, judgements, misses = self._baseline(tonight), {}, list[str]()
        for figure in figures:
            if held := hold_to_baseline(figure, tonight, baseline):
                if held.miss:
                    _require_the_designs_own(figure, held.judgement, result)
                judgements[_REGRESSION + figure] = held.judgement
                misses += filter(None, [held.miss])
                continue
            lacking = f"{tonight.lineage.place} has no baseline for {figure} on this data"
            if self._plan.options.require_baseline:
                raise SetupError(
                    f"{lacking}, in the series {record.series} in {self._stored}.",
                    "Restore the history, or make a first run without --require-baseline.",
                )
            judgements[_REGRESSION + figure] = Judgement(
                verdict="not judged", measured=tonight.figures[figure]
            )
        is_judged = any(each.verdict != "not judged" for each in judgements.values())
        kept = self._stored / self._folder.path.name
        misses += [f"If that is meant: {accept_command(self._plan, kept, result)}"] * bool(misses)
        return Verdict(judgements, misses, None if is_judged else "there is no baseline yet")

    def _baseline(self, tonight: Night) -> Baseline:
        earlier = self.history.of(tonight.lineage, tonight.started)
        if self._pinned is None:
            accepted = self._accepted.get(tonight.lineage)
            return (
                Baseline(earlier, accepted.night, accepted.pinned)
                if accepted
                else Baseline(earlier)
            )
        return Baseline(earlier, _pinned_night(self._pinned, tonight.lineage), is_pinned=True)

    def _open_pinned(self, name: str) -> RunRecord:
        earlier = [run for run in stored_runs(self._stored) if run.name < self._folder.path.name]
        if name == LATEST and not earlier:
            raise UsageError(f"{self._stored} has no earlier run.", "Leave --baseline out.")
        name = earlier[-1].name if name == LATEST else name  # the link is this run's already
        return open_run(name, self._stored, self._folder.path.parent)[1]


def _pinned_night(pinned: RunRecord, lineage: Lineage) -> Night:
    """Of any series: that is how a branch is held to main."""
    result = pinned.result_of(lineage.board, lineage.design)
    if result is None or night_of(pinned, result).lineage.in_any_series != lineage.in_any_series:
        raise UsageError(
            f"The run {pinned.id} did not measure {lineage.place} on this data.",
            "Give --baseline a run that did.",
        )
    return as_baseline(pinned, result)


def _require_the_designs_own(figure: str, judgement: Judgement, result: Result) -> None:
    assert judgement.measured is not None and judgement.limit is not None
    kind, _, source = figure.partition(".")
    key = f"{'min' if KINDS[kind].sign > 0 else 'max'}_{kind}"
    limit = Limit(key, judgement.limit, judgement.set_in or "")
    if doubted := doubt(limit, judgement.measured, source, result):
        raise doubted
