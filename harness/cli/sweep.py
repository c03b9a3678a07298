"""`harness sweep`."""

import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from harness.cli.options import (
    DEFAULT_BOARDS_FILE,
    Boards,
    BoardsFile,
    DatasetName,
    Json,
    ResultsDir,
    Settings,
)
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.session.sweep.sweep import Sweep

_T = TypeVar("_T")
_Lists = list[str] | None
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_EXIT_STATUS = {"passed": 0, "failed": 1, "error": 1, "interrupted": 2}  # as pytest's


def sweep(
    designs: Annotated[
        list[str], typer.Argument(metavar="DESIGN...", help="Names, comma lists or globs.")
    ],
    boards: Boards = None,
    clock_mhz: Annotated[
        _Lists, typer.Option(metavar="LIST", help="Such as 50,100. Default: the design's own.")
    ] = None,
    batch: Annotated[
        _Lists, typer.Option(metavar="LIST", help="Such as 1,256. Default: the design's own.")
    ] = None,
    repeats: Annotated[int, typer.Option(help="How often each point is measured.")] = 1,
    find_max_clock: Annotated[
        bool,
        typer.Option("--find-max-clock", help="Find the highest clock at which all answers agree."),
    ] = False,
    up_to_mhz: Annotated[
        float | None, typer.Option(help="The clock that the search never exceeds.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="The least measuring time of a point. Default: 25.")
    ] = None,
    dataset: DatasetName = None,
    images: Annotated[int | None, typer.Option(help="Run only so many images.")] = None,
    series: Annotated[str, typer.Option(help="The history that the run belongs to.")] = "main",
    lock_timeout: Annotated[float, typer.Option(help="How long to wait for a board.")] = 600,
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Measure designs over clocks, batches and repeats, or find the highest working clock.

    Several boards share the points. In a search, each board finds its own highest clock.
    """
    from harness.cli.sweep_progress import showing_progress
    from harness.record.run import DEFAULT_SECONDS
    from harness.session.lab import Lab
    from harness.session.sweep.sweep import Sweep

    clocks, batches = _numbers("--clock-mhz", clock_mhz, float), _numbers("--batch", batch, int)
    if find_max_clock != (up_to_mhz is not None):
        raise UsageError(
            "--find-max-clock and --up-to-mhz go together, because a search overclocks the design.",
            "Give both, as in --find-max-clock --up-to-mhz 300.",
        )
    if find_max_clock and (clocks or batches[1:] or repeats != 1):
        raise UsageError(
            "--find-max-clock chooses its own clocks, and measures with one batch.",
            "Leave out --clock-mhz and --repeats, and give --batch one size at most.",
        )
    lab = Lab(
        boards_file,
        set=settings or (),
        dataset=dataset,
        images=images,
        seconds=DEFAULT_SECONDS if seconds is None else seconds,
        series=series,
        lock_timeout=lock_timeout,
        results_dir=results_dir,
    ).choosing(designs, boards or ())
    command = ["harness", *sys.argv[1:]]
    if up_to_mhz is None:
        run = Sweep.of_points(lab, clocks, batches, repeats, command)
    else:
        run = Sweep.for_max_clock(lab, up_to_mhz, next(iter(batches), None), command)
    with _until_stopped(), showing_progress(run.record) as on_step:
        run.run(on_step)
    _print(run, as_json=as_json)
    raise typer.Exit(_EXIT_STATUS[run.record.status])


def _numbers(option: str, lists: _Lists, kind: Callable[[str], _T]) -> list[_T]:
    try:
        return [kind(text) for listed in lists or () for text in listed.split(",")]
    except ValueError:
        raise UsageError(
            f"{option} cannot be {','.join(lists or ())!r}.",
            f"List {'whole ' if kind is int else ''}numbers with commas, as in {option} 50,100.",
        ) from None


@contextmanager
def _until_stopped() -> Iterator[None]:
    """Ctrl-C or SIGTERM ends the block. A second one would only cut the clean-up short."""

    def interrupt(*_: object) -> None:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    usual = {number: signal.signal(number, interrupt) for number in _STOP_SIGNALS}
    with suppress(KeyboardInterrupt):
        try:
            yield
        finally:
            for number, handler in usual.items():
                if signal.getsignal(number) is interrupt:
                    signal.signal(number, handler)


def _print(run: "Sweep", *, as_json: bool) -> None:
    from harness.cli.stored import console
    from harness.record.masking import masked_copy
    from harness.report.summary import summary
    from harness.report.sweep import point_as_json

    if not as_json:
        console().print(summary(run.record, run.folder))
        return
    record = masked_copy(run.record)
    shown = {
        "run": record.id,
        "folder": str(run.folder),
        "status": record.status,
        "problem": record.problem,
        "points": [point_as_json(record, point) for point in record.points],
    }
    searches = [search.model_dump() for search in record.searches]
    found = {"max_clock_mhz": run.max_clock_mhz, "searches": searches} if searches else {}
    typer.echo(json.dumps(shown | found))
