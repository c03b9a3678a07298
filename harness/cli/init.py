"""`harness init`."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import DatasetName

_WIDTH = 100


def init(
    folder: Annotated[Path, typer.Argument(help="Where the lab goes.")] = Path(),
    package: Annotated[
        Path | None,
        typer.Option(help="FINN's deploy folder, its zip or its output folder; or hls4ml's."),
    ] = None,
    bitstream: Annotated[
        Path | None, typer.Option(help="A plain .bit with its .hwh, or one .bit of the package.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="The ONNX model. With no build, the lab rehearses it.")
    ] = None,
    golden: Annotated[
        str | None,
        typer.Option(help="Another reference: file.py:function, or a .npy or .csv of outputs."),
    ] = None,
    dataset: DatasetName = None,
) -> None:
    """Start a lab: a boards file and the suites, with the shipped designs or your own."""
    from harness.designs.new_lab.draft import BOARD, Sources
    from harness.designs.new_lab.folder import create_lab

    lab = create_lab(folder, Sources(package, bitstream, model, golden, dataset))
    for name in lab.files:
        typer.echo(f"wrote {folder / name}")
    for note in lab.notes:
        typer.echo("\n" + textwrap.fill(note, _WIDTH, break_long_words=False))
    if lab.refusal:
        typer.echo(f"\nThe lab cannot run yet. {lab.refusal}")
    data = " --dataset PATH" if (package or bitstream or model) and not dataset else ""
    typer.echo(f"\nNext: cd {shlex.quote(str(folder))} && pytest suites/ --board {BOARD}{data}")
