"""`harness evaluate`."""

import json
from typing import Annotated, Literal

import typer

from harness.cli.opening import dataset_or_synthetic
from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, DatasetName, Json, Settings


def evaluate(
    design: str,
    dataset: DatasetName = None,
    engine: Annotated[
        Literal["golden", "xnor"],
        typer.Option(help="The design's reference, or XNOR and popcount."),
    ] = "golden",
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor fill the cache.")
    ] = False,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Measure a design's accuracy on this machine, with no board."""
    from harness.config.lab import LabConfig
    from harness.designs import evaluation

    lab = LabConfig(boards_file.absolute(), settings or ())
    config = lab.design(design)
    images = dataset_or_synthetic(lab, dataset)
    found = evaluation.evaluate(config, images, engine, cache=not no_cache)
    if as_json:
        about = {
            "design": design,
            "engine": engine,
            "dataset": images.name,
            "synthetic": images.synthetic,
        }
        typer.echo(json.dumps(about | found._asdict()))
        return
    right = (
        ("no classifier" if images.labelled else "no labels")
        if found.accuracy is None
        else f"{found.correct:,} correct, accuracy {found.accuracy:.2%}"
    )
    typer.echo(f"{design} on {images.name}: {found.images:,} images, {right}")
    if found.images_per_s:
        typer.echo(
            f"The {engine} engine alone: {found.images_per_s:,.0f} images/s, over "
            f"{found.timed_images:,} images"
        )
    if images.synthetic:
        typer.echo("The data is a synthetic stand-in. `harness fetch` gets GTSRB.")
