"""A dataset through each intermediate model of a build."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig, StreamConfig
from harness.data.dataset import Dataset
from harness.designs.host_side import host_side
from harness.diagnose.stages.culprit import Culprit, find_culprit
from harness.diagnose.stages.order import StageFile, stage_files
from harness.diagnose.stages.stage import Basis, Stage, StageAnswers, difference, open_stage
from harness.errors import UsageError
from harness.golden.graph import datatype_range

_IMAGES_TRIED = 16


class Change(NamedTuple):
    since: str
    """The last model before this one that could be run."""
    images: NDArray[np.intp]
    culprit: Culprit | None


class CheckedStage(NamedTuple):
    file: StageFile
    mismatching: Sequence[int] = ()
    """Against the design's `model`, or else the first stage."""
    basis: Basis | None = None
    change: Change | None = None
    trouble: str | None = None
    """Why it could not be run."""


def files_of(name: str, config: DesignConfig) -> list[StageFile]:
    if config.stages is None:
        raise UsageError(
            f"Design {name} has no `stages`.",
            f"Set designs.{name}.stages to the intermediate_models folder of FINN's build.",
        )
    return stage_files(config.stages)


def check_stages(
    config: DesignConfig, files: list[StageFile], dataset: Dataset
) -> Iterator[CheckedStage]:
    golden = host_side(_before_the_bitstream(config), dataset)
    pixels, board = golden.pixels(dataset), golden.reference.inputs
    before: tuple[Stage, StageAnswers] | None = None
    expected = known = None
    if golden.model and config.model:
        known = Stage(config.model.name, golden.model, board)
        _require_whole_inputs(known, pixels)
        expected = known.answers(pixels, cache=True)
        # Where the model is itself a stage, the steps before it cannot have changed its answers.
        content = config.model.read_bytes()
        if not any(_has_content(file, content) for file in files):
            before = known, expected
    for file in files:
        try:
            stage = open_stage(file.path, pixels, board, known)
            answers = stage.answers(pixels, cache=True)
        except UsageError as error:
            yield CheckedStage(file, trouble=error.cause)
            continue
        expected, change = expected or answers, None
        found = difference(expected, answers)
        if before:
            earlier, its_answers = before
            changed = difference(its_answers, answers).images
            # A stage that ends at the sums can hide what a later one does to the classes.
            if not len(changed) and its_answers.is_bare:
                changed = np.setdiff1d(found.images, difference(expected, its_answers).images)
            if len(changed):
                culprit = find_culprit(earlier, stage, pixels, changed)
                change = Change(earlier.name, changed, culprit)
        yield CheckedStage(file, found.images.tolist(), found.basis, change)
        before, known = (stage, answers), stage


def _require_whole_inputs(model: Stage, pixels: NDArray[Any]) -> None:
    """Otherwise the first stage would be blamed for a mistake in the boards file."""
    datatype = model.model.graph.datatypes.get(model.model.graph.input)
    if datatype_range(datatype) and (model.inputs(pixels[:_IMAGES_TRIED]) % 1.0).any():
        raise UsageError(
            f"The input of {model.name} is {datatype}, and the design gives it fractions.",
            "Remove `input_range`, since this model does its own scaling.",
        )


def _has_content(file: StageFile, content: bytes) -> bool:
    try:
        return file.path.stat().st_size == len(content) and file.path.read_bytes() == content
    except OSError:
        return False


def _before_the_bitstream(config: DesignConfig) -> DesignConfig:
    """FINN's package, which declares the input's type, is the last thing that a build writes."""
    if config.kind != "finn" or (config.package and config.package.exists()):
        return config
    # Floats hold whatever the images are. A range is given for bytes.
    stream = StreamConfig(input="UINT8" if config.input_range else "FLOAT32")
    return config.model_copy(update={"package": None, "stream": stream})
