"""baseline.json: the runs at which a deliberate change was accepted. Users commit it."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from harness.errors import UsageError
from harness.history.entries import HistoryEntry, entry_of, read_history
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
    superseded: tuple[str, ...] = ()
    """Earlier runs that a wrong clock has dated after this one."""


class _File(Part):
    format: Literal[1] = 1
    accepted: list[Accepted]


def read_accepted(lab_folder: Path) -> list[Accepted]:
    """In the order in which they were accepted."""
    if not (path := lab_folder / FILE_NAME).exists():
        return []
    try:
        stored = _File.model_validate_json(read_user_text(path, "baseline file"))
    except ValidationError as error:
        raise UsageError(
            f"{path} is damaged: {error.errors()[0]['msg']}.",
            "Restore it from version control, and change it with `harness accept`.",
        ) from error
    return stored.accepted


def accept(
    lab_folder: Path,
    history: Path,
    record: RunRecord,
    targets: list[Target],
    reason: str,
    *,
    pin: bool,
) -> list[HistoryEntry]:
    """From this run on, the baseline of those boards and designs starts anew."""
    results = (each for each in record.results if not record.is_probe(each.target))
    entries = [as_baseline(record, each) for each in results if each.target in targets]
    if not entries:
        raise UsageError(f"The run {record.id} has no such measurement.", "Name another run.")
    now, replaced = datetime.now(UTC), {entry.lineage for entry in entries}
    ahead = tuple(
        {entry.run: None for entry in read_history(history).entries if entry.started > now}
    )
    kept = [old for old in read_accepted(lab_folder) if old.entry.lineage not in replaced]
    new = [Accepted(reason=reason, pinned=pin, night=entry, superseded=ahead) for entry in entries]
    stored = _File(accepted=kept + new)
    text = stored.model_dump_json(indent=1, by_alias=True)
    RunFolder(lab_folder).write(FILE_NAME, f"{text}\n".encode())
    return entries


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
