"""From pytest's reports on a test's setup, call and teardown to one entry of the record."""

import pytest

from harness.plugin.attachment import Attachment
from harness.record.run import RED, CaseRecord, Outcome, worst
from harness.record.text import printable

_Report = pytest.TestReport | pytest.CollectReport


def outcome_of(report: _Report, attachment: Attachment) -> Outcome:
    """pytest goes by the phase. Here a hang in a fixture fails, and a lost link in a test errs."""
    if report.passed or report.skipped:
        return "skipped" if report.skipped else "passed"
    if attachment.blame:
        return "failed" if attachment.blame == "design" else "error"
    return "failed" if report.when == "call" else "error"


def merge(case: CaseRecord | None, report: _Report, attachment: Attachment) -> CaseRecord:
    """A test has passed only once it has been called, which --setup-only never does."""
    if case is None or report.when == "setup":  # a rerun starts anew
        case = attachment.as_case("skipped", "not judged: the test was not called")
    outcome = outcome_of(report, attachment)
    if outcome != "passed" or report.when == "call":
        is_news = case.outcome not in RED or worst([case.outcome, outcome]) != case.outcome
        if is_news:
            case.outcome, case.message = outcome, printable(message_of(report))
            case.details = printable(report.longreprtext) if outcome in RED else ""
    case.missed = attachment.missed
    case.seconds = round(case.seconds + getattr(report, "duration", 0), 3)
    case.output = printable(report.capstdout + report.capstderr)
    return case


def message_of(report: _Report) -> str:
    if report.passed:
        return ""
    if hasattr(report, "wasxfail") and report.skipped:
        return f"expected to fail: {report.wasxfail}"
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(crash.message if crash else report.longreprtext).removeprefix("Failed: ")
