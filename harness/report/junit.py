"""JUnit XML that is valid against Jenkins's junit-10.xsd: one suite per board and design."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import junit_xml as junit

from harness.record.run import CaseRecord, RunRecord
from harness.record.target import Target
from harness.record.text import marked, printable
from harness.report.notes import across_boards, speed_notes, warnings_of

_NOT_PROPERTIES = {
    "board",
    "design",
    "windows",
    "troubles",
    "diagnosis",
    "remarks",
    "retries",
    "hashes",
}


def junit_xml(record: RunRecord) -> bytes:
    suites = [_suite(record, target, tests) for target, tests in record.tests_by_target().items()]
    if record.problem or record.status == "interrupted":
        # Dashboards count cases, so a run that broke off needs a red one.
        message = record.problem or "The run was interrupted, or is still going."
        case = CaseRecord(id="harness::run", outcome="error", message=message)
        suites.append(junit.TestSuite("harness", [_case(case, "")]))

    root = ElementTree.Element("testsuites")
    root.extend(suite.build_xml_doc() for suite in suites)
    # junit-xml writes `disabled` and unrounded times, which the schema refuses.
    for suite in root:
        del suite.attrib["disabled"]
        suite.set("time", f"{float(suite.attrib['time']):.3f}")
    for total in ("tests", "failures", "errors"):
        root.set(total, str(sum(int(suite.attrib[total]) for suite in root)))
    root.set("time", f"{record.wall_s:.3f}")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _suite(record: RunRecord, target: Target | None, tests: list[CaseRecord]) -> Any:
    # Dashboards drop properties, so "simulated" has to be in the names.
    board, design = (target.board, target.name) if target else (None, None)
    simulated = board is not None and record.is_simulated(board)
    package = [f"{board}-simulated" if simulated else board, design]
    prefix = "".join(f"{part.replace('.', '_')}." for part in package if part)
    properties = dict(_flatten("", _figures(record, target)))
    lines = [
        *(across_boards(record, design) if design else ()),
        *warnings_of(record, board),
        *speed_notes(record, board),
        *(f"{key} = {value}" for key, value in properties.items()),
    ]
    return junit.TestSuite(
        marked(target or "host", simulated=simulated),
        [_case(test, prefix) for test in tests],
        hostname=record.provenance.host,
        timestamp=f"{record.started:%Y-%m-%dT%H:%M:%S}",
        properties=properties,
        stdout="\n".join(map(printable, lines)),
    )


def _figures(record: RunRecord, target: Target | None) -> dict[str, Any]:
    figures: dict[str, Any] = {"run": record.id, "label": record.labels}
    if target is None:
        return figures
    figures["simulated"] = record.is_simulated(target.board)
    figures["retries"] = len(record.retries_of(target))
    result = record.result_of(target)
    if target.design and record.dataset and (build := record.designs.get(target.design)):
        figures["dataset"] = record.dataset.model_dump()
        if sha256 := record.hashes_of(target.design, result).get("bitstream"):
            figures["bitstream"] = {"sha256": sha256, "built": build.built}
    if result:
        figures |= result.model_dump(exclude=_NOT_PROPERTIES)
        figures["cause"] = result.diagnosis[0].cause if result.diagnosis else None
    return figures


def _flatten(prefix: str, values: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(f"{prefix}{key}.", value)
        elif isinstance(value, bool):
            yield printable(prefix + key), str(value).lower()
        elif value not in (None, ""):
            yield (
                printable(prefix + key),
                printable(f"{value:.6g}" if isinstance(value, float) else str(value)),
            )


def _case(test: CaseRecord, prefix: str) -> Any:
    path, bracket, parameters = test.id.partition("[")
    *scopes, function = path.split("::")
    classname = ".".join(scope.removesuffix(".py").replace("/", ".") for scope in scopes)
    case = junit.TestCase(
        function + bracket + parameters,
        prefix + classname,
        test.seconds,
        stdout=test.output or None,
    )
    add = {
        "failed": case.add_failure_info,
        "error": case.add_error_info,
        "skipped": case.add_skipped_info,
    }
    if test.outcome in add:
        # Without a message, junit-xml leaves the element out and the case looks passed.
        message = test.message or test.outcome
        add[test.outcome](message, test.details or message)
    return case
