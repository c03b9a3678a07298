"""The header, and progress: a live bar on a terminal, plain lines in a log."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest
from rich.console import Console
from rich.progress import BarColumn, TaskID, TextColumn
from rich.progress import Progress as Bars

from harness.measure.progress import Progress
from harness.record.run import RunRecord
from harness.record.target import Target
from harness.record.text import marked, printable

_LOG_EVERY_S = 10


class ProgressDisplay:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._plugins = config, config.pluginmanager
        self._verbose = config.get_verbosity() > 0
        self._may_draw = False
        self._shown = ExitStack()
        self._bars: Bars | None = None
        self._tasks: dict[str, TaskID] = {}
        self._logged: dict[Target, tuple[str, float]] = {}

    @property
    def is_live(self) -> bool:
        return self._bars is not None

    def header(self, record: RunRecord) -> None:
        boards = [marked(name, simulated=record.is_simulated(name)) for name in record.boards]
        if self._plugins.has_plugin("dsession") and sys.stdout.isatty():
            self.write("")  # xdist is in the middle of its own line
        self.write(f"boards:  {', '.join(boards)}")
        if record.designs:
            self.write(
                f"designs: {', '.join(f'{n} ({b.kind})' for n, b in record.designs.items())}"
            )
        if data := record.dataset:
            stand_in = " (a stand-in: `harness fetch` gets GTSRB)" if data.synthetic else ""
            partial = " (partial)" if data.partial else ""
            self.write(f"data:    {data.name}, {data.images:,} images{partial}{stand_in}")

    @contextmanager
    def showing(self, *, beside_tests: bool = False) -> Iterator[None]:
        """Around a wait for a board, in which pytest would otherwise capture all output.

        Or around a whole run, `beside_tests` that workers run.
        """
        is_listing_tests = beside_tests and self._verbose
        self._may_draw = not is_listing_tests
        with self._shown:
            if capture := self._plugins.get_plugin("capturemanager"):
                self._shown.enter_context(capture.global_and_fixture_disabled())
            try:
                yield
            finally:
                self._bars, self._tasks, self._may_draw = None, {}, False

    def update(self, target: Target, progress: Progress, *, simulated: bool) -> None:
        place = marked(target, simulated=simulated)
        figures = [printable(progress.stage)]
        figures += [f"{progress.images:,}/{progress.total:,} images"] if progress.total else []
        figures += [f"{progress.fps:,.1f} fps"] if progress.fps else []
        figures += [f"{progress.watts:.2f} W"] if progress.watts else []
        if self._may_draw and sys.stdout.isatty():
            bars = self._bars = self._bars or self._start_bars()
            if target.board not in self._tasks:
                self._tasks[target.board] = bars.add_task("", total=None, figures="")
            bars.update(
                self._tasks[target.board],
                description=place,
                completed=progress.images,
                total=progress.total,
                figures="  ".join(figures),
            )
            return
        stage, logged_at = self._logged.get(target, ("", 0.0))
        if stage != progress.stage or time.monotonic() > logged_at + _LOG_EVERY_S:
            self._logged[target] = (progress.stage, time.monotonic())
            self.write(f"{place}: {', '.join(figures)}")

    def _start_bars(self) -> Bars:
        if terminal := self._plugins.get_plugin("terminalreporter"):
            terminal.ensure_newline()
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(24),
            TextColumn("{task.fields[figures]}", markup=False),
        )
        bars = Bars(
            *columns, console=Console(file=sys.stdout), transient=True, refresh_per_second=4
        )
        return self._shown.enter_context(bars)

    def write(self, line: str) -> None:
        if terminal := self._plugins.get_plugin("terminalreporter"):
            # xdist's dots leave a line open without telling the reporter.
            terminal.ensure_newline()
            is_open = self._config.get_terminal_writer().width_of_current_line > 0
            terminal.write_line(printable(f"\n{line}" if is_open else line))
            terminal.flush()
