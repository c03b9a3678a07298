"""The run record as it grows, kept on disk so that a killed run still leaves what it finished."""

import logging
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from harness.errors import HarnessError, RigError, SetupError, UsageError
from harness.history.builds import unchanged_since
from harness.history.entries import History
from harness.judge.baselines import Baselines
from harness.judge.verdict import Verdict
from harness.record.board import BoardIdentity
from harness.record.folder import RunFolder
from harness.record.provenance import gather_provenance
from harness.record.run import DatasetRecord, RunRecord, Update, worst
from harness.record.target import Target
from harness.record.text import printable
from harness.report.files import write_reports
from harness.report.junit import junit_xml

if TYPE_CHECKING:
    from harness.data.dataset import Dataset
    from harness.session.lab import Lab

_log = logging.getLogger(__name__)
_SAVE_EVERY_S = 1.0


class Destination(Protocol):
    """The run that a measurement is stored in: a `Recorder`, or a worker's way to one."""

    folder: RunFolder
    record: RunRecord

    @property
    def baselines(self) -> Baselines: ...

    def add(self, update: Update) -> None: ...


class Recorder:
    """It is made first of all, so that even a run that is refused leaves a record that says why.

    Then come `open` and `begin`, then `add` for each finding, and `finish`, which gives the one
    verdict that every output shows.
    """

    def __init__(self, results: Path, lab_folder: Path, command: Sequence[str]) -> None:
        started, self._began, self._saved = datetime.now(UTC), time.monotonic(), 0.0
        self._command, self.is_refused = command, False
        self.folder, self._history = RunFolder.create(results, started), results
        self.lock = threading.RLock()
        """Updates from several boards come in on a thread of their own."""
        self.trouble: HarnessError | None = None
        """What went wrong with the run as a whole, such as a full disk."""
        provenance = gather_provenance(lab_folder, command)
        self.record = RunRecord(id=self.folder.path.name, started=started, provenance=provenance)
        self._save()

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """An error in here ends the run before any board is touched."""
        try:
            yield
        except HarnessError as error:
            self.trouble, self.is_refused = error, True
            self.finish(interrupted=False)
            raise

    def open(self, lab: "Lab", seconds: float) -> None:
        record = self.record
        # Only now that the boards file is accepted are the secrets in its settings known.
        record.provenance.command = list(map(printable, self._command))
        record.labels = {printable(key): printable(value) for key, value in lab.labels.items()}
        record.series, record.seconds = printable(lab.series), seconds
        _log.info("The run %s, with %s.", record.id, record.provenance.versions)
        with self.refusing():
            if lab.config.history:
                self._keep_history_in(lab.config.history)
            self.baselines = baselines_of(lab, self.folder)

    def begin(self, lab: "Lab", targets: Collection[Target]) -> None:
        """Checks all that can be checked on the host, and records what will run."""
        with self.refusing():
            lab.check(targets)
            designs = {t.design: lab.design(t.design).build_record() for t in targets if t.design}
            boards = {
                name: BoardIdentity(simulated=lab.config.is_simulated(name)) for name in lab.boards
            }
            settings = {name: lab.config.settings(name) for name in designs}
            dataset = describe_dataset(lab.dataset) if designs else None
            self.add(Update(boards=boards, designs=designs, settings=settings, dataset=dataset))
            for target in targets:
                self.baselines.check(self.record, target)
        self._save()

    def add(self, update: Update) -> None:
        record, results = self.record, len(self.record.results)
        if record.dataset and update.dataset and record.dataset != update.dataset:
            self.trouble = SetupError("The dataset changed during the run.", "Run again.")
        for name, build in update.designs.items():
            if (known := record.designs.get(name)) and known.hashes == build.hashes:
                build.unchanged_since = known.unchanged_since
            elif build.bitstream:
                sha256 = build.hashes["bitstream"]
                build.unchanged_since = unchanged_since(self._history, record.id, name, sha256)
        with self.lock:
            record.add(update)
            if len(record.results) > results or time.monotonic() > self._saved + _SAVE_EVERY_S:
                self._save()

    def add_unreported_failures(self) -> None:
        """Wrong answers fail the run whichever tests were selected, and whatever became of them."""
        if self.record.searches:  # A search for the highest clock provokes wrong answers.
            return
        for result in self.record.results:
            reported = {key for test in self.record.red_tests(result.target) for key in test.missed}
            judgement = result.limits.get(key := "max_mismatches")
            if judgement and judgement.verdict == "failed" and key not in reported:
                verdict = Verdict.of({key: judgement}, result.explanation(key))
                self.add(Update(tests=[verdict.as_case(key, result.target)]))

    def finish(self, *, interrupted: bool) -> None:
        self.add_unreported_failures()
        record, history = self.record, History([], [])
        self._save(interrupted=interrupted)
        with self._writing():
            if record.dataset and self._history.resolve() != self.folder.path.parent.resolve():
                self._copy_to_history()
        history = self.baselines.history if record.results else history
        record.damaged_runs = list(map(printable, history.damaged))
        # The second round puts trouble with the first into the files that can still be written.
        for _ in range(2):
            trouble = self.trouble
            self._save(interrupted=interrupted)
            with self._writing():
                write_reports(self.folder, record, history)
            if self.trouble is trouble:
                break
        _log.info("The run %s has ended: %s.", record.id, record.status)

    def _save(self, *, interrupted: bool = True) -> None:
        """Until it has finished, a run is stored as interrupted."""
        record = self.record
        if self._saved and not (self.trouble or (self.folder.path / "run.json").exists()):
            self.trouble = SetupError(
                f"{self.folder.path} was deleted during the run, with what had been stored in it.",
                "Clean up the results before a run or after it.",
            )
            with suppress(OSError):
                self.folder.path.mkdir(parents=True, exist_ok=True)
                self.folder.link_as_latest()
        record.problem = printable(str(self.trouble)) if self.trouble else None
        outcome = worst(
            [*(test.outcome for test in record.tests), "error" if self.trouble else "passed"]
        )
        assert outcome != "skipped"
        record.status = "interrupted" if interrupted else outcome
        record.wall_s = round(time.monotonic() - self._began, 3)
        with self._writing():
            self.folder.write_record(record)
            self.folder.write("junit.xml", junit_xml(record))
        self._saved = time.monotonic()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A full disk makes the run an error, and the console still gets its summary."""
        try:
            yield
        except RigError as error:
            self.trouble = self.trouble or error

    def _keep_history_in(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise UsageError(
                f"The history cannot be kept in {folder}: {error}", "Correct `history`."
            ) from error
        self._history = folder

    def _copy_to_history(self) -> None:
        """What `harness history` and `compare` read. run.json, which makes it a run, is last."""
        kept = RunFolder(self._history / self.record.id)
        for file in self.folder.path.glob("*/*/images.csv"):
            kept.write(str(file.relative_to(self.folder.path)), file.read_bytes())
        kept.write_record(self.record)


def baselines_of(lab: "Lab", folder: RunFolder) -> Baselines:
    return Baselines(lab.config, folder, lab.baseline, is_required=lab.require_baseline)


def describe_dataset(dataset: "Dataset") -> DatasetRecord:
    return DatasetRecord(
        name=dataset.name,
        images=len(dataset),
        synthetic=dataset.synthetic,
        partial=dataset.partial,
        sha256=dataset.sha256,
        class_names=list(map(printable, dataset.class_names)),
    )
