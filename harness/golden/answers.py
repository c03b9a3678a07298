"""What a design should answer, and how a board's answers are held to that."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.golden.fixed_point import FixedPoint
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
    fixed: FixedPoint | None = None
    """How a fixed-point output type rounds and saturates."""
    bipolar_as_binary: bool = False
    """The board sends 0 for the model's -1."""
    top_k: int | None = None
    """The board sends that many classes in place of scores, the best first."""
    lone_value_is_class: bool = True
    """Otherwise a reference that gives one number for each input gives a score."""

    @property
    def is_scaled(self) -> bool:
        """The board sends the model's own scores, as floats or in fixed point."""
        return self.is_float or self.fraction_bits is not None

    def ranking(self, scores: NDArray[Any]) -> NDArray[np.int64] | None:
        """In a tie the lower index comes first, as in ONNX's TopK and in FINN's LabelSelect."""
        if self.top_k is None:
            return None
        order = np.argsort(-scores.astype(np.float64), kind="stable")
        return order[:, : self.top_k].astype(np.int64)

    def form(self, *, is_binary: bool) -> ScoreForm:
        return self.declared_form or (self.binary_form if is_binary else "dot")


@dataclass(frozen=True, eq=False)
class Answers:
    classes: NDArray[np.int64]
    scores: NDArray[np.float64] | None = None
    """In the board's own units: whole numbers, unless it emits floats."""
    model_scores: NDArray[Any] | None = None
    """As the reference gave them. Both kinds of scores are in the model's order."""
    ranking: NDArray[np.int64] | None = None
    """The best classes, for a board that sends those."""

    def of(self, images: NDArray[np.intp]) -> "Answers":
        more: tuple[Any, ...] = (self.scores, self.model_scores, self.ranking)
        return Answers(self.classes[images], *(None if a is None else a[images] for a in more))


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
    """In the board's units. It adds to `atol` and `rtol`, which are in the model's."""
    any_tied_class: bool
    atol: float = 0
    rtol: float = 0
    top_k: int = 1
    """How many classes a board names that sends no scores."""
    by_ranking: bool = False
    """All of those classes are compared, and not only the best."""
    places: NDArray[np.intp] | None = None
    """For each of the model's scores, its place in the board's row. None: the order is the same."""
    classifies: bool = True

    @property
    def basis(self) -> Literal["scores", "class", "top-k"]:
        if self.by_scores:
            return "scores"
        return "top-k" if self.by_ranking else "class"

    @property
    def is_exact(self) -> bool:
        return not (self.tolerance or self.atol or self.rtol)

    def scores_of(self, outputs: NDArray[Any]) -> NDArray[Any]:
        """The board's scores in the model's order, without padding."""
        return outputs[:, : self.scores] if self.places is None else outputs[:, self.places]

    def as_outputs(self, answers: Answers) -> NDArray[Any]:
        """The rows that a faultless board sends for these answers, without padding."""
        if self.scores is None:
            return answers.classes[:, None] if answers.ranking is None else answers.ranking
        if answers.scores is None:  # These scores say no more than the class.
            return np.asarray(answers.classes[:, None] == np.arange(self.scores), int)
        return answers.scores if self.places is None else answers.scores[:, self.places.argsort()]

    def as_answers(self, outputs: NDArray[Any]) -> Answers:
        if self.scores is None:
            return Answers(self.classes(outputs), ranking=self._ranking_of(outputs))
        return Answers(self.classes(outputs), self.scores_of(outputs).astype(np.float64))

    def classes(self, outputs: NDArray[Any]) -> NDArray[np.int64]:
        """An answer that holds NaN has the class -1, which agrees with nothing."""
        if self.scores is None:
            return self._ranking_of(outputs)[:, 0]
        scores = self.to_model(self.scores_of(outputs))
        return np.where(np.isnan(scores).any(1), -1, classes_of(scores))

    def allowed_error(self, wanted: NDArray[np.float64]) -> NDArray[np.float64] | float:
        """For these golden scores. Both are in the board's units."""
        if not (self.atol or self.rtol):
            return self.tolerance
        in_model = self.atol + self.rtol * np.abs(self.to_model(wanted))
        return np.asarray(self.tolerance + in_model / np.abs(self.to_model.scale))

    def is_close(self, outputs: NDArray[Any], wanted: NDArray[np.float64]) -> NDArray[np.bool_]:
        """For each score. It is written so that NaN is close to nothing."""
        return np.asarray(np.abs(self.scores_of(outputs) - wanted) <= self.allowed_error(wanted))

    def agrees(
        self, outputs: NDArray[Any], expected: Answers, images: NDArray[np.intp]
    ) -> NDArray[np.bool_]:
        """For each row of `outputs`, the board's answer to that one of `images`."""
        if self.by_scores:
            assert expected.scores is not None
            return np.asarray(self.is_close(outputs, expected.scores[images]).all(1))
        if self.by_ranking:
            assert expected.ranking is not None
            given, wanted = self._ranking_of(outputs), expected.ranking[images]
        else:
            given, wanted = self.classes(outputs)[:, None], expected.classes[images, None]
        same = given == wanted
        if self.any_tied_class and (scores := expected.model_scores) is not None:
            exists, rows = (given >= 0) & (given < scores.shape[1]), images[:, None]
            same |= exists & (scores[rows, np.where(exists, given, 0)] == scores[rows, wanted])
            same &= np.diff(np.sort(given)).all(1, keepdims=True)  # No class may come twice.
        return np.asarray(same.all(1))

    def _ranking_of(self, outputs: NDArray[Any]) -> NDArray[np.int64]:
        named = outputs[:, : self.top_k]
        if named.dtype.kind == "f":
            named = np.where((np.abs(named) < 2**31) & (named == named.round()), named, -1)
        return named.astype(np.int64)
