"""A sweep's progress on standard error: a live line for each board, or plain lines in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

from harness.measure.progress import Progress
from harness.record.run import RunRecord
from harness.record.target import Target
from harness.record.text import marked, printable
from harness.session.sweep.board import OnStep


@contextmanager
def showing_progress(record: RunRecord) -> Iterator[OnStep]:
    console = Console(stderr=True, soft_wrap=True)
    stages: dict[str, tuple[Target, str]] = {}
    lines: dict[str, str] = {}

    def on_step(target: Target, progress: Progress, simulated: bool) -> None:
        done = sum(point.outcome != "not measured" for point in record.points)
        count = f"{done} done" if record.searches else f"{done}/{len(record.points)} done"
        line = f"[{count}] {marked(target, simulated=simulated)}: {progress.stage}"
        point = record.point_of(target)
        has_ended = point is not None and point.outcome != "not measured"
        is_new = stages.get(target.board) != (target, progress.stage)
        stages[target.board] = target, progress.stage
        if is_new and (has_ended or not console.is_terminal):
            console.print(Text(printable(line)))
        if progress.total:
            line += f", {progress.images:,}/{progress.total:,} images"
        lines[target.board] = printable(line)

    def drawn() -> Text:
        return Text("\n".join(list(lines.values())))

    if console.is_terminal:
        with Live(console=console, transient=True, get_renderable=drawn):
            yield on_step
    else:
        yield on_step
