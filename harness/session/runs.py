"""Where a board's findings go: into pytest's run, or into a run for each measurement."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from harness import log
from harness.errors import DesignError, HarnessError, RigError
from harness.judge.verdict import Verdict
from harness.measure.progress import Progress
from harness.record.folder import RunFolder
from harness.record.result import Retry
from harness.record.run import Update
from harness.record.target import Target
from harness.session.recorder import Destination, Recorder

if TYPE_CHECKING:
    from harness.session.lab import Lab

_log = logging.getLogger(__name__)


class Run(Protocol):
    @property
    def logs(self) -> RunFolder:
        """For the board's console and kernel logs."""

    @property
    def retries(self) -> list[Retry]: ...

    def add(self, update: Update) -> None: ...

    def measuring(
        self, target: Target, seconds: float
    ) -> AbstractContextManager[tuple[Destination, Target]]:
        """Around a call of `measure()`. It gives the folder, and the name to store it under."""

    def waiting(self) -> AbstractContextManager[object]:
        """Around all work on a board, in which its progress has to be seen."""

    def show(self, target: Target, progress: Progress, *, simulated: bool) -> None: ...


class RunForEachMeasurement:
    """Outside pytest. What happens between measurements is kept for the next one's record.

    Trouble outside a measurement gets a run of its own, so that its logs outlast the script.
    """

    def __init__(self, lab: "Lab", board: str, cleanup: ExitStack) -> None:
        self._lab, self._board = lab, board
        self._recorder: Recorder | None = None
        self._waiting: list[Update] = []
        self._stored_error: HarnessError | None = None
        self.retries: list[Retry] = []
        self.logs = RunFolder(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        cleanup.enter_context(log.written_to(self.logs.path))
        cleanup.callback(self._store_failures)

    def add(self, update: Update) -> None:
        self.retries += update.retries
        if self._recorder:
            self._recorder.add(update)
        else:
            self._waiting.append(update)

    @contextmanager
    def measuring(self, target: Target, seconds: float) -> Iterator[tuple[Destination, Target]]:
        with self._recording(seconds) as recorder:
            yield recorder, target._replace(variant="")
        if recorder.trouble:
            raise recorder.trouble

    @contextmanager
    def waiting(self) -> Iterator[None]:
        try:
            yield
            # A freeze that a remedy has mended has no measurement here to show it.
            frozen = [test.message for update in self._waiting for test in update.tests]
            if frozen:
                self._stored_error = DesignError(
                    frozen[0].partition("\n")[0], f"Read the logs in {self._store_failures()}."
                )
                raise self._stored_error
        except (RigError, DesignError) as error:
            # A board that was given up raises the same error for all further work.
            if not self._recorder and error is not self._stored_error:
                case = Verdict.of_error(error).as_case("board", Target(self._board, None))
                self.add(Update(tests=[case]))
                if folder := self._store_failures():
                    error.add_note(f"The logs are in {folder}.")
            self._stored_error = error
            raise

    def show(self, target: Target, progress: Progress, *, simulated: bool) -> None:
        """A script sees the steps through `logging`. A silent wait would look like a hang."""
        if progress.waits_for_a_lock:
            _log.warning("%s: %s", self._board, progress.stage)

    def _store_failures(self) -> Path | None:
        if any(update.tests for update in self._waiting):
            # Trouble with storing it must not take the place of the failure itself.
            with suppress(HarnessError), self._recording(self._lab.seconds) as recorder:
                return recorder.folder.path
        return None

    @contextmanager
    def _recording(self, seconds: float) -> Iterator[Recorder]:
        lab = self._lab
        recorder = Recorder(lab.results_dir, lab.config.path.parent, ["python", *sys.argv[:1]])
        recorder.open(lab, seconds)
        self._recorder, waiting, self._waiting = recorder, self._waiting, []
        interrupted = False
        try:
            for update in waiting:
                recorder.add(update)
            yield recorder
        except BaseException as error:
            # An error of ours is in the record as a red test. Anything else broke the run off.
            interrupted = not isinstance(error, HarnessError)
            raise
        finally:
            self._recorder, self.retries = None, []
            with suppress(OSError):  # the record reports a full disk
                shutil.copytree(self.logs.path, recorder.folder.path, dirs_exist_ok=True)
                for kernel_log in self.logs.path.glob("**/dmesg-*.txt"):
                    kernel_log.unlink()  # it is of this run's trouble, and not of the next run
            with log.written_to(recorder.folder.path):
                recorder.finish(interrupted=interrupted)
