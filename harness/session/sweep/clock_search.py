"""The search for the highest clock at which a design gives every answer right, on one board."""

from harness.config.limits import Limit, Waiver
from harness.designs.design import Design
from harness.errors import DesignError, HarnessError
from harness.judge.verdict import Verdict
from harness.record.result import Settings, is_above
from harness.record.run import Update
from harness.record.sweep import ClockSearch, Point, Purpose
from harness.record.target import Target
from harness.session.measuring import measure
from harness.session.procedure import Procedure
from harness.session.sweep.board import SweepBoard
from harness.session.sweep.climb import highest_working

_PROBE_IMAGES = 1000
_PROBE_S = 1.0
_LOWEST_SHARE = 0.5
"""Of the first clock. A design that fails even there has a fault that is not its timing."""
_ALWAYS_HELD = ("max_mismatches", "max_freezes")


def planned_search(board: str, design: Design, up_to_mhz: float) -> ClockSearch:
    built_for_mhz, slack = design.built_for_mhz, design.reports.slack
    assert built_for_mhz is not None, "the settings were checked"
    slack_ns, predicted_mhz = slack.setup_ns if slack else None, None
    if slack_ns is not None and slack_ns < 1000 / built_for_mhz:
        predicted_mhz = 1000 / (1000 / built_for_mhz - slack_ns)
    return ClockSearch(
        board=board,
        design=design.name,
        up_to_mhz=up_to_mhz,
        built_for_mhz=built_for_mhz,
        slack_ns=slack_ns,
        predicted_mhz=predicted_mhz,
    )


class ClockSearcher:
    """The failures that it provokes are its results. Only its own outcome becomes a test."""

    def __init__(self, board: SweepBoard, search: ClockSearch, batch: int | None) -> None:
        self._board, self._search, self._batch = board, search, batch
        self._lab = lab = board.session.lab
        self._golden = lab.golden(search.design)
        self._target = Target(search.board, search.design)
        self._tried: dict[float, Point] = {}
        """The last point at each clock."""
        own = lab.config.limits(search.board, search.design)
        self._limits: dict[str, Limit | Waiver] = {
            **dict.fromkeys(own, Waiver("a clock search holds only answers and temperature")),
            **{key: Limit(key, 0, "a clock search allows none") for key in _ALWAYS_HELD},
            **{key: limit for key, limit in own.items() if key == "max_celsius"},
        }
        board.session.examines_hangs = False

    def run(self) -> None:
        try:
            found, verdict = self._find(), Verdict("passed")
        except HarnessError as error:
            verdict = Verdict.of_error(error)
            found = {"outcome": "none works" if verdict.outcome == "failed" else "error"}
        search = self._search.model_copy(update=found)
        case = verdict.as_case("max_clock", self._target._replace(variant="search"))
        self._board.add(Update(searches=[search], tests=[case]))

    def _find(self) -> dict[str, object]:
        first_mhz = min(self._search.built_for_mhz, self._search.up_to_mhz)
        makeable = self._makeable_mhz(first_mhz)
        allowed = [mhz for mhz in makeable if not is_above(mhz, self._search.up_to_mhz)]
        start_mhz = max(mhz for mhz in allowed if not is_above(mhz, first_mhz))
        clocks = [mhz for mhz in allowed if mhz >= _LOWEST_SHARE * start_mhz]
        best = highest_working(
            len(clocks),
            clocks.index(start_mhz),
            lambda place: self._passes(clocks[place], "probe"),
            lambda place: self._passes(clocks[place], "confirmation"),
        )
        if best is None:
            raise DesignError(
                f"{self._target} works at no clock from {start_mhz:.5g} down to {clocks[0]:.5g} "
                f"MHz.\n{self._tried[clocks[0]].message}",
                "Run the suites on it at its own clock, which looks for the cause.",
            )
        confirmed = self._tried[clocks[best]]
        result = self._board.destination.record.result_of(confirmed.target)
        next_mhz = next((mhz for mhz in makeable if mhz > clocks[best]), None)
        return {
            "outcome": "found",
            "max_clock_mhz": confirmed.clock_mhz,
            "next_clock_mhz": next_mhz,
            "limited_by": self._tried[next_mhz].failure if next_mhz in self._tried else None,
            "celsius": result.celsius if result else None,
        }

    def _makeable_mhz(self, first_mhz: float) -> list[float]:
        """With six digits, so that each clock names its folder and its history."""
        session, settings = self._board.session, Settings(clock_mhz=first_mhz)
        flashed = session.attempt(self._target, lambda: session.flashed(self._golden, settings))
        return [float(f"{mhz:g}") for mhz in flashed.makeable_mhz]

    def _passes(self, clock_mhz: float, purpose: Purpose) -> bool:
        """Trouble with the rig says nothing about the clock, so it ends the search."""
        settings, is_probe = Settings(clock_mhz=clock_mhz, batch=self._batch), purpose == "probe"
        point = Point(
            board=self._search.board,
            design=self._search.design,
            variant=f"{settings}-probe" if is_probe else str(settings),
            settings=settings,
            purpose=purpose,
        )
        self._board.begin(point)
        try:
            verdicts = self._measure(point, is_probe=is_probe)
        except HarnessError as error:
            verdicts = {"measure": Verdict.of_error(error)}
        self._tried[clock_mhz] = point = self._board.end(point, verdicts)
        if point.outcome == "error":
            raise next(verdict.error for verdict in verdicts.values() if verdict.error)
        return point.outcome == "passed"

    def _measure(self, point: Point, *, is_probe: bool) -> dict[str, Verdict]:
        seconds = min(self._lab.seconds, _PROBE_S) if is_probe else self._lab.seconds
        procedure = Procedure(
            limits=self._limits,
            diagnoses=False,
            most_images=_PROBE_IMAGES if is_probe else None,
            measures_power=not is_probe,
            most_freezes=0,
        )
        session, destination = self._board.session, self._board.destination
        measurement = measure(
            session, self._golden, point.settings, seconds, destination, point.target, procedure
        )
        verdicts = {key: measurement.judge_own(key) for key in _ALWAYS_HELD}
        if isinstance(limit := self._limits.get("max_celsius"), Limit):
            celsius = measurement.celsius  # It raises if the thermometer has failed.
            # A probe is too short to prove that the die stays cool, but it can show that it is hot.
            if not is_probe or (celsius is not None and not limit.is_met_by(celsius)):
                verdicts[limit.key] = measurement.judge_own(limit.key)
        for verdict in verdicts.values():
            measurement.record(verdict)
        return verdicts
