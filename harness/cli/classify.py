"""`harness classify`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import Json, Settings


def classify(
    images: Annotated[
        list[Path],
        typer.Argument(metavar="IMAGE...", help="Each shows one sign, which fills most of it."),
    ],
    design: Annotated[
        str | None, typer.Option(help="Default: the board's first, or the lab's.")
    ] = None,
    board: Annotated[str | None, typer.Option(help="Default: this machine's processor.")] = None,
    boards_file: Annotated[
        Path | None, typer.Option(help="Default: boards.toml, or else the shipped lab.")
    ] = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Name the signs in image files, with the XNOR engine or on a board."""
    from harness.designs.new_lab.folder import SHIPPED
    from harness.record.text import printable
    from harness.session.classifying import classify_files

    lab = boards_file or next(filter(Path.exists, (Path("boards.toml"), SHIPPED / "boards.toml")))
    found = classify_files(images, lab.absolute(), settings or (), design, board)
    answers = list(zip(map(str, images), found.classes, found.names, strict=True))
    if as_json:
        listed = [dict(zip(("image", "class", "name"), each, strict=True)) for each in answers]
        about = {"design": found.design, "board": board, "simulated": found.simulated}
        typer.echo(json.dumps(about | {"images": listed}))
        return
    for image, number, name in answers:
        typer.echo(
            printable(f"{image}: {name} (class {number}){' [simulated board]' * found.simulated}")
        )
