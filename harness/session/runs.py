"""Where a board's findings go: into pytest's run, or into a run for each measurement."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from harness import log
from harness.errors import HarnessError
from harness.measure.progress import Progress
from harness.record.folder import RunFolder
from harness.record.result import Retry
from harness.record.run import Update
from harness.record.target import Target
from harness.session.recorder import Destination, Recorder

if TYPE_CHECKING:
    from harness.session.lab import Lab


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
    """Outside pytest. What happens between measurements is kept for the next one's record."""

    def __init__(self, lab: "Lab", cleanup: ExitStack) -> None:
        self._lab = lab
        self._recorder: Recorder | None = None
        self._waiting: list[Update] = []
        self.retries: list[Retry] = []
        self.logs = RunFolder(Path(cleanup.enter_context(tempfile.TemporaryDirectory())))
        cleanup.enter_context(log.written_to(self.logs.path))

    def add(self, update: Update) -> None:
        self.retries += update.retries
        if self._recorder:
            self._recorder.add(update)
        else:
            self._waiting.append(update)

    @contextmanager
    def measuring(self, target: Target, seconds: float) -> Iterator[tuple[Destination, Target]]:
        lab = self._lab
        recorder = Recorder(lab.results_dir, lab.config.path.parent, ["python", *sys.argv[:1]])
        recorder.open(lab, seconds)
        self._recorder, waiting, self._waiting = recorder, self._waiting, []
        try:
            for update in waiting:
                recorder.add(update)
            yield recorder, target._replace(variant="")
        finally:
            self._recorder, self.retries = None, []
            with suppress(OSError):  # the record reports a full disk
                shutil.copytree(self.logs.path, recorder.folder.path, dirs_exist_ok=True)
            # An error of ours is in the record as a red test. Anything else broke the run off.
            recorder.finish(interrupted=not isinstance(sys.exception(), HarnessError | None))
        if recorder.trouble:
            raise recorder.trouble

    def waiting(self) -> AbstractContextManager[object]:
        return nullcontext()

    def show(self, target: Target, progress: Progress, *, simulated: bool) -> None:
        """A script sees the steps through `logging`."""
