"""Tries input ranges against a dataset's labels."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.data.dataset import Dataset
from harness.designs.host_side import host_side
from harness.designs.input_range import Range
from harness.errors import UsageError

_MOST_IMAGES, _FEWEST_IMAGES = 500, 64
_MOST_VALUES = 10_000_000  # Large inputs come with slow models, so fewer of them are tried.
_MORE_IF_CLOSE = 5
_BEYOND_CHANCE = 3  # standard deviations
_NEAR = 0.02  # of the inputs
_ALIKE = 0.01  # of a range's width


class Score(NamedTuple):
    range: Range
    hits: NDArray[np.bool_]
    """For each image that was tried, whether the reference gave its label."""
    beats_chance: bool

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())

    def clearly_beats(self, other: "Score") -> bool:
        """A sign test on the images that only one of the two gets right."""
        won, lost = (self.hits & ~other.hits).sum(), (other.hits & ~self.hits).sum()
        return bool(won - lost > _BEYOND_CHANCE * math.sqrt(won + lost))

    def is_alike(self, other: "Score") -> bool:
        """As [0, 1] and [0, 255/256] are, between which a few labels decide only by luck."""
        return bool(np.allclose(self.range, other.range, 0, _ALIKE * np.ptp(self.range)))


def try_ranges(config: DesignConfig, dataset: Dataset, ranges: Sequence[Range]) -> list[Score]:
    """In the order given, without those that the design cannot run with."""
    count = np.clip(_MOST_VALUES // dataset.original(0).image.size, _FEWEST_IMAGES, _MOST_IMAGES)
    scores = _try_on(config, dataset, ranges, count)
    if count < len(dataset) and (winner := winner_of(scores)) and rivals_of(winner, scores):
        return _try_on(config, dataset, ranges, count * _MORE_IF_CLOSE)
    return scores


def _try_on(
    config: DesignConfig, dataset: Dataset, ranges: Sequence[Range], count: int
) -> list[Score]:
    sample = dataset.select(sorted(np.random.RandomState(0).permutation(len(dataset))[:count]))
    scores = []
    for bounds in ranges:
        with suppress(UsageError):
            golden = host_side(config.model_copy(update={"input_range": bounds}), sample)
            classes = golden.reference.infer(golden.pixels(sample, cache=False)).classes
            scores.append(_score(bounds, classes, sample.labels))
    return scores


def winner_of(scores: Sequence[Score]) -> Score | None:
    """None where the labels say nothing: no range beats chance, or none is clearly worse."""
    best = max(scores, key=lambda score: score.accuracy, default=None)
    if best is None or not best.beats_chance or not any(map(best.clearly_beats, scores)):
        return None
    # Of the ranges that the labels cannot tell from the best, the most usual one is the likeliest.
    near = (each for each in scores if each.is_alike(best) or each.accuracy > best.accuracy - _NEAR)
    return next(each for each in near if not best.clearly_beats(each))


def rivals_of(winner: Score, scores: Sequence[Score]) -> list[Score]:
    """The different ranges that did about as well."""
    return [each for each in scores if not (each.is_alike(winner) or winner.clearly_beats(each))]


def _score(bounds: Range, classes: NDArray[np.int64], labels: NDArray[np.int64]) -> Score:
    hits = classes == labels
    # The same answers in any other order would be right so often.
    chance = (classes[:, None] == labels).mean()
    deviation = math.sqrt(chance * (1 - chance) / len(labels))
    return Score(bounds, hits, bool(hits.mean() - chance > _BEYOND_CHANCE * deviation))
