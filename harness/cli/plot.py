"""`harness plot`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, Json, ResultsDir
from harness.cli.stored import SpeedUpOver, run_folders, warn_of
from harness.errors import UsageError
from harness.record.text import printable


class Form(StrEnum):
    PDF = "pdf"
    SVG = "svg"
    PNG = "png"


def plot(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Default: the latest run.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(file_okay=False, help="Default: plots/ in the folder of the last run named."),
    ] = None,
    forms: Annotated[
        list[Form] | None,
        typer.Option("--format", case_sensitive=False, help="It may be repeated. Default: pdf."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="CHART", help="Such as fps-vs-clock. It may be repeated."),
    ] = None,
    width: Annotated[
        float | None, typer.Option(help="In inches, from 2.5 to 20. Default: 3.4, one column.")
    ] = None,
    speed_up_over: SpeedUpOver = None,
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    as_json: Json = False,
) -> None:
    """Draw every chart that the runs allow, as files for your own paper."""
    from harness.record.folder import RunFolder, open_run
    from harness.report.drawing import picture
    from harness.report.plots import charts_by_name, usual_width_in
    from harness.report.points import points_of, without_speed

    if width is not None and not 2.5 <= width <= 20:
        raise UsageError(f"--width cannot be {width:g}.", "Give 2.5 to 20 inches.")
    folders = run_folders(boards_file, results_dir)
    # A run's own folder has the tables that its copy in the history lacks.
    stored = [open_run(name, *reversed(folders)) for name in runs or ["latest"]]
    warn_of(without_speed(points_of(stored)))
    charts = charts_by_name(stored, speed_up_over)
    kinds = list(dict.fromkeys(chart.kind for chart in charts.values()))
    if not charts:
        raise UsageError("These runs have no measurement to draw.", "Name other runs.")
    if lacking := [kind for kind in only or () if kind not in kinds]:
        raise UsageError(
            f"These runs allow no chart {lacking[0]}.", f"They allow {', '.join(kinds)}."
        )
    folder, files = RunFolder(out or stored[-1][0].path / "plots"), []
    for name, chart in charts.items():
        if only and chart.kind not in only:
            continue
        for form in dict.fromkeys(forms or [Form.PDF]):
            folder.write(f"{name}.{form}", picture(chart, form, width or usual_width_in(chart)))
            files.append(printable(str(folder.path / f"{name}.{form}")))
    typer.echo(json.dumps({"files": files}) if as_json else "\n".join(files))
