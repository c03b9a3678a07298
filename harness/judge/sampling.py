"""The limits on accuracy and mismatches that hold for the images that ran."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.config.limits import Limit, Waiver
from harness.data.dataset import Dataset

_RARE = 0.001
"""How often luck alone may decide a verdict."""


def limits_in_force(
    limits: dict[str, Limit], dataset: Dataset, classes: NDArray[Any], *, is_handpicked: bool
) -> dict[str, Limit | Waiver]:
    in_force = dict[str, Limit | Waiver](limits)
    if own := _accuracy_limit(
        limits.get("min_accuracy"), dataset, classes, is_handpicked=is_handpicked
    ):
        in_force["min_accuracy"] = own
    if dataset.part_of and not is_handpicked:
        in_force["max_mismatches"] = _share_of(limits["max_mismatches"], dataset, dataset.part_of)
    return in_force


def _share_of(limit: Limit, subset: Dataset, whole: Dataset) -> Limit:
    """A subset may have only its share of the mismatches that the whole set may."""
    most = int(np.searchsorted(_binomial_cdf(len(subset), limit.value / len(whole)), 1 - _RARE))
    if most >= limit.value:
        return limit
    share = f"what sampling {len(subset):,} images explains of {limit.value:,}; {limit.set_in}"
    return Limit(limit.key, most, share)


def _accuracy_limit(
    limit: Limit | None, dataset: Dataset, classes: NDArray[Any], *, is_handpicked: bool
) -> Limit | Waiver | None:
    """`limit` is the one that is set, which is about the whole, real set."""
    if not dataset.labelled:
        return None
    if dataset.synthetic:
        return Waiver("the data is synthetic; `harness fetch` gets GTSRB")
    if is_handpicked:
        return Waiver("the images of --only-images are no sample of the dataset")
    if limit is None:
        return _above_chance(dataset.labels, classes)
    if not dataset.partial or limit.value == 0:
        return limit
    count = len(dataset)
    fewest = int(np.searchsorted(_binomial_cdf(count, limit.value), _RARE))
    if fewest == 0:
        return Waiver(f"{count} images are too few to hold accuracy to {limit.value:.2%}")
    return Limit(
        limit.key,
        fewest / count,
        f"{limit.value:.2%} less what sampling {count:,} images explains; {limit.set_in}",
    )


def _above_chance(labels: NDArray[Any], classes: NDArray[Any]) -> Limit | None:
    """Chance is what these same answers would get if they were dealt out at random."""
    count, (names, sizes) = len(labels), np.unique(labels, return_counts=True)
    given = np.diff(np.searchsorted(np.sort(classes), [names, names + 1]), axis=0)[0]
    pairs = sizes.astype(float) * given
    total, chance = pairs.sum(), float(pairs.sum()) / count**2
    # This is the exact variance of the number of hits, over all orders of the answers.
    variance = (total + (total / count) ** 2 - pairs @ (sizes + given) / count) / max(1, count - 1)
    fewest = (
        int(count * chance + NormalDist().inv_cdf(1 - _RARE) * max(0, variance) ** 0.5 + 1e-6) + 1
    )
    if fewest / count > (1 + chance) / 2:  # on so few images, even a good model could miss that
        return None
    why = f"chance gets {chance:.2%} and luck the rest; min_accuracy = 0 allows that"
    return Limit("min_accuracy", fewest / count, why, is_implied=True)


def _binomial_cdf(trials: int, share: float) -> NDArray[np.float64]:
    share, hits = np.clip(share, 1e-12, 1 - 1e-12), np.arange(trials + 1)
    log_factorials = np.concatenate([[0], np.cumsum(np.log(hits[1:]))])
    ways = log_factorials[-1] - log_factorials - log_factorials[::-1]
    return np.cumsum(np.exp(ways + hits * np.log(share) + hits[::-1] * np.log1p(-share)))
