"""`harness report`, `table` and `paper`."""

import json
from typing import Annotated, Literal

import typer

from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, Json, ResultsDir, Run
from harness.cli.stored import console, run_folders, warn_of
from harness.hidden import masked


def report(
    run: Run = "latest",
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
) -> None:
    """Build a run's report.html, junit.xml and metrics.txt again, from its folder."""
    from harness.history.entries import read_history
    from harness.record.folder import open_run
    from harness.report.files import write_reports

    folders = run_folders(boards_file, results_dir)
    folder, record = open_run(run, *reversed(folders))
    history = folders[0] if folders[1:] else folder.path.resolve().parent
    write_reports(folder, record, read_history(history))
    typer.echo(masked(f"Wrote {folder.path / 'report.html'}."))


def table(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs' ids or folders.")],
    form: Annotated[
        Literal["markdown", "latex", "csv"], typer.Option("--format", case_sensitive=False)
    ] = "markdown",
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    as_json: Json = False,
) -> None:
    """Print mean, deviation and count over runs, as a table for your own paper."""
    from harness.record.folder import csv_text, open_run
    from harness.report.pooled import as_table, pool

    folders = run_folders(boards_file, results_dir)
    left_out = list[str]()
    rows = pool((open_run(name, *folders)[1] for name in runs), left_out)
    warn_of(left_out)
    if as_json:
        typer.echo(json.dumps({"rows": rows}))
    elif form == "csv":
        typer.echo(csv_text(list(rows[0]), (list(row.values()) for row in rows)), nl=False)
    else:
        typer.echo(
            as_table(rows).latex() if form == "latex" else as_table(rows).markdown(), nl=False
        )


def paper(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: all stored runs.")
    ] = None,
    form: Annotated[
        Literal["console", "markdown"], typer.Option("--format", case_sensitive=False)
    ] = "console",
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    as_json: Json = False,
) -> None:
    """Print the paper's Tables 3 to 6 beside the figures of your own runs."""
    from harness.history.entries import readable_runs
    from harness.record.folder import open_run
    from harness.xnor.paper.tables import paper_tables

    folders, damaged = run_folders(boards_file, results_dir), list[str]()
    named = [open_run(name, *folders)[1] for name in runs or ()]
    tables = paper_tables(named or readable_runs(folders[0], damaged))
    warn_of(damaged)
    if as_json:
        typer.echo(json.dumps({"tables": [each._asdict() for each in tables]}))
    elif form == "markdown":
        typer.echo("\n".join(each.markdown() for each in tables), nl=False)
    else:
        console().print(*tables)
