"""`harness history`, `compare` and `accept`."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import (
    DEFAULT_BOARDS_FILE,
    Boards,
    BoardsFile,
    Designs,
    Json,
    ResultsDir,
    Run,
)
from harness.cli.stored import console, run_folders, warn_of
from harness.errors import UsageError

if TYPE_CHECKING:
    from harness.history.comparison import Flip


def history(
    boards: Boards = None,
    designs: Designs = None,
    series: Annotated[str | None, typer.Option(help="Default: each series.")] = None,
    as_csv: Annotated[
        bool, typer.Option("--csv", help="Print every run's figures as CSV.")
    ] = False,
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    as_json: Json = False,
) -> None:
    """Show the trends over stored runs, for each board and design."""
    from harness.history.entries import read_history
    from harness.history.frame import rows_of
    from harness.record.folder import csv_text
    from harness.report.trends import trend_tables

    folder = run_folders(boards_file, results_dir)[0]
    stored = read_history(folder)
    warn_of(stored.damaged)
    entries = [
        entry
        for entry in stored.entries
        if _is_chosen(entry.lineage.board, boards)
        and _is_chosen(entry.lineage.design, designs)
        and series in (None, entry.lineage.series)
    ]
    if as_json:
        typer.echo(json.dumps({"runs": rows_of(entries), "damaged": stored.damaged}, default=str))
    elif not entries:
        raise UsageError(
            f"{folder} has no {'such ' * bool(stored.entries)}measurement.",
            "Check --board, --design and --series, or name another --results-dir.",
        )
    elif as_csv:
        rows = rows_of(entries)
        header = list(dict.fromkeys(key for row in rows for key in row))
        typer.echo(csv_text(header, ([row.get(key) for key in header] for row in rows)), nl=False)
    else:
        console().print(*trend_tables(entries))


def compare(
    before: Run,
    after: Run = "latest",
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    as_json: Json = False,
) -> None:
    """Show what changed between two runs: figures, hashes, versions and answers."""
    from harness.history.comparison import compare_runs
    from harness.history.frame import rows_of
    from harness.record.folder import open_run
    from harness.report.trends import difference_tables

    old, new = (open_run(name, *run_folders(boards_file, results_dir)) for name in (before, after))
    differences = compare_runs(old, new)
    if as_json:
        listed = [
            dict(zip(("before", "after"), rows_of(each[:2]), strict=True))
            | {"changed": each.facts, "flipped": _listed(each.flips)}
            for each in differences
        ]
        typer.echo(json.dumps({"differences": listed}, default=str))
    else:
        names = new[1].dataset.class_names if new[1].dataset else []
        console().print(*(t for each in differences for t in difference_tables(each, names)))


def accept(
    run: Run = "latest",
    boards: Boards = None,
    designs: Designs = None,
    reason: Annotated[str, typer.Option(help="Why the change is meant; kept in the file.")] = "",
    pin: Annotated[
        bool, typer.Option("--pin", help="Compare with this run alone from now on.")
    ] = False,
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
) -> None:
    """Accept a deliberate change: the baseline starts anew at this run, in baseline.json."""
    from harness.config.lab import LabConfig
    from harness.history import accepted
    from harness.record.folder import open_run

    LabConfig(boards_file.absolute())  # anywhere but beside it, nothing would read the file
    folders = run_folders(boards_file, results_dir)
    _, record = open_run(run, *folders)
    places = [
        result.target
        for result in record.results
        if _is_chosen(result.board, boards) and _is_chosen(result.design, designs)
    ]
    for entry in accepted.accept(boards_file.parent, folders[0], record, places, reason, pin=pin):
        typer.echo(
            f"{entry.lineage.place}: the baseline {'is' if pin else 'starts at'} {entry.run}."
        )
    typer.echo(f"Commit {boards_file.parent / accepted.FILE_NAME}.")


def _is_chosen(name: str, patterns: Sequence[str] | None) -> bool:
    globs = (part.strip() for listed in patterns or ["all"] for part in listed.split(","))
    return any(glob == "all" or fnmatchcase(name, glob) for glob in globs)


def _listed(flips: "Sequence[Flip] | None") -> list[dict[str, str]] | None:
    return None if flips is None else [flip._asdict() for flip in flips]
