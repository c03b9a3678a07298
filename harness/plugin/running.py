"""The part of the plugin that runs tests: it gives them boards, and reports what they found."""

import itertools
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Protocol, TypeVar

import pytest

from harness.errors import HarnessError
from harness.measure.progress import Progress
from harness.plugin.attachment import attach
from harness.plugin.outcomes import message_of
from harness.plugin.targets import target_of
from harness.record.result import Retry
from harness.record.run import Update
from harness.record.target import Target
from harness.session.accelerator import Accelerator
from harness.session.board import Board
from harness.session.board_session import BoardSession
from harness.session.lab import Lab
from harness.session.measurement import Measurement
from harness.session.measuring import measure
from harness.session.recorder import Destination

_T = TypeVar("_T")
_FAILURE = pytest.StashKey[str]()


class Display(Protocol):
    def showing(self) -> AbstractContextManager[None]: ...

    def update(self, target: Target, progress: Progress, *, simulated: bool) -> None: ...


class Running:
    """It is the `Run` of its boards' sessions, and makes what the fixtures hand out.

    A board is locked when its first test needs it, and let go after its last one.
    """

    def __init__(self, lab: Lab, destination: Destination, display: Display) -> None:
        self.lab, self._destination, self.logs = lab, destination, destination.folder
        self.waiting, self.show = display.showing, display.update
        self._sessions: dict[str, BoardSession] = {}
        self._measurements: dict[Target, Measurement] = {}
        self._failures: dict[Target, HarnessError] = {}
        self._cleanup = ExitStack()
        self._cleanup.callback(lab.close)

    @property
    def retries(self) -> list[Retry]:
        return self._destination.record.retries

    def add(self, update: Update) -> None:
        self._destination.add(update)

    @contextmanager
    def measuring(self, target: Target, seconds: float) -> Iterator[tuple[Destination, Target]]:
        """A test's own `measure()` is stored beside the measurement that the suites share."""
        record, name = self._destination.record, target.variant or "again"
        variants = (name if count == 1 else f"{name}-{count}" for count in itertools.count(1))
        targets = (target._replace(variant=variant) for variant in variants)
        yield self._destination, next(each for each in targets if not record.result_of(each))

    def board(self, name: str) -> Board:
        if name not in self._sessions or self._sessions[name].is_closed:
            self._sessions[name] = BoardSession(self.lab, name, self)
            self._cleanup.callback(self._sessions[name].close)
        return self._failing_once(Target(name, None), lambda: Board(self._sessions[name]))

    def accelerator(self, board: str, design: str) -> Accelerator:
        self.lab.golden(design)  # it is computed while the board starts
        return self._failing_once(Target(board, design), lambda: self.board(board).flash(design))

    def measurement(self, board: str, design: str) -> Measurement:
        lab, target = self.lab, Target(board, design)
        if target not in self._measurements:
            self.accelerator(board, design)
            point = self._sessions[board], lab.golden(design), lab.config.settings(design)
            self._measurements[target] = self._failing_once(
                target, lambda: measure(*point, lab.seconds, self._destination, target)
            )
        return self._measurements[target]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        """Plugins that run a failed test again would otherwise wash out the design's failure."""
        if failure := item.stash.get(_FAILURE, None):
            with suppress(pytest.skip.Exception):
                yield
            pytest.fail(f"It failed once, and no rerun undoes that: {failure}", pytrace=False)
        yield

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        attachment = attach(report, item, call)
        if attachment.board and report.failed and attachment.blame in (None, "design"):
            item.stash.setdefault(_FAILURE, message_of(report))
        session = self._session_of(item)
        if session and report.failed and self.lab.hold_on_failure:
            session.held_after = session.held_after or item.name
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        result = yield
        session, following = self._session_of(item), nextitem and self._session_of(nextitem)
        if session and session is not following and not session.held_after:
            session.close()
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            result = yield
        except pytest.Session.Failed:  # -x
            self._hold()
            raise
        self._hold()
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._cleanup.close()

    def _session_of(self, item: pytest.Item) -> BoardSession | None:
        target = target_of(item)
        return self._sessions.get(target.board) if target else None

    def _failing_once(self, target: Target, step: Callable[[], _T]) -> _T:
        """A step that failed fails again at once, so that each test reports it and none waits."""
        if target in self._failures:
            raise self._failures[target]
        try:
            return step()
        except HarnessError as error:
            self._failures[target] = error
            raise

    def _hold(self) -> None:
        sessions = self._sessions.values()
        held = [
            each for each in sessions if each.held_after and each.lease.board and each.lease.is_ours
        ]
        with self.waiting(), suppress(KeyboardInterrupt):
            for each in held:
                each.show(
                    Progress(
                        f"held at {each.lease.address} since {each.held_after} failed; "
                        "Ctrl-C lets go"
                    )
                )
            while held:
                time.sleep(1)
