"""The part of the plugin that keeps the record and speaks to the user."""

import sys
import time
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

import pytest
from rich.console import Console

from harness.config.selection import Target
from harness.errors import HarnessError
from harness.plugin.findings import findings_of
from harness.plugin.options import boards_file, results_folder, run_options
from harness.plugin.outcomes import merge, outcome_of
from harness.plugin.progress import ProgressDisplay
from harness.plugin.stopping import StopSignals
from harness.plugin.targets import target_of
from harness.record.board import BoardIdentity
from harness.record.run import CaseRecord
from harness.record.text import printable
from harness.report.summary import WIDTH, summary
from harness.session.baselines import Baselines
from harness.session.plan import Plan
from harness.session.recorder import Recorder

if TYPE_CHECKING:
    from harness.session.materials import Materials

_NOTHING_MEASURED = (
    "Nothing was measured, and no test passed on a board.\n"
    "Fix: check the test paths, -k, -m and skip marks."
)


class Recording:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.signals = StopSignals(config, only_once=False)
        self.progress = ProgressDisplay(config)
        self.refused = False
        self.failures = self._ended_tests = 0
        self.expected_tests: int | None = None
        self._open_cases: dict[str, CaseRecord] = {}
        self._board_test_passed = self._usage_error = False
        command, lab = ["pytest", *config.invocation_params.args], boards_file(config).parent
        try:
            self.recorder = Recorder(results_folder(config), lab, command, time.monotonic())
        except HarnessError as error:
            raise pytest.UsageError(str(error)) from None
        with self._refusing():
            self.plan = Plan(run_options(config))
            if history := self.plan.lab.history:
                self.recorder.keep_history_in(history)
            self._baselines = Baselines(self.plan, self.recorder.folder)

    @cached_property
    def materials(self) -> "Materials":
        from harness.session.materials import Materials

        return Materials(self.plan)

    def begin(self, targets: Collection[Target]) -> None:
        """Checks all that can be checked on the host, and says what will run."""
        with self._refusing():
            self.materials.check(targets)
        record, lab = self.recorder.record, self.plan.lab
        record.labels = {printable(k): printable(value) for k, value in self.plan.labels.items()}
        record.series, record.seconds = (
            printable(self.plan.options.series),
            self.plan.options.seconds,
        )
        record.boards = {
            name: BoardIdentity(simulated=lab.is_simulated(name)) for name in self.plan.boards
        }
        record.dataset = self.materials.dataset_record
        for name, design in self.materials.designs.items():
            self.recorder.add_build(name, design.build_record())
        with self._refusing():
            self._baselines.check(record)
        self.recorder.save()
        self.progress.header(record)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        is_stopped = session.testsfailed and not self.config.option.continue_on_collection_errors
        if getattr(session, "items", None) and not is_stopped:  # xdist's controller has no items
            self.expected_tests = len(session.items)
            self.begin(list(filter(None, map(target_of, session.items))))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self.recorder.add_test(merge(None, report, findings_of(report)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        findings, record = findings_of(report), self.recorder.record
        if findings.board and findings.identity:
            record.boards[findings.board] = findings.identity
            record.retries = [
                r for r in record.retries if r.board != findings.board
            ] + findings.retries
        if findings.result:
            self.recorder.add_result(findings.result)
        self.failures += report.failed
        self._usage_error |= findings.blame == "usage"
        self._board_test_passed |= findings.uses_board and report.when == "call" and report.passed
        case = merge(self._open_cases.pop(findings.id, None), report, findings)
        if report.when in ("setup", "call"):
            self._open_cases[findings.id] = case
        else:
            self.recorder.add_test(case)
            self._ended_tests += 1
            # A hold may keep the run open for long.
            if self.plan.options.hold_on_failure and self._ended_tests == self.expected_tests:
                self.recorder.finish(interrupted=False, problem=self._emptiness())

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        findings = findings_of(report)
        is_blamed = report.failed and findings.blame
        if not (is_blamed or self.progress.is_live) or (report.passed and report.when != "call"):
            return None
        outcome = outcome_of(report, findings)
        # pytest's dots would land inside the bars.
        return outcome, "" if self.progress.is_live else outcome[0].upper(), outcome.upper()

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.refused:
            return
        record, status, problem = self.recorder.record, session.exitstatus, None
        for case in self._open_cases.values():
            if case.outcome != "passed":
                self.recorder.add_test(case)
        is_red = any(test.outcome in ("failed", "error") for test in record.tests)
        is_cut_short = self.expected_tests is None or self._ended_tests < self.expected_tests
        # pytest.exit() may end a run early with any status. -x and a crash leave it red.
        has_quit = (
            self.expected_tests is not None
            and not is_red
            and status != pytest.ExitCode.INTERNAL_ERROR
        )
        interrupted = is_cut_short and (self.signals.received or has_quit)
        if interrupted:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
        elif self._usage_error:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif is_red:  # xdist calls -x an interruption
            session.exitstatus = pytest.ExitCode.TESTS_FAILED if self.failures else status
        elif status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            problem = f"pytest ended with the exit status {int(status)}; see its output."
        elif problem := self._emptiness():
            session.exitstatus = status or pytest.ExitCode.TESTS_FAILED
        self.recorder.finish(interrupted=interrupted, problem=problem)
        if record.status != "passed" and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """After pytest's own lists, so that the table is what the reader sees first."""
        yield
        if self.refused:
            return
        terminalreporter.write_sep("=", "hardware in the loop")
        folder, here = self.recorder.folder.path, self.config.invocation_params.dir
        shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
        colour = self.config.get_terminal_writer().hasmarkup
        console = Console(file=sys.stdout, force_terminal=colour, highlight=False)
        console.width = min(console.width, WIDTH) if sys.stdout.isatty() else WIDTH
        console.print(summary(self.recorder.record, shown))

    def _emptiness(self) -> str | None:
        is_empty = not (self.recorder.record.results or self._board_test_passed or self.failures)
        return _NOTHING_MEASURED if is_empty else None

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            self.refused = True
            self.recorder.finish(interrupted=False, problem=str(error))
            raise pytest.UsageError(str(error)) from None
