"""A run's folder."""

import csv
import io
import re
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic_core import from_json

from harness.errors import SetupError, UsageError
from harness.record.masking import masked_copy
from harness.record.migration import NewerFormatError, up_to_date
from harness.record.result import Result
from harness.record.run import RunRecord

LATEST = "latest"
CLASS_COLUMNS = ("label", "golden_class", "board_class")
POWER_COLUMNS = ("source", "point", "time_s", "watts")

_CELLS = {
    **dict.fromkeys(CLASS_COLUMNS, re.compile(r"(-?\d{1,19})?")),
    **dict.fromkeys(("time_s", "watts", "ms"), re.compile(r"-?\d{1,15}(\.\d+)?(e-\d+)?")),
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def create(cls, results: Path, started: datetime) -> "RunFolder":
        """`latest` moves at once, so that a run that dies never leaves yesterday's in its place."""
        # Names sort by time, and the random part keeps two runs of one moment apart.
        name = f"{started.astimezone(UTC):%Y%m%d-%H%M%S-%f}"[:-3] + f"-{secrets.token_hex(2)}"
        try:
            (results / name).mkdir(parents=True)
            cls(results / name).link_as_latest()
        except OSError as error:
            raise UsageError(
                f"Results cannot be written to {results}: {error}",
                "Name another folder with --results-dir.",
            ) from error
        return cls(results / name)

    def link_as_latest(self) -> None:
        results, name = self.path.parent, self.path.name
        link = results / f".{LATEST}-{name}"
        if (copy := results / LATEST).is_dir() and not copy.is_symlink():
            copy.rename(results / f".{LATEST}-before-{name}")  # a CI cache made it a folder
        with suppress(OSError):  # Windows and some network shares allow no links
            link.symlink_to(name, target_is_directory=True)
        if link.is_symlink():
            link.replace(results / LATEST)
        else:
            (results / LATEST).unlink(missing_ok=True)

    def read(self) -> RunRecord:
        """Raises OSError or ValueError where run.json is gone or damaged."""
        stored = from_json((self.path / "run.json").read_bytes())
        return RunRecord.model_validate(up_to_date(stored))

    def read_table(self, name: str, *columns: str) -> list[dict[str, str]]:
        """Empty where the file is gone or damaged. A formula's apostrophe stays."""
        try:
            with (self.path / name).open(encoding="utf-8-sig", newline="") as file:
                header, *rows = csv.reader(file)
            table = [dict(zip(header, row, strict=True)) for row in rows]
            cells = ((column, row[column]) for row in table for column in columns)
            return (
                table if all(_CELLS[c].fullmatch(cell) for c, cell in cells if c in _CELLS) else []
            )
        except (OSError, ValueError, KeyError, csv.Error):
            return []

    def read_images(self, result: Result) -> list[dict[str, str]]:
        """Its images.csv. For a design that is no classifier, the class columns read as empty."""
        name, columns = f"{result.target}/images.csv", ("image", "agrees", "difference")
        if result.classifies:
            return self.read_table(name, *columns, *CLASS_COLUMNS)
        return [row | dict.fromkeys(CLASS_COLUMNS, "") for row in self.read_table(name, *columns)]

    def write_record(self, record: RunRecord) -> None:
        self.write("run.json", masked_copy(record).model_dump_json(indent=1).encode())

    def write_table(
        self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]
    ) -> None:
        self.write(name, csv_text(header, rows).encode(errors="backslashreplace"))

    def write(self, name: str, content: bytes) -> None:
        """A reader finds the old file or the new one, never half of one."""
        path = self.path / name
        draft = path.with_name(f".{path.name}.draft")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise SetupError(
                f"{path} cannot be written: {error}", "Free some space there."
            ) from error


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
            for cell in row
        ]
        for rows in ([header], rows)
        for row in rows
    )
    return text.getvalue()


def stored_runs(results: Path) -> list[Path]:
    """By name, and so by time."""
    folders = (path for path in results.glob("[!.]*") if path.name != LATEST and path.is_dir())
    return sorted(folders, key=lambda path: path.name)


def open_run(name: str, *results: Path) -> tuple[RunFolder, RunRecord]:
    """`name` is a run's folder, or its id in one of `results`, or `latest`."""
    places = [*(folder / name for folder in results), Path(name)]
    if name == LATEST:  # a history, or results that a CI cache brought back, may have no link
        places += (run for folder in results for run in stored_runs(folder)[-1:])
    if (path := next(filter(Path.exists, places), None)) is None:
        raise UsageError(
            f"There is no run {name} in {' or '.join(map(str, results))}.",
            "Name a run's folder, or its --results-dir.",
        )
    folder = RunFolder(path.parent if path.name == "run.json" else path)
    try:
        return folder, folder.read()
    except NewerFormatError as error:
        raise UsageError(f"{folder.path} {error}.", "Upgrade pytest-pynq-harness.") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"{folder.path} has no readable run.json.", "Name another run.") from error
