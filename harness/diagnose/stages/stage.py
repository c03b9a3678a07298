"""One model of a build, with the input that it takes, and its answers in units that all share."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.cache import cached_array, content_key
from harness.data.layout import InputScale, arrange
from harness.designs.input_range import USUAL_RANGES
from harness.diagnose.stages.order import PARENT
from harness.errors import UsageError
from harness.golden.answers import classes_of
from harness.golden.graph import datatype_range
from harness.golden.last_layer import LastLayer, find_last_layer, score_tensor
from harness.golden.model import ENGINE_VERSION, OnnxModel
from harness.golden.runtime import RUNTIME_ERRORS

Basis = Literal["sums", "scores", "classes"]

_IMAGES_PER_CALL = 512
_PROBES = 16
_ROUNDING = 1e-5  # of float32 arithmetic in another order, as a share of the largest score


class StageAnswers(NamedTuple):
    last_layer: LastLayer | None
    values: NDArray[Any]
    """The last layer's sums, or the scores of a model that has no such layer."""
    labels: NDArray[Any] | None
    """The classes, where the model picks them itself."""

    @property
    def scores(self) -> NDArray[Any]:
        return self.last_layer.sums_to_scores(self.values) if self.last_layer else self.values

    @property
    def classes(self) -> NDArray[Any]:
        return classes_of(self.scores) if self.labels is None else self.labels

    @property
    def is_bare(self) -> bool:
        """It ends at the sums, and leaves any scale and shift after them to the host."""
        if self.last_layer is None or self.labels is not None:
            return False
        scale, shift = self.last_layer.sums_to_scores
        return bool((scale == 1).all() and not shift.any())


class Difference(NamedTuple):
    images: NDArray[np.intp]
    basis: Basis


def difference(first: StageAnswers, second: StageAnswers) -> Difference:
    """The images that two models answer differently, whatever units each one has for scores."""
    if first.values.shape != second.values.shape:
        return Difference(np.flatnonzero(first.classes != second.classes), "classes")
    same_class = _same_class(first, second)
    one, other = first.last_layer, second.last_layer
    if one and other and one.inputs == other.inputs:
        ours, theirs = _level_sums(one, first.values), _level_sums(other, second.values)
        # Streamlining moves a negative scale into the weights, which negates those sums.
        signs = np.sign(one.dot_to_scores.scale * other.dot_to_scores.scale)
        same = (ours == theirs).all(1) | (ours * signs == theirs).all(1)
        if not first.is_bare and not second.is_bare:
            same &= same_class
        return Difference(np.flatnonzero(~same), "sums")
    same = (np.abs(first.scores - second.scores) <= _tolerance(first)).all(1)
    if same.any() or first.values.shape[1] == 1:
        return Difference(np.flatnonzero(~(same & same_class)), "scores")
    return Difference(np.flatnonzero(~same_class), "classes")


def _level_sums(last: LastLayer, sums: NDArray[Any]) -> NDArray[np.float64]:
    return last.levels_to_dot.then(last.dot_to_sums).undo(sums).round()


def _tolerance(answers: StageAnswers) -> NDArray[Any]:
    return np.asarray(_ROUNDING * np.abs(answers.scores).max(1, keepdims=True))


def _same_class(first: StageAnswers, second: StageAnswers) -> NDArray[np.bool_]:
    """Rounding may decide between two classes whose scores tie."""
    scores, labels = first.scores, np.arange(first.values.shape[1])
    if len(labels) == 1:
        return np.ones(len(scores), bool)
    is_best = scores >= scores.max(1, keepdims=True) - _tolerance(first)
    ours, theirs = (
        (is_best & (each.classes[:, None] == labels)).any(1) for each in (first, second)
    )
    return np.asarray((first.classes == second.classes) | (ours & theirs))


@dataclass(frozen=True, eq=False)
class Stage:
    name: str
    model: OnnxModel
    inputs: InputScale

    @cached_property
    def _last_layer(self) -> LastLayer | None:
        return find_last_layer(self.model.graph)

    @cached_property
    def _tensors(self) -> list[str]:
        graph, scores = self.model.graph, score_tensor(self.model.graph)
        values = self._last_layer.sums if self._last_layer else scores
        return [values] if scores == graph.output else [values, graph.output]

    def arranged(self, pixels: NDArray[Any]) -> NDArray[Any]:
        arranged = arrange(self.inputs(pixels), self.model.input_shape)
        if arranged is None:
            raise UsageError(
                f"It takes inputs of {tuple(self.model.input_shape)}, "
                f"and the preprocessed images are {pixels.shape[1:]}.",
                "Name the stages of this design's build.",
            )
        return arranged

    def answers(self, pixels: NDArray[Any], *, cache: bool = False) -> StageAnswers:
        """With `cache`, a stage that computes the same as one before it is not run again."""
        if cache:
            computation = self.model.computation_key(self._tensors)
            key = content_key(computation, ENGINE_VERSION, repr(self.inputs), pixels)
            rows = cached_array("stages", key, lambda: self._rows(pixels))
        else:
            rows = self._rows(pixels)
        if len(self._tensors) == 1:
            return StageAnswers(self._last_layer, rows, None)
        return StageAnswers(self._last_layer, rows[:, :-1], rows[:, -1].astype(np.int64))

    def _rows(self, pixels: NDArray[Any]) -> NDArray[Any]:
        run, parts = self.model.runner(self._tensors), []
        for at in range(0, len(pixels), _IMAGES_PER_CALL):
            try:
                values, *labels = run(self.arranged(pixels[at : at + _IMAGES_PER_CALL]))
            except RUNTIME_ERRORS as error:
                raise UsageError(f"ONNX Runtime stops at it: {error}", "Build it again.") from error
            parts.append(np.hstack([values, *(best_first[:, :1] for best_first in labels)]))
        return np.concatenate(parts)


def open_stage(path: Path, pixels: NDArray[Any], board: InputScale, before: Stage | None) -> Stage:
    """`board` is the design's own scale, and `before` a model that should give the same answers."""
    model = OnnxModel(path)
    is_partition = all(node.in_hardware for node in model.graph.nodes)
    if is_partition and (parent := path.with_name(PARENT)).is_file():
        # FINN's own check also runs a partition inside its parent. A custom step may undo the fit.
        with suppress(UsageError):
            model = OnnxModel(parent, partition=path)
    stage, unscaled = Stage(path.stem, model, board), InputScale(board.board, board.board)
    few = pixels[np.linspace(0, len(pixels) - 1, min(_PROBES, len(pixels))).astype(int)]
    datatype = model.graph.datatypes.get(model.graph.input)
    if holds := datatype_range(datatype):
        for inputs in (unscaled, board):
            lowest, highest = inputs(np.array([pixels.min(), pixels.max()]))
            if holds[0] <= lowest and highest <= holds[1] and not (inputs(few) % 1.0).any():
                return replace(stage, inputs=inputs)
        raise UsageError(
            f"Its input is {datatype}, which cannot hold the preprocessed images.",
            "Give the design a `preprocess` function that returns values of that type.",
        )
    # The accelerator gets just what the design says, so only the host's nodes may take another.
    if before is None or all(node.in_hardware for node in model.graph.nodes[:1]):
        return stage
    took_integers = datatype_range(before.model.graph.datatypes.get(before.model.graph.input))
    likeliest = board if took_integers else before.inputs
    scales = dict.fromkeys((likeliest, board, unscaled, *_usual_scales(board)))
    return _closest([replace(stage, inputs=each) for each in scales], before.answers(few), few)


def _closest(candidates: list[Stage], expected: StageAnswers, pixels: NDArray[Any]) -> Stage:
    """The one that gives the most of those answers. In doubt it is the first."""
    best, fewest = candidates[0], len(pixels)
    for candidate in candidates:
        wrong, basis = difference(expected, candidate.answers(pixels))
        # A row of scores is proof, but a class can be right by chance.
        if len(wrong) < fewest and (basis != "classes" or len(wrong) < len(pixels) / 2):
            best, fewest = candidate, len(wrong)
        if not fewest:
            break
    return best


def _usual_scales(board: InputScale) -> Iterator[InputScale]:
    """A file does not say what range its floats have before a step adds the preprocessing."""
    given = board.board if np.isfinite(board.board).all() else (0, 255)
    return (InputScale(given, usual) for usual in USUAL_RANGES)
