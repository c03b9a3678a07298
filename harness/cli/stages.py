"""`harness stages`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from harness.cli.opening import dataset_or_synthetic
from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, DatasetName, Json, Settings
from harness.errors import UsageError
from harness.record.text import printable

if TYPE_CHECKING:
    from collections.abc import Sequence

    from harness.diagnose.stages.check import CheckedStage

_IMAGES_SHOWN = 10


def stages(
    design: str,
    dataset: DatasetName = None,
    images: Annotated[
        int | None, typer.Option(min=1, help="A fixed choice of so many. Default: all.")
    ] = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Run the dataset through FINN's intermediate models, and name a step that changes answers."""
    from harness.config.lab import LabConfig
    from harness.diagnose.stages.check import check_stages, files_of

    lab = LabConfig(boards_file.absolute(), settings or ())
    config = lab.design(design)
    files = files_of(design, config)
    whole = dataset_or_synthetic(lab, dataset)
    chosen = whole.subset(images) if images else whole
    reference = config.model.name if config.model else "the first stage"
    width = max(len(file.path.stem) for file in files)
    checked = []
    if not as_json:
        _say(f"{design} on {chosen.name}: {len(chosen):,} images, against {reference}\n")
        _say(f"{'stage':<{width}}  mismatches")
    for stage in check_stages(config, files, chosen):
        checked.append(stage)
        if not as_json:
            _say(_row(stage, width))

    changing = [stage for stage in checked if stage.change]
    if as_json:
        about = {"design": design, "dataset": chosen.name, "synthetic": chosen.synthetic}
        found = {
            "images": len(chosen),
            "reference": reference,
            "first_change": changing[0].file.path.stem if changing else None,
            "stages": [_figures(stage, chosen.names) for stage in checked],
        }
        typer.echo(json.dumps(about | found))
    else:
        _conclude(checked, chosen.names)
        if chosen.synthetic:
            _say("The data is a synthetic stand-in. `harness fetch` gets GTSRB.")
    if changing or any(stage.mismatching for stage in checked):
        raise typer.Exit(1)
    if left_out := [stage for stage in checked if stage.trouble]:
        raise UsageError(
            f"{len(left_out)} of {len(checked)} stages could not be run, so they are not checked.",
            "Copy the whole intermediate_models folder, and see the cause beside each stage.",
        )


def _say(line: str) -> None:
    typer.echo(printable(line))


def _row(stage: "CheckedStage", width: int) -> str:
    name = f"{stage.file.path.stem:<{width}}"
    if stage.trouble:
        return f"{name}  {'not run':>10}  {stage.trouble}"
    notes = []
    if stage.change:
        notes.append("changes answers")
    if stage.basis == "classes":
        notes.append("only classes could be compared")
    return f"{name}  {len(stage.mismatching):>10,}  {'; '.join(notes)}".rstrip()


def _conclude(checked: list["CheckedStage"], names: "Sequence[str]") -> None:
    _say("")
    for stage in checked:
        if change := stage.change:
            place = f"It departs from {change.since}"
            if change.culprit:
                place += f" at {change.culprit}. {change.culprit.overflow or ''}"
            else:
                place += " in a scale or a shift of its scores, or in the choice of the class."
            shown = [names[image] for image in change.images[:_IMAGES_SHOWN]]
            if more := len(change.images) - len(shown):
                shown.append(f"and {more:,} more")
            _say(
                f"{stage.file.path.stem} changes the answers to {len(change.images):,} of the "
                f"images: {', '.join(shown)}.\n{place.strip()}"
            )
    if not any(stage.change or stage.trouble or stage.mismatching for stage in checked):
        _say(f"All {len(checked)} stages agree.")
    if guessed := [stage.file.path.stem for stage in checked if not stage.file.is_recorded]:
        which = "the stages" if len(guessed) == len(checked) else ", ".join(guessed)
        _say(f"The order is a guess: no build_dataflow.log or time_per_step.json lists {which}.")


def _figures(stage: "CheckedStage", names: "Sequence[str]") -> dict[str, Any]:
    figures: dict[str, Any] = {
        "name": stage.file.path.stem,
        "mismatches": None if stage.trouble else len(stage.mismatching),
        "mismatching": [names[image] for image in stage.mismatching],
        "compared_by": stage.basis,
        "not_run": stage.trouble,
        "order_recorded": stage.file.is_recorded,
        "change": None,
    }
    if change := stage.change:
        place = change.culprit._asdict() if change.culprit else {}
        images = [names[image] for image in change.images]
        unplaced = dict.fromkeys(("node", "layer", "overflow"))
        figures["change"] = {"since": change.since, "images": images} | unplaced | place
    return figures
