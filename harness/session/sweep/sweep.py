"""A sweep, or a search for the highest clock, as one run."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from harness import log
from harness.errors import UsageError
from harness.record.result import Result
from harness.record.run import RunRecord, Update
from harness.record.sweep import Point
from harness.session.accelerator import settings_for
from harness.session.recorder import Recorder
from harness.session.sweep.board import OnStep, Stopped, SweepBoard
from harness.session.sweep.clock_search import ClockSearcher, planned_search
from harness.session.sweep.plan import plan_points
from harness.session.sweep.points import measure_points

if TYPE_CHECKING:
    from harness.session.lab import Lab

_log = logging.getLogger(__name__)
_Job = Callable[[SweepBoard], None]
_STOPPING_S = 3


class Sweep:
    """`Lab.sweep` and `Lab.find_max_clock` give one that has run.

    `of_points` or `for_max_clock` checks all that can be checked on the host. Then `run` lets the
    boards work side by side, each in a thread, and stores the run however it ends.
    """

    def __init__(self, lab: "Lab", plan: Update, jobs: Mapping[str, _Job], command: Sequence[str]):
        self._lab, self._jobs = lab, jobs
        self._recorder = recorder = Recorder(lab.results_dir, lab.config.path.parent, command)
        recorder.open(lab, lab.seconds)
        recorder.begin(lab, lab.targets)
        recorder.add(plan)
        self.folder: Path = recorder.folder.path
        """The run's folder, with its report.html."""
        self.record: RunRecord = recorder.record
        """All that run.json has."""
        self._stopping = threading.Event()
        self._crashes: list[BaseException] = []

    @classmethod
    def of_points(
        cls,
        lab: "Lab",
        clocks_mhz: Iterable[float],
        batches: Iterable[int],
        repeats: int,
        command: Sequence[str],
    ) -> Self:
        points = plan_points(lab.config, lab.boards, _designs(lab), clocks_mhz, batches, repeats)
        lab.check(lab.targets)
        for design, settings in {(point.design, point.settings) for point in points}:
            lab.design(design).check_settings(settings)
        jobs = {
            board: partial(measure_points, points=share)
            for board in lab.boards
            if (share := [point for point in points if point.board == board])
        }
        return cls(lab, Update(points=points), jobs, command)

    @classmethod
    def for_max_clock(
        cls, lab: "Lab", up_to_mhz: float, batch: int | None, command: Sequence[str]
    ) -> Self:
        name, *others = _designs(lab)
        if others:
            raise UsageError("A search for the highest clock takes one design.", "Name just one.")
        settings = settings_for(lab.config.settings(name), clock_mhz=up_to_mhz, batch=batch)
        lab.check(lab.targets)
        lab.design(name).check_settings(settings)
        searches = {each: planned_search(each, lab.design(name), up_to_mhz) for each in lab.boards}

        def search(board: SweepBoard) -> None:
            ClockSearcher(board, searches[board.session.name], settings.batch).run()

        plan = Update(searches=list(searches.values()))
        return cls(lab, plan, dict.fromkeys(searches, search), command)

    def __repr__(self) -> str:
        return f"<Sweep {self.record.id} {self.record.status.upper()}: {len(self.points)} points>"

    @property
    def passed(self) -> bool:
        return self.record.status == "passed"

    @property
    def points(self) -> list[Point]:
        """The settings and the outcome of each, also of those that have no result."""
        return self.record.points

    @property
    def results(self) -> list[Result]:
        """The figures of the points that passed, in their order. No probe is among them."""
        fit = (
            point.target for point in self.points if not self.record.is_unfit_point(point.target)
        )
        return list(filter(None, map(self.record.result_of, fit)))

    @property
    def max_clock_mhz(self) -> float | None:
        """The highest clock that works on each of the boards. None unless each found one."""
        found = [search.max_clock_mhz for search in self.record.searches]
        return None if None in found else min(filter(None, found), default=None)

    def run(self, on_step: OnStep = lambda *_: None) -> Self:
        """After Ctrl-C it stores the points that were measured, and raises KeyboardInterrupt."""
        lab, recorder = self._lab, self._recorder
        boards: list[SweepBoard] = []
        has_ended = False
        with log.written_to(self.folder), closing(lab):
            try:
                for design in _designs(lab):
                    lab.golden(design)  # Each is started once, here, and not by several threads.
                for name, job in self._jobs.items():
                    board = SweepBoard(lab, name, recorder, on_step, self._stopping)
                    boards.append(board)
                    threading.Thread(target=self._work, args=(board, job), daemon=True).start()
                for board in boards:
                    board.has_ended.wait()
                if self._crashes:
                    raise self._crashes[0]
                has_ended = True
            finally:
                if not has_ended:
                    self._stop(boards)
                with recorder.lock:
                    recorder.finish(interrupted=not has_ended)
        return self

    def _work(self, board: SweepBoard, job: _Job) -> None:
        try:
            with closing(board.session):
                job(board)
        except (Exception, Stopped) as error:
            _log.debug("The work on %s has ended early.", board.session.name, exc_info=True)
            self._crashes.append(error)
            self._stopping.set()
        finally:
            board.has_ended.set()

    def _stop(self, boards: Sequence[SweepBoard]) -> None:
        """A board stops at its next sign of progress, and cutting its link brings that about."""
        self._stopping.set()
        for board in boards:
            board.session.lease.log_out()
        deadline = time.monotonic() + _STOPPING_S
        for board in boards:
            board.has_ended.wait(deadline - time.monotonic())


def _designs(lab: "Lab") -> list[str]:
    return list(dict.fromkeys(target.design for target in lab.targets if target.design))
