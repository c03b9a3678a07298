"""Measuring a board's share of a sweep's points."""

from collections.abc import Mapping, Sequence

from harness.config.limits import Limit, Waiver
from harness.errors import HarnessError
from harness.judge.verdict import Verdict
from harness.measure.idle import Idle
from harness.record.result import is_above
from harness.record.sweep import Point
from harness.session.measuring import measure_and_report
from harness.session.procedure import Procedure
from harness.session.sweep.board import SweepBoard

_OF_OTHER_SETTINGS = Waiver("the limit is about the design's own clock and batch")


def measure_points(board: SweepBoard, points: Sequence[Point]) -> None:
    """Whatever becomes of a point is its outcome, and the next one is measured."""
    session, lab = board.session, board.session.lab
    idle: dict[int, Idle | None] = {}  # Each repeat has its own, so that repeats are independent.
    diagnosed = set[str]()
    for point in points:
        golden, limits = lab.golden(point.design), lab.config.limits(point.board, point.design)
        is_own = point.settings == lab.config.settings(point.design)
        waivers = {} if is_own else _waivers(limits)
        # A search for a cause takes time. It is made once, and not where the clock is the cause.
        is_overclocked = is_above(point.settings.clock_mhz, golden.design.built_for_mhz)
        procedure = Procedure(
            limits=waivers,
            diagnoses=point.design not in diagnosed and not is_overclocked,
            idle=idle.get(point.repeat),
            most_freezes=limits["max_freezes"].value,
        )
        session.examines_hangs = procedure.diagnoses
        board.begin(point)
        try:
            measured = measure_and_report(session, golden, point.settings, lab.seconds, procedure)
            verdicts, idle = measured.verdicts, {point.repeat: measured.idle}
        except HarnessError as error:
            verdicts = {"measure": Verdict.of_error(error)}
        waived = [key for key in waivers if key != "max_source_difference"]
        ended = board.end(point.model_copy(update={"waived": waived}), verdicts)
        if procedure.diagnoses and ended.outcome == "failed":
            diagnosed.add(point.design)


def _waivers(limits: Mapping[str, Limit]) -> dict[str, Waiver]:
    """Limits on answers, freezes and temperature hold at any clock and batch."""
    return {
        key: _OF_OTHER_SETTINGS
        for key, limit in limits.items()
        if limit.figure.rests_on in ("time", "power", "energy")
    }
