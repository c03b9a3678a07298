"""One board's part in a sweep."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from harness.board.agent_link import HangError
from harness.errors import DesignError, HarnessError
from harness.judge.verdict import Verdict
from harness.measure.progress import Progress
from harness.record.result import Retry, is_above
from harness.record.run import RED, Update, worst
from harness.record.sweep import Failure, Point
from harness.record.target import Target
from harness.record.text import printable
from harness.session.board_session import BoardSession
from harness.session.procedure import FrozeError
from harness.session.recorder import Destination

if TYPE_CHECKING:
    from harness.session.lab import Lab

OnStep = Callable[[Target, Progress, bool], None]
"""It hears how far a board has come, and whether that board is simulated."""

_FAILURES: dict[str, Failure] = {
    "max_mismatches": "wrong answers",
    "max_freezes": "freeze",
    "max_celsius": "too hot",
}


class Stopped(BaseException):
    """The sweep was interrupted. Like KeyboardInterrupt, it passes every handler of errors."""


class SweepBoard:
    """It is the `Run` of its board's session, and works in a thread of its own.

    A point lies between `begin` and `end`. Its retries and failures count for it alone.
    """

    def __init__(
        self,
        lab: "Lab",
        name: str,
        destination: Destination,
        on_step: OnStep,
        stopping: threading.Event,
    ) -> None:
        self.destination, self.logs = destination, destination.folder
        self._on_step, self._stopping = on_step, stopping
        self.retries: list[Retry] = []
        self._target = Target(name, None)
        self.has_ended = threading.Event()
        self.session = BoardSession(lab, name, self)

    def begin(self, point: Point) -> None:
        self._require_running()
        self._target, self.retries = point.target, []
        self.add(Update(points=[point], settings={point.target.name: point.settings}))

    def end(self, point: Point, verdicts: dict[str, Verdict]) -> Point:
        """Stores what the verdicts on a point come to. They are by the keys of their limits."""
        self._require_running()
        red = {key: verdict for key, verdict in verdicts.items() if verdict.outcome in RED}
        outcome = worst(["passed", *(verdict.outcome for verdict in red.values())])
        clock_mhz = self.session.clock_read_back(point.design, point.settings)
        built_for_mhz = self.session.lab.design(point.design).built_for_mhz
        point = point.model_copy(
            update={
                "outcome": outcome,
                "failure": _failure(red) if outcome == "failed" else None,
                "message": printable("\n".join(dict.fromkeys(v.message for v in red.values()))),
                "clock_mhz": clock_mhz,
                "overclocked": is_above(clock_mhz, built_for_mhz),
            }
        )
        if point.failure not in (None, "missed limit"):
            self.session.forget_flash()  # The next point must not inherit a damaged state.
        self.add(Update(points=[point]))
        self.show(point.target, Progress(point.failure or outcome), simulated=self._is_simulated)
        return point

    def add(self, update: Update) -> None:
        self.retries += update.retries
        # The session counts freezes against the design as a whole. Here each point answers for
        # its own.
        if update.retries:
            update = update.model_copy(update={"tests": []})
        if update.tests:
            self._require_running()  # Stopping cuts the link, which is no trouble with the rig.
        self.destination.add(update)

    @contextmanager
    def measuring(self, target: Target, seconds: float) -> Iterator[tuple[Destination, Target]]:
        yield self.destination, self._target

    def waiting(self) -> AbstractContextManager[object]:
        return nullcontext()

    def show(self, target: Target, progress: Progress, *, simulated: bool) -> None:
        self._require_running()
        self._on_step(self._target, progress, simulated)

    @property
    def _is_simulated(self) -> bool:
        return self.session.identity.simulated

    def _require_running(self) -> None:
        if self._stopping.is_set():
            raise Stopped


def _failure(red: dict[str, Verdict]) -> Failure:
    for verdict in red.values():
        if isinstance(verdict.error, DesignError):
            return _failure_of(verdict.error)
    missed = {key for verdict in red.values() for key in verdict.missed}
    return next((failure for key, failure in _FAILURES.items() if key in missed), "missed limit")


def _failure_of(error: HarnessError) -> Failure:
    if isinstance(error, HangError):
        return "hang"
    return "freeze" if isinstance(error, FrozeError) else "design error"
