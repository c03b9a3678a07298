"""The part of the plugin that keeps the record and speaks to the user."""

import sys
from collections.abc import Collection, Generator
from contextlib import ExitStack

import pytest
from rich.console import Console

from harness import log
from harness.errors import HarnessError, UsageError
from harness.plugin.attachment import attachment_of
from harness.plugin.options import boards_file, lab_of, results_folder
from harness.plugin.outcomes import merge, outcome_of
from harness.plugin.progress import ProgressDisplay
from harness.plugin.refusal import refusing
from harness.plugin.stopping import StopSignals
from harness.plugin.targets import target_of
from harness.record.run import RED, CaseRecord, Update
from harness.record.target import Target
from harness.report.summary import WIDTH, summary
from harness.session.recorder import Recorder


class Recording:
    """It turns pytest's reports into the record, and the record's verdict into the exit status.

    It lives in the one process that writes the record: the only one, or xdist's controller.
    """

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.signals = StopSignals(config)
        self.progress = ProgressDisplay(config)
        self.failures = self._ended_tests = 0
        self.expected_tests: int | None = None
        self._open_cases: dict[str, CaseRecord] = {}
        self._reported: set[str] = set()
        self._to_be_rerun: set[str] = set()
        self._board_test_passed = self._usage_error = False
        command, logs = ["pytest", *config.invocation_params.args], ExitStack()
        config.add_cleanup(logs.close)
        with refusing():
            self.recorder = Recorder(results_folder(config), boards_file(config).parent, command)
            logs.enter_context(log.written_to(self.recorder.folder.path))
            logs.enter_context(log.shown(self.progress.write, config.get_verbosity()))
            with self.recorder.refusing():
                self.lab = lab_of(config)
            self.recorder.open(self.lab, self.lab.seconds)

    def begin(self, targets: Collection[Target]) -> None:
        with refusing():
            self.recorder.begin(self.lab, targets)
        self.progress.header(self.recorder.record)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        is_stopped = session.testsfailed and not self.config.option.continue_on_collection_errors
        if getattr(session, "items", None) and not is_stopped:  # xdist's controller has no items
            self.expected_tests = len(session.items)
            self.begin(list(filter(None, map(target_of, session.items))))
        result = yield
        self._report_own_failures()
        return result

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._add(merge(None, report, attachment_of(report)))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        attachment = attachment_of(report)
        self.failures += report.failed
        self._usage_error |= attachment.blame == "usage"
        self._board_test_passed |= attachment.uses_board and report.when == "call" and report.passed
        case = merge(self._open_cases.pop(attachment.id, None), report, attachment)
        if not (report.passed or report.failed or report.skipped):  # as plugins mark a rerun
            self._to_be_rerun.add(attachment.id)
        elif report.when == "setup":
            self._to_be_rerun.discard(attachment.id)
        if report.when in ("setup", "call") or attachment.id in self._to_be_rerun:
            self._open_cases[attachment.id] = case
            return
        self._add(case)
        self._ended_tests += 1
        if self.lab.hold_on_failure and self._ended_tests == self.expected_tests:
            self._finish(interrupted=False)  # a hold may keep the run open for long

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        attachment = attachment_of(report)
        is_blamed = report.failed and attachment.blame
        if not (is_blamed or self.progress.is_live) or (report.passed and report.when != "call"):
            return None
        outcome = outcome_of(report, attachment)
        # pytest's dots would land inside the bars.
        return outcome, "" if self.progress.is_live else outcome[0].upper(), outcome.upper()

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_undisturbed(self) -> Generator[None]:
        self.signals.ignore()
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.recorder.is_refused:
            return
        record, status, code = self.recorder.record, session.exitstatus, pytest.ExitCode
        for case in self._open_cases.values():
            if case.outcome in RED:
                self._add(case)
        is_red = any(test.outcome in RED for test in record.tests)
        is_cut_short = self.expected_tests is None or self._ended_tests < self.expected_tests
        # pytest.exit() may end a run early with any status. -x and a crash leave it red.
        has_quit = self.expected_tests is not None and not is_red and status != code.INTERNAL_ERROR
        is_at_maxfail = 0 < (self.config.option.maxfail or 0) <= self.failures
        interrupted = is_cut_short and not is_at_maxfail and (self.signals.received or has_quit)
        if not (interrupted or is_red) and status not in (code.OK, code.NO_TESTS_COLLECTED):
            self.recorder.trouble = self.recorder.trouble or HarnessError(
                f"pytest ended with the exit status {int(status)}.", "Read its output."
            )
        self._finish(interrupted=interrupted)
        if interrupted:
            session.exitstatus = code.INTERRUPTED
        elif self._usage_error:
            session.exitstatus = code.USAGE_ERROR
        elif record.status != "passed" and (self.failures or not status):
            session.exitstatus = code.TESTS_FAILED  # also for -x, which xdist calls an interruption

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """After pytest's own lists, so that the table is what the reader sees first."""
        yield
        if self.recorder.is_refused:
            return
        terminalreporter.write_sep("=", "hardware in the loop")
        folder, here = self.recorder.folder.path, self.config.invocation_params.dir
        shown = folder.relative_to(here) if folder.is_relative_to(here) else folder
        colour = self.config.get_terminal_writer().hasmarkup
        console = Console(file=sys.stdout, force_terminal=colour, highlight=False)
        console.width = min(console.width, WIDTH) if sys.stdout.isatty() else WIDTH
        console.print(summary(self.recorder.record, shown))

    def _add(self, case: CaseRecord) -> None:
        self._reported.add(case.id)
        self.recorder.add(Update(tests=[case]))

    def _report_own_failures(self) -> None:
        """pytest's own count and --junitxml have to show what the harness found without a test."""
        self.recorder.add_unreported_failures()
        for case in self.recorder.record.tests:
            if case.outcome in RED and case.id not in self._reported:
                where = ("harness", None, case.id.partition("::")[2])
                report = pytest.TestReport(case.id, where, {}, "failed", case.message, "call")
                self.config.hook.pytest_runtest_logreport(report=report)

    def _finish(self, *, interrupted: bool) -> None:
        recorder = self.recorder
        is_red = any(test.outcome in RED for test in recorder.record.tests)
        if not (interrupted or is_red or recorder.record.results or self._board_test_passed):
            recorder.trouble = recorder.trouble or UsageError(
                "Nothing was measured, and no test passed on a board.",
                "check the test paths, -k, -m and skip marks.",
            )
        with recorder.lock:
            recorder.finish(interrupted=interrupted)
