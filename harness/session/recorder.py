"""The run record as it grows, kept on disk so that a killed run still leaves what it finished."""

import tempfile
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from harness.errors import RigError, UsageError
from harness.history.builds import unchanged_since
from harness.history.nights import History, read_history
from harness.record.build import Build
from harness.record.folder import RunFolder
from harness.record.provenance import gather_provenance
from harness.record.result import Result
from harness.record.run import CaseRecord, RunRecord
from harness.record.text import printable
from harness.report.files import write_reports
from harness.report.junit import junit_xml

_SAVE_EVERY_S = 1.0


class Recorder:
    def __init__(
        self, results: Path, lab_folder: Path, command: Sequence[str], began: float
    ) -> None:
        """`began` is on the monotonic clock."""
        started = datetime.now(UTC)
        self._began, self._saved = began, 0.0
        self._test_ids: set[str] = set()
        self.folder = RunFolder.create(results, started)
        self.history = results
        provenance = gather_provenance(lab_folder, command)
        self.record = RunRecord(id=self.folder.path.name, started=started, provenance=provenance)
        self.save()

    def add_build(self, design: str, build: Build) -> None:
        sha256 = build.hashes["bitstream"]
        if build.bitstream:
            build.unchanged_since = unchanged_since(self.history, self.record.id, design, sha256)
        self.record.designs[design] = build

    def add_result(self, result: Result) -> None:
        results = self.record.results
        if earlier := self.record.result_of(result.board, result.design):
            results[results.index(earlier)] = result
        else:
            results.append(result)
            self.save()

    def add_test(self, test: CaseRecord) -> None:
        if test.id in self._test_ids:  # xdist may hand a crashed worker's test to another
            return
        self._test_ids.add(test.id)
        self.record.tests.append(test)
        if time.monotonic() > self._saved + _SAVE_EVERY_S:
            self.save()

    def finish(self, *, interrupted: bool, problem: str | None) -> None:
        record, outcomes = self.record, {test.outcome for test in self.record.tests}
        record.problem = problem and printable(problem)
        if interrupted:
            record.status = "interrupted"
        elif "failed" in outcomes:
            record.status = "failed"
        else:
            record.status = "error" if problem or "error" in outcomes else "passed"
        self.save()
        history = read_history(self.history) if record.results else History([], [])
        record.damaged_runs = list(map(printable, history.damaged))
        self.save()
        if record.dataset and self.history.resolve() != self.folder.path.parent.resolve():
            try:
                self._copy_to_history()
            except RigError as error:
                record.problem = printable(str(error))
                record.status = "error" if record.status == "passed" else record.status
                self.save()
        write_reports(self.folder, record, history)

    def keep_history_in(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UsageError(
                f"The history cannot be kept in {folder}: {error}", "Correct `history`."
            ) from error
        self.history = folder

    def _copy_to_history(self) -> None:
        """What `harness history` and `compare` read. run.json, which makes it a run, is last."""
        kept = RunFolder(self.history / self.record.id)
        for file in (*self.folder.path.glob("*/*/images.csv"), self.folder.path / "run.json"):
            kept.write(str(file.relative_to(self.folder.path)), file.read_bytes())

    def save(self) -> None:
        self.record.wall_s = round(time.monotonic() - self._began, 3)
        self.folder.write_record(self.record)
        self.folder.write("junit.xml", junit_xml(self.record))
        self._saved = time.monotonic()
