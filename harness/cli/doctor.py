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
    from harness.session.plan import Options, Plan

    plan = Plan(
        Options(boards_file.absolute(), boards or ["all"], designs or (), settings or (), dataset)
    )
    findings, subject = [], None
    for finding in examine(plan, save):
        findings.append(finding)
        if as_json:
            continue
        if finding.subject != subject:
            typer.secho(subject := finding.subject, bold=True)
        status = typer.style(f"{finding.status:<7}", _COLOURS[finding.status])
        text = printable(finding.text + f"\nFix: {finding.fix}" * bool(finding.fix))
        typer.echo(
            f"  {status}{finding.step:<13}{textwrap.indent(text, _INDENT).lstrip()}".rstrip()
        )
    if as_json:
        listed = [{k: printable(v) for k, v in found._asdict().items()} for found in findings]
        typer.echo(json.dumps({"findings": listed}))
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)
