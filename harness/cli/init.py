"""`harness init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(help="Where the lab goes.")] = Path(),
    package: Annotated[
        Path | None, typer.Option(help="Start from this FINN deploy folder, or its zip.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Its model, if FINN's intermediate_models is not beside it.")
    ] = None,
) -> None:
    """Start a lab: a boards file and the suites, with the shipped designs or your own."""
    from harness.designs.new_lab import create_lab

    for name in create_lab(folder, package, model):
        typer.echo(f"wrote {folder / name}")
    data = " --dataset PATH" if package else ""
    typer.echo(f"\nNext: cd {shlex.quote(str(folder))} && pytest suites/ --board zcu104-01{data}")
