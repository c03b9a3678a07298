"""What the plugin knows of a test, carried on its reports as JSON, which crosses processes."""

import pytest

from harness.errors import Blame, HarnessError
from harness.hidden import masked
from harness.plugin.options import boards_file
from harness.plugin.targets import BOARD, MISSED, target_of
from harness.record.build import Part
from harness.record.run import CaseRecord, Outcome
from harness.record.text import printable

_ATTRIBUTE = "harness_attachment"


class Attachment(Part):
    id: str
    board: str | None = None
    design: str | None = None
    missed: list[str] = []  # noqa: RUF012 (pydantic copies it)
    uses_board: bool = False
    blame: Blame | None = None

    def put_on(self, report: pytest.TestReport) -> None:
        setattr(report, _ATTRIBUTE, self.model_dump_json())

    def as_case(self, outcome: Outcome, message: str = "") -> CaseRecord:
        return CaseRecord(outcome=outcome, message=message, **self.model_dump())


def attachment_for(item: pytest.Item) -> Attachment:
    attachment = Attachment(id=printable(_stable_id(item)), missed=item.stash.get(MISSED, []))
    if target := target_of(item):
        attachment.board, attachment.design, _ = target
        attachment.uses_board = bool(
            {BOARD, "accelerator"} & set(getattr(item, "fixturenames", ()))
        )
    return attachment


def attach(report: pytest.TestReport, item: pytest.Item, call: pytest.CallInfo[None]) -> Attachment:
    attachment = attachment_for(item)
    if call.excinfo and isinstance(error := call.excinfo.value, HarnessError):
        attachment.blame = error.blame
        # The message says all. It also stands where xfail would excuse trouble with the rig.
        if report.failed or error.blame != "design":
            vars(report).pop("wasxfail", None)
            report.outcome, report.longrepr = "failed", printable(str(error))
    # pytest prints a traceback and captured output itself, also into its own JUnit file.
    report.sections = [(title, masked(text)) for title, text in report.sections]
    if isinstance(report.longrepr, tuple):
        report.longrepr = (*report.longrepr[:2], masked(report.longrepr[2]))
    elif (shown := masked(report.longreprtext)) != report.longreprtext:
        report.longrepr = shown
    attachment.put_on(report)
    return attachment


def attachment_of(report: pytest.TestReport | pytest.CollectReport) -> Attachment:
    text = getattr(report, _ATTRIBUTE, None)
    return Attachment.model_validate_json(text) if text else Attachment(id=printable(report.nodeid))


def _stable_id(item: pytest.Item) -> str:
    """From the lab's folder, because pytest's own root folder moves with the command line."""
    lab, path = boards_file(item.config).parent, item.path.resolve()
    if not path.is_relative_to(lab):
        return item.nodeid
    return f"{path.relative_to(lab).as_posix()}::{item.nodeid.partition('::')[2]}"
