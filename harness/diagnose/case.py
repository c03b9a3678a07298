"""The board's answers, as hypotheses are tested against them."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.data.dataset import Dataset
from harness.designs.design import Design
from harness.diagnose.chance import beats_chance
from harness.golden.answers import Answers
from harness.record.result import Cause, Diagnosis, ScoreErrors

Images = NDArray[np.intp]
"""Places in the dataset."""

Predict = Callable[[Images], Answers]
"""What the board would answer if a hypothesis held."""

_SAMPLE = 256
_AT_ONCE = 16
_LEAST_OF_WRONG, _LEAST_OF_RIGHT = 0.9, 0.95
_PAIRED = 48


class OutOfTimeError(Exception):
    pass


class Finding(NamedTuple):
    diagnosis: Diagnosis
    share: float
    """Of what was wrong, how much it explains."""


def best_of_each_cause(findings: Iterable[Finding]) -> list[Diagnosis]:
    """The best first."""
    best: dict[Cause, Diagnosis] = {}
    for finding in sorted(findings, key=lambda finding: -finding.share):
        best.setdefault(finding.diagnosis.cause, finding.diagnosis)
    return list(best.values())


def spread(images: Images, count: int) -> Images:
    """Up to `count` of them, in an order in which any first few come from all over."""
    return np.random.RandomState(0).permutation(images)[:count]


@dataclass(frozen=True, eq=False)
class Case:
    design: Design
    dataset: Dataset
    pixels: NDArray[Any]
    expected: Answers
    outputs: NDArray[Any]
    """The board's answer to each image: its first wrong one, or else its first."""
    wrong: Images
    deadline: float
    """On the monotonic clock."""
    errors: ScoreErrors | None = None

    @cached_property
    def some_wrong(self) -> Images:
        return spread(self.wrong, _SAMPLE)

    @cached_property
    def some_right(self) -> Images:
        return spread(np.setdiff1d(np.arange(len(self.dataset)), self.wrong), _SAMPLE)

    @property
    def has_words(self) -> bool:
        """Whether the golden model gives the very values that the board should send."""
        return self.design.comparison.by_scores or self.design.comparison.scores is None

    def expected_outputs(self, images: Images) -> NDArray[Any]:
        """With the board's own values where it sends more than is compared."""
        outputs = self.outputs[images].astype(np.float64)
        wanted = self.design.comparison.as_outputs(self.expected.of(images))
        outputs[:, : wanted.shape[1]] = wanted
        return outputs

    def as_answers(self, outputs: NDArray[Any]) -> Answers:
        return self.design.comparison.as_answers(outputs)

    @cached_property
    def _chances(self) -> NDArray[np.float64]:
        """For some wrong answers, how often the board's answer to any other image is the same.

        An answer that the board often gives is easy to hit, and so it is weak evidence.
        """
        comparison, shares = self.design.comparison, []
        anywhere = spread(np.arange(len(self.dataset)), _PAIRED)
        for image in self.some_wrong[:_PAIRED]:
            others, own = anywhere[anywhere != image], self.as_answers(self.outputs[[image]])
            same = comparison.agrees(self.outputs[others], own, np.zeros_like(others))
            shares.append(same.sum() / max(1, len(others)))
        return np.maximum(shares, self._blind_chance)

    @property
    def _blind_chance(self) -> float:
        """That of a guess among all possible answers. Few images cannot show it to be as high."""
        comparison, scores = self.design.comparison, self.expected.scores
        if comparison.by_scores:
            assert scores is not None
            return float(2.0 ** -min(64, self.design.output.type.bits * scores.shape[1]))
        classes = self.expected.classes.max() + 1 if scores is None else scores.shape[1]
        return float((1 / max(2, classes)) ** (comparison.top_k if comparison.by_ranking else 1))

    def in_time(self, images: Images, work: Callable[[Images], NDArray[Any]]) -> NDArray[Any]:
        """A few at a time, since the user's reference may be slow."""
        parts = [np.zeros(0, bool)]
        for at in range(0, len(images), _AT_ONCE):
            if time.monotonic() > self.deadline:
                raise OutOfTimeError
            parts.append(work(images[at : at + _AT_ONCE]))
        return np.concatenate(parts)

    def fits(self, predict: Predict, images: Images) -> NDArray[np.bool_]:
        def compare(few: Images) -> NDArray[np.bool_]:
            agrees = self.design.comparison.agrees
            return agrees(self.outputs[few], predict(few), np.arange(len(few)))

        return self.in_time(images, compare)

    def test(self, predict: Predict, cause: Cause, what: str, fix: str) -> Finding | None:
        return self.weigh(lambda images: self.fits(predict, images), cause, what, fix)

    def weigh(
        self,
        fits: Callable[[Images], NDArray[np.bool_]],
        cause: Cause,
        what: str,
        fix: str,
        guesses: int = 1,
    ) -> Finding | None:
        """A hypothesis has to give the wrong answers, and leave the right ones as they are.

        It also has to beat chance, which is the greater the more `guesses` it has at each answer.
        """
        if fits(self.some_wrong[:_AT_ONCE]).mean() < 0.5:
            return None
        explained = fits(self.some_wrong)
        if explained.mean() < _LEAST_OF_WRONG:
            return None
        chance = float(np.mean(1 - (1 - self._chances) ** guesses))
        if not beats_chance(int(explained.sum()), len(explained), chance):
            return None
        if len(self.some_right) and fits(self.some_right).mean() < _LEAST_OF_RIGHT:
            return None
        evidence = (
            f"{what}: that gives {explained.sum()} of the {len(explained)} wrong answers tried."
        )
        return Finding(Diagnosis(cause=cause, evidence=evidence, fix=fix), float(explained.mean()))
