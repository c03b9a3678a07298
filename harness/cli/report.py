"""`harness report`, `table` and `paper`."""

import json
from typing import Annotated, Literal

import typer

from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, Json, ResultsDir, Run
from harness.cli.stored import SpeedUpOver, console, run_folders, warn_of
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
    names: Annotated[
        str | None,
        typer.Option(
            "--columns",
            metavar="A,B,...",
            help='Such as design,fps,lut, or "all". Default: those that fit a page.',
        ),
    ] = None,
    speed_up_over: SpeedUpOver = None,
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    as_json: Json = False,
) -> None:
    """Print mean, deviation and count over runs, as a table for your own paper."""
    from harness.record.folder import csv_text, open_run
    from harness.report import pooled, pooled_table
    from harness.report.points import baseline_of, points_of, without_speed

    folders = run_folders(boards_file, results_dir)
    points = points_of(open_run(name, *folders) for name in runs)
    warn_of([*pooled.left_out(points), *without_speed(points)])
    rows = pooled.pool(points, baseline_of(points, speed_up_over))
    columns = None if names is None else pooled_table.columns_named(rows, names)
    if as_json or form == "csv":
        rows = pooled_table.only(rows, columns) if columns else rows
        text = csv_text(list(rows[0]), (list(row.values()) for row in rows))
        typer.echo(json.dumps({"rows": rows}) if as_json else text, nl=as_json)
        return
    if columns is None:
        columns, too_wide = pooled_table.columns_for_a_page(rows)
        if too_wide:
            warn_of([f"{', '.join(too_wide)}, to fit a page. --columns chooses others"])
    shown = pooled_table.as_table(rows, columns)
    typer.echo(shown.latex() if form == "latex" else shown.markdown(), nl=False)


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
