"""baseline.json: the runs at which a deliberate change was accepted. Users commit it."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from harness.errors import UsageError
from harness.history.entries import HistoryEntry, Lineage, entry_of
from harness.record.build import Part
from harness.record.folder import RunFolder
from harness.record.result import REGRESSION, Result
from harness.record.run import RunRecord
from harness.record.target import Target
from harness.userfiles import read_user_text

FILE_NAME = "baseline.json"


class Accepted(Part):
    """It holds the run's figures, so that it works where the run itself is gone."""

    reason: str
    pinned: bool
    entry: HistoryEntry = Field(alias="night")


class _File(Part):
    format: Literal[1] = 1
    accepted: list[Accepted]


def read_accepted(lab_folder: Path) -> dict[Lineage, Accepted]:
    if not (path := lab_folder / FILE_NAME).exists():
        return {}
    try:
        stored = _File.model_validate_json(read_user_text(path, "baseline file"))
    except ValidationError as error:
        raise UsageError(
            f"{path} is damaged: {error.errors()[0]['msg']}.",
            "Restore it from version control, and change it with `harness accept`.",
        ) from error
    return {each.entry.lineage: each for each in stored.accepted}


def accept(
    lab_folder: Path, record: RunRecord, targets: list[Target], reason: str, *, pin: bool
) -> list[HistoryEntry]:
    """From this run on, the baseline of those boards and designs starts anew."""
    results = (each for each in record.results if not record.is_probe(each.target))
    entries = [as_baseline(record, each) for each in results if each.target in targets]
    if not entries:
        raise UsageError(f"The run {record.id} has no such measurement.", "Name another run.")
    accepted = {
        lineage: old
        for lineage, old in read_accepted(lab_folder).items()
        if not (old.pinned and any(_replaces(new.lineage, lineage) for new in entries))
    }
    accepted |= {new.lineage: Accepted(reason=reason, pinned=pin, night=new) for new in entries}
    stored = _File(accepted=[accepted[lineage] for lineage in sorted(accepted)])
    text = stored.model_dump_json(indent=1, by_alias=True)
    RunFolder(lab_folder).write(FILE_NAME, f"{text}\n".encode())
    return entries


def _replaces(new: Lineage, pinned: Lineage) -> bool:
    """A job has one pin, or one that no longer applies would stay an error for good."""
    return new.is_the_same_job(pinned) and not new.partial


def as_baseline(record: RunRecord, result: Result) -> HistoryEntry:
    """Refuses a run that was bad in any way but against its history."""
    red = [
        test
        for test in record.red_tests(result.target)
        if not (test.missed and all(key.startswith(REGRESSION) for key in test.missed))
    ]
    if red:
        why = f"did not pass {red[0].id}"
    elif not result.agrees:
        why = "has mismatches"
    elif record.status == "interrupted":
        why = "was interrupted"
    elif record.searches and record.is_unfit_point(result.target):
        why = "is no confirmed result of its clock search"
    else:
        return replace(entry_of(record, result), setup=None)  # baseline.json has no use for it
    raise UsageError(
        f"In the run {record.id}, {result.target} {why}, so it is no baseline.",
        "Name a run that failed against its history at most, or choose with --board and --design.",
    )
