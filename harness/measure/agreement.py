"""Every answer of every loop, held to the golden model."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.board.batches import Answered
from harness.data.dataset import Dataset
from harness.designs.design import Design
from harness.golden.answers import Answers
from harness.measure.score_errors import ErrorTally
from harness.record.result import ScoreErrors


class Mismatch(NamedTuple):
    position: int
    image: str
    difference: str

    def __str__(self) -> str:
        return f"{self.image}: {self.difference}"


class Agreement:
    """Keeps one answer per image: its first wrong one, or else its first.

    The golden answers may still be on their way when the board's arrive; batches wait for them.
    """

    def __init__(self, design: Design, dataset: Dataset, expected: Future[Answers]) -> None:
        self._comparison, self._dataset, self._expected = design.comparison, dataset, expected
        self._design, self._errors = design, ErrorTally()
        self._waiting: list[Answered] = []
        self._changed_class = np.zeros(len(dataset), np.bool_)
        shape = (len(dataset), design.output.values - design.skipped_outputs)
        self.outputs: NDArray[Any] = np.zeros(shape, design.output.type.container)
        self.answers = np.zeros(len(dataset), np.int64)
        self.wrong_answers = np.zeros(len(dataset), np.int64)

    @contextmanager
    def undone_by(self, kind: type[Exception]) -> Iterator[None]:
        """After such an error, the answers that came in here say nothing about the design."""
        arrays = (self._waiting, self.outputs, self.answers, self.wrong_answers)
        before: Any = [each.copy() for each in arrays]
        errors = self._errors, self._changed_class.copy()
        try:
            yield
        except kind:
            self._waiting, self.outputs, self.answers, self.wrong_answers = before
            self._errors, self._changed_class = errors
            raise

    def add(self, batch: Answered) -> None:
        self._waiting.append(batch)
        if self._expected.done():
            self.settle()

    def settle(self) -> Answers:
        """Wait for the golden answers, and check what has come."""
        expected = self._expected.result()
        for images, outputs, times in self._waiting:
            wrong = ~self._comparison.agrees(outputs, expected, images)
            for keep in (self.answers[images] == 0, wrong & (self.wrong_answers[images] == 0)):
                self.outputs[images[keep]] = outputs[keep]
            np.add.at(self.answers, images, times)
            np.add.at(self.wrong_answers, images[wrong], times)
            if self._comparison.by_scores and wrong.any():
                self._tally_errors(outputs[wrong], expected, images[wrong])
        self._waiting.clear()
        return expected

    @property
    def classes(self) -> NDArray[np.int64]:
        return self._comparison.classes(self.outputs)

    def mismatches(self) -> list[Mismatch]:
        expected, classes = self.settle(), self.classes
        return [
            Mismatch(
                index, self._dataset.names[index], self._difference(index, classes[index], expected)
            )
            for index in np.flatnonzero(self.wrong_answers).tolist()
        ]

    def score_errors(self) -> ScoreErrors | None:
        """None unless scores are compared and some of them differ."""
        expected = self.settle()
        if not (self._comparison.by_scores and self.wrong_answers.any()):
            return None
        return self._errors.summary(self._design, expected, int((~self._changed_class).sum()))

    def _tally_errors(
        self, outputs: NDArray[Any], expected: Answers, images: NDArray[np.intp]
    ) -> None:
        assert expected.scores is not None
        self._errors = self._errors.including(self._comparison, outputs, expected.scores[images])
        changed = self._comparison.classes(outputs) != expected.classes[images]
        self._changed_class[images[changed]] = True

    def _difference(self, index: int, given_class: int, expected: Answers) -> str:
        comparison, row, parts = self._comparison, self.outputs[index : index + 1], []
        if comparison.by_ranking and expected.ranking is not None:
            named = row[0, : comparison.top_k].tolist()
            parts.append(f"classes {named}, not {expected.ranking[index].tolist()}")
        elif comparison.classifies and given_class != expected.classes[index]:
            parts.append(f"class {given_class}, not {expected.classes[index]}")
        if comparison.by_scores and expected.scores is not None:
            wanted, given = expected.scores[index], comparison.scores_of(row)[0]
            off = np.flatnonzero(~comparison.is_close(row, wanted)[0])
            value = "score" if comparison.classifies else "output"
            parts.append(
                f"{len(off)} of {len(wanted)} {value}s differ "
                f"({value} {off[0]} is {given[off[0]]:.10g}, not {wanted[off[0]]:.10g})"
            )
        if self.wrong_answers[index] < self.answers[index]:
            parts.append(f"wrong in {self.wrong_answers[index]} of its {self.answers[index]} runs")
        return "; ".join(parts)
