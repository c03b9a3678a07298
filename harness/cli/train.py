"""`harness train`."""

import importlib.util
import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer

from harness.cli.options import Json
from harness.errors import UsageError


def train(
    network: Annotated[
        Literal["c", "f"],
        typer.Argument(case_sensitive=False, help="c is the paper's Table 1, f its Table 2."),
    ],
    dataset: Annotated[
        str, typer.Option(help="GTSRB's training set: a zip, a folder, or `gtsrb` once fetched.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="The QONNX file to write.")],
    recipe_name: Annotated[
        Literal["ours", "paper"], typer.Option("--recipe", help="docs/networks.md describes both.")
    ] = "ours",
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Default: 100, or the paper's 570 with its recipe.")
    ] = None,
    images_per_class: Annotated[
        int, typer.Option(min=1, help="What the paper's recipe fills each class up to.")
    ] = 10_000,
    all_tracks: Annotated[
        bool, typer.Option("--all-tracks", help="Hold no tracks out for validation.")
    ] = False,
    device: Annotated[Literal["auto", "cpu", "cuda"], typer.Option()] = "auto",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    as_json: Json = False,
) -> None:
    """Train one of the paper's XNOR networks. The same command resumes a stopped training."""
    if not importlib.util.find_spec("torch"):
        raise UsageError(
            "Training needs PyTorch, which is not installed.",
            'In the checkout, run: pip install ".[train]"',
        )
    from rich.console import Console
    from rich.progress import Progress

    from harness.data.choose import open_training_set
    from harness.xnor.train.export import to_qonnx
    from harness.xnor.train.fit import Epoch, Recipe, choose_device, fit

    is_papers, chosen_device = recipe_name == "paper", choose_device(device)
    epochs = epochs or (570 if is_papers else 100)
    recipe = Recipe(network, epochs, seed, all_tracks, images_per_class if is_papers else None)
    images = open_training_set(dataset)
    out.parent.mkdir(parents=True, exist_ok=True)
    checkpoint = out.with_suffix(".checkpoint")
    console = Console(stderr=True, highlight=False)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task(f"Training {network.upper()}")

        def show_step(step: int, steps: int) -> None:
            progress.update(task, completed=step, total=steps)

        def show_epoch(epoch: Epoch) -> None:
            accuracy = epoch.validation_accuracy
            validation = "has no tracks" if accuracy is None else f"{accuracy:.2%}"
            console.print(
                f"epoch {epoch.number}/{epochs}: loss {epoch.loss:.3f}, "
                f"validation {validation}, {epoch.seconds:.0f} s"
            )

        trained = fit(recipe, images, checkpoint, chosen_device, show_step, show_epoch)

    figures = {
        "recipe": recipe_name,
        **asdict(recipe),
        "training_images": trained.training_images,
        "validation_images": trained.validation_images,
        "validation_accuracy": trained.epochs[-1].validation_accuracy,
        "training_s": round(sum(epoch.seconds for epoch in trained.epochs)),
    }
    out.write_bytes(to_qonnx(trained.model, {"training": json.dumps(figures)}).SerializeToString())
    typer.echo(json.dumps(figures) if as_json else f"Wrote {out}.")
