"""What a design should answer, and how a board's answers are held to that."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.golden.graph import Affine

ScoreForm = Literal["dot", "popcount"]


class Units(NamedTuple):
    """How the board expresses a score."""

    is_float: bool = False
    fraction_bits: int | None = None
    declared_form: ScoreForm | None = None
    """The design's `scores`."""
    binary_form: ScoreForm = "dot"
    """What a binary last layer sends where the design declares nothing."""

    def form(self, *, is_binary: bool) -> ScoreForm:
        return self.declared_form or (self.binary_form if is_binary else "dot")


@dataclass(frozen=True, eq=False)
class Answers:
    classes: NDArray[np.int64]
    scores: NDArray[np.float64] | None = None
    """In the board's own units: whole numbers, unless it emits floats."""
    tied_for_first: NDArray[np.bool_] | None = None


def classes_of(scores: NDArray[Any]) -> NDArray[np.int64]:
    """The highest score's class, the lowest index in a tie. A lone score is a logit for class 1."""
    return np.asarray(scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(1), np.int64)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Declared by the design and its model before any answer is seen."""

    scores: int | None
    """How many of the board's outputs are scores; the rest is padding. None: it gives the class."""
    to_model: Affine
    """From the board's scores to the model's, which decide the class."""
    by_scores: bool
    tolerance: float
    any_tied_class: bool

    def classes(self, outputs: NDArray[Any]) -> NDArray[np.int64]:
        if self.scores is None:
            return np.asarray(np.nan_to_num(outputs[:, 0], nan=-1), np.int64)
        return classes_of(self.to_model(outputs[:, : self.scores]))

    def agrees(
        self, outputs: NDArray[Any], expected: Answers, images: NDArray[np.intp]
    ) -> NDArray[np.bool_]:
        """For each row of `outputs`, the board's answer to that one of `images`."""
        if self.by_scores:
            assert expected.scores is not None
            distance = np.abs(outputs[:, : self.scores] - expected.scores[images])
            return np.asarray((distance <= self.tolerance).all(1))
        classes = self.classes(outputs)
        same = np.asarray(classes == expected.classes[images])
        if self.any_tied_class and expected.tied_for_first is not None:
            exists = (classes >= 0) & (classes < expected.tied_for_first.shape[1])
            same |= exists & expected.tied_for_first[images, np.where(exists, classes, 0)]
        return same
