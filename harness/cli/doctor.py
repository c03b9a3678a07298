"""`harness doctor`."""

import json
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import (
    DEFAULT_BOARDS_FILE,
    Boards,
    BoardsFile,
    DatasetName,
    Designs,
    Json,
    Settings,
)

_COLOURS = {"ok": "green", "note": "yellow", "failed": "red"}
_INDENT = " " * 22


def doctor(
    boards: Boards = None,
    designs: Designs = None,
    dataset: DatasetName = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    save: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Record one board's sensors, versions, memory and clocks, as JSON.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check boards, designs and data without flashing, and give the fix for each failure."""
    from harness.record.text import printable
    from harness.session.doctor import examine
    from harness.session.lab import Lab

    lab = Lab(
        boards_file,
        board=boards or "all",
        design=designs or (),
        set=settings or (),
        dataset=dataset,
    )
    checks, subject = [], None
    for check in examine(lab, save):
        checks.append(check)
        if as_json:
            continue
        if check.subject != subject:
            typer.secho(subject := check.subject, bold=True)
        status = typer.style(f"{check.status:<7}", _COLOURS[check.status])
        text = printable(f"{check.text}\nFix: {check.fix}" if check.fix else check.text)
        typer.echo(f"  {status}{check.step:<13}{textwrap.indent(text, _INDENT).lstrip()}".rstrip())
    if as_json:
        listed = [{k: printable(v) for k, v in check._asdict().items()} for check in checks]
        typer.echo(json.dumps({"findings": listed}))
    if any(check.status == "failed" for check in checks):
        raise typer.Exit(1)
