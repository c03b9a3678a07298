"""The part of the plugin that runs tests: it gives them boards, and reports what they found."""

import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Protocol

import pytest

from harness.config.selection import Target
from harness.measure.status import Status
from harness.plugin.findings import attach_findings
from harness.plugin.targets import target_of
from harness.record.folder import RunFolder
from harness.session.baselines import Baselines
from harness.session.materials import Materials
from harness.session.plan import Plan
from harness.session.rig import Rig


class Display(Protocol):
    def showing(self) -> AbstractContextManager[None]: ...

    def update(self, target: Target, status: Status, *, simulated: bool) -> None: ...


class Running:
    def __init__(
        self, plan: Plan, materials: Materials, folder: RunFolder, display: Display
    ) -> None:
        self.plan, self.materials = plan, materials
        self._folder, self._display = folder, display
        self._rigs: dict[str, Rig] = {}
        self._working_on: dict[str, Target] = {}
        self._cleanup = ExitStack()
        self._cleanup.callback(materials.close)

    @cached_property
    def baselines(self) -> Baselines:
        return Baselines(self.plan, self._folder)

    @contextmanager
    def rig(self, target: Target) -> Iterator[Rig]:
        """The target's board, with its progress on show."""
        if (board := target.board) not in self._rigs:
            self._rigs[board] = Rig(
                board, self.plan, self.materials, self._folder, partial(self._show, board)
            )
            self._cleanup.callback(self._rigs[board].close)
        self._working_on[board] = target
        with self._display.showing():
            yield self._rigs[board]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        target = target_of(item)
        rig = self._rigs.get(target.board) if target else None
        attach_findings(report, item, call, target, rig)
        if rig and report.failed and self.plan.options.hold_on_failure:
            rig.held_after = rig.held_after or item.name
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        """A board is let go as soon as its last test has ended."""
        result = yield
        this, following = target_of(item), nextitem and target_of(nextitem)
        is_last = this and not (following and following.board == this.board)
        if this and is_last and (rig := self._rigs.get(this.board)) and not rig.held_after:
            rig.close()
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

    def _hold(self) -> None:
        held = {name: rig for name, rig in self._rigs.items() if rig.held_after and rig.reached_at}
        with self._display.showing(), suppress(KeyboardInterrupt):
            for name, rig in held.items():
                self._show(
                    name,
                    Status(
                        f"held at {rig.reached_at} since {rig.held_after} failed; Ctrl-C lets go"
                    ),
                )
            while held:
                time.sleep(1)

    def _show(self, board: str, status: Status) -> None:
        simulated = self._rigs[board].identity.simulated
        self._display.update(self._working_on[board], status, simulated=simulated)
