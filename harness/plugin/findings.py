"""What a test found, carried on its report as JSON, which also crosses between processes."""

from typing import TYPE_CHECKING, Literal

import pytest
from pydantic import Field

from harness.config.selection import Target
from harness.errors import DesignError, HarnessError, UsageError
from harness.plugin.options import boards_file
from harness.plugin.targets import BOARD, target_of
from harness.record.board import BoardIdentity
from harness.record.build import Part
from harness.record.result import Result, Retry
from harness.record.text import printable

if TYPE_CHECKING:
    from harness.session.rig import Rig

_ATTRIBUTE = "harness_findings"


class Findings(Part):
    id: str
    board: str | None = None
    design: str | None = None
    uses_board: bool = False
    blame: Literal["usage", "rig", "design"] | None = None
    identity: BoardIdentity | None = None
    result: Result | None = None
    retries: list[Retry] = Field(default_factory=list)

    def put_on(self, report: pytest.TestReport) -> None:
        setattr(report, _ATTRIBUTE, self.model_dump_json())


def identify_item(item: pytest.Item) -> Findings:
    findings = Findings(id=printable(_stable_id(item)))
    if target := target_of(item):
        findings.board, findings.design = target
        findings.uses_board = bool({BOARD, "accelerator"} & set(getattr(item, "fixturenames", ())))
    return findings


def attach_findings(
    report: pytest.TestReport,
    item: pytest.Item,
    call: pytest.CallInfo[None],
    target: Target | None,
    rig: "Rig | None",
) -> None:
    findings = identify_item(item)
    if target and rig:
        measurement = rig.measurements.get(target.design or "")
        findings.identity, findings.result = (
            rig.identity,
            measurement.result if measurement else None,
        )
        findings.retries = rig.retries
    if call.excinfo and isinstance(error := call.excinfo.value, HarnessError):
        is_design = isinstance(error, DesignError)
        findings.blame = (
            "design" if is_design else "usage" if isinstance(error, UsageError) else "rig"
        )
        # The message says all. It also stands where xfail would excuse trouble with the rig.
        if report.failed or not is_design:
            vars(report).pop("wasxfail", None)
            report.outcome, report.longrepr = "failed", printable(str(error))
    findings.put_on(report)


def findings_of(report: pytest.TestReport | pytest.CollectReport) -> Findings:
    text = getattr(report, _ATTRIBUTE, None)
    return Findings.model_validate_json(text) if text else Findings(id=printable(report.nodeid))


def _stable_id(item: pytest.Item) -> str:
    """From the lab's folder, because pytest's own root folder moves with the command line."""
    lab, path = boards_file(item.config).parent, item.path.resolve()
    if not path.is_relative_to(lab):
        return item.nodeid
    return f"{path.relative_to(lab).as_posix()}::{item.nodeid.partition('::')[2]}"
