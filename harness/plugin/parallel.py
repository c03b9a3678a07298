"""Boards side by side on pytest-xdist.

Workers run the tests, and the controller alone writes the record. A worker appends its updates to
the record, and its progress, to files that the controller follows. So they arrive even if the
worker is stopped in the middle of a test. The order to stop goes the other way as a file too.
"""

import json
import os
import shutil
import signal
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from harness import log
from harness.errors import RigError
from harness.judge.baselines import Baselines
from harness.measure.progress import Progress
from harness.plugin.attachment import Attachment, attachment_for
from harness.plugin.recording import Recording
from harness.plugin.stopping import StopSignals
from harness.record.folder import RunFolder
from harness.record.run import RunRecord, Update
from harness.record.target import Target
from harness.session.lab import Lab
from harness.session.recorder import baselines_of

_COLLECTED, _UPDATES, _SHOWN = "collected", "updates", "shown"
_STOP_NOW, _STOP_SOON = "stop-now", "stop-soon"
_POLL_S = 0.2


class Worker:
    """It is the `Destination` and the `Display` of the tests in this process."""

    showing = staticmethod(nullcontext)

    def __init__(self, config: pytest.Config, lab: Lab) -> None:
        given, logs = config.workerinput, ExitStack()  # type: ignore[attr-defined]
        self.record = RunRecord.model_validate_json(given["harness_record"])
        """This worker's own part of it."""
        self.folder, self._lab = RunFolder(lab.results_dir / self.record.id), lab
        self._exchange, self._name = Path(given["harness_exchange"]), given["workerid"]
        self._next_figures, self._signals = 0.0, StopSignals(config)
        logs.enter_context(log.written_to(self.folder.path))
        logs.enter_context(log.shown(lambda line: self._send(_SHOWN, line), config.get_verbosity()))
        config.add_cleanup(logs.close)
        threading.Thread(target=self._watch, args=[os.getppid()], daemon=True).start()

    @cached_property
    def baselines(self) -> Baselines:
        return baselines_of(self._lab, self.folder)

    def add(self, update: Update) -> None:
        self.record.add(update)
        self._send(_UPDATES, update.model_dump(mode="json"))

    def update(self, target: Target, progress: Progress, *, simulated: bool) -> None:
        """Each new stage, and of a stream's many batches one a second."""
        if not progress.total or time.monotonic() > self._next_figures:
            self._next_figures = time.monotonic() + 1 if progress.total else 0
            with suppress(RigError):
                self._send(_SHOWN, [target, progress, simulated])

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """The controller collects nothing, and must know each test's board if a worker dies."""
        self._send(_COLLECTED, {i.nodeid: attachment_for(i).model_dump() for i in session.items})

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        if (self._exchange / _STOP_SOON).exists():
            item.session.shouldstop = "stopping after a failure on another board"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        try:
            return (yield)
        except pytest.exit.Exception:  # xdist would take it for a worker that lost its tests
            raise KeyboardInterrupt from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._signals.received = True  # the controller's order to stop may be yet to come
        self._signals.ignore()
        yield

    def _send(self, channel: str, message: object) -> None:
        try:
            with (self._exchange / f"{self._name}.{channel}").open("a") as file:
                file.write(json.dumps(message) + "\n")
        except OSError as error:
            raise RigError(
                f"{self._exchange} cannot be written: {error}", "Free some space there."
            ) from error

    def _watch(self, parent: int) -> None:
        while os.getppid() == parent and not (self._exchange / _STOP_NOW).exists():
            time.sleep(_POLL_S)
        if os.getppid() != parent:  # it was killed, and so cannot clean up
            shutil.rmtree(self._exchange, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGINT)


class Controller:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._recorder = recording, recording.recorder
        self._exchange = Path(tempfile.mkdtemp(prefix="pynq-harness-workers-"))
        self._read: dict[Path, int] = {}
        self._tests: dict[str, Attachment] | None = None
        self._has_crashed = False
        self._over = threading.Event()
        self._relay = threading.Thread(target=self._relay_progress, daemon=True)

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["harness_record"] = self._recorder.record.model_dump_json()
        node.workerinput["harness_exchange"] = str(self._exchange)

    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        """No test has been handed out yet, so a refusal here comes before any board is touched."""
        if self._tests is None:
            listed = next(self._received(f"{node.gateway.id}.{_COLLECTED}"))
            self._tests = {nodeid: Attachment(**fields) for nodeid, fields in listed.items()}
            self._recording.begin(
                [Target(t.board, t.design) for t in self._tests.values() if t.board]
            )
            self._recording.expected_tests = len(self._tests)
            self._relay.start()

    def pytest_handlecrashitem(self, crashitem: str, report: pytest.TestReport) -> None:
        self._has_crashed = True
        tests = self._tests or {}
        attachment = tests.get(crashitem) or tests[crashitem.rpartition("@")[0]]
        attachment.model_copy(update={"blame": "rig"}).put_on(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self) -> Generator[None]:
        self._take_updates()
        yield
        config = self._recording.config
        if config.option.maxfail and self._recording.failures >= config.option.maxfail:
            (self._exchange / _STOP_SOON).touch()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with self._recording.progress.showing(beside_tests=True):
            try:
                return (yield)
            finally:
                (self._exchange / _STOP_NOW).touch()
                self._over.set()
                if self._relay.is_alive():
                    self._relay.join()

    def pytest_sessionfinish(self) -> None:
        """By now xdist has seen its workers end."""
        self._take_updates()
        if self._has_crashed and not self._recording.signals.received:
            why = RigError(
                "It did not run, because a worker crashed.", "See the test that it crashed in."
            )
            cases = [test.as_case("error", str(why)) for test in (self._tests or {}).values()]
            self._recorder.add(Update(tests=cases))  # those that did run stay as they are

    def pytest_unconfigure(self) -> None:
        shutil.rmtree(self._exchange, ignore_errors=True)

    def _take_updates(self) -> None:
        with self._recorder.lock:
            for update in self._received(f"*.{_UPDATES}"):
                self._recorder.add(Update.model_validate(update))

    def _relay_progress(self) -> None:
        display = self._recording.progress
        while not self._over.wait(_POLL_S):
            self._take_updates()
            for shown in self._received(f"*.{_SHOWN}"):
                if isinstance(shown, str):
                    display.write(shown)
                else:
                    display.update(Target(*shown[0]), Progress(*shown[1]), simulated=shown[2])

    def _received(self, files: str) -> Iterator[Any]:
        for file in self._exchange.glob(files):
            with file.open("rb") as lines:
                lines.seek(self._read.get(file, 0))
                for line in filter(lambda line: line.endswith(b"\n"), lines):
                    self._read[file] = self._read.get(file, 0) + len(line)
                    yield json.loads(line)
