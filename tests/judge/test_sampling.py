"""What luck can explain on a subset, held to plain simulation."""

import numpy as np
import pytest

from harness.config.limits import Limit
from harness.data.dataset import Dataset
from harness.judge.sampling import limits_in_force

NO_MISMATCHES = {"max_mismatches": Limit("max_mismatches", 0, "here")}


def dataset_of(labels):
    names = tuple(map(str, range(len(labels))))
    return Dataset(
        name="d", names=names, labels=labels, class_names=("a",), original=None, content=""
    )


def in_force(key, dataset, classes, **limits):
    given = NO_MISMATCHES | {key: Limit(key, value, "here") for key, value in limits.items()}
    return limits_in_force(given, dataset, classes, is_handpicked=False).get(key)


@pytest.mark.parametrize("seed", range(6))
def test_chance_is_what_the_same_answers_get_in_a_random_order(seed):
    random = np.random.RandomState(seed)
    shares = random.dirichlet(np.ones(random.randint(2, 12)), 2)
    labels, classes = (random.choice(len(each), 600, p=each) for each in shares)
    shuffled = np.array([(labels == random.permutation(classes)).mean() for _ in range(2000)])
    limit = in_force("min_accuracy", dataset_of(labels), classes)
    assert (shuffled >= limit.value).mean() < 0.005
    assert limit.value < np.quantile(shuffled, 0.999) + 0.01


def test_a_good_detector_of_a_rare_class_beats_chance_and_a_constant_does_not():
    labels, classes = (np.arange(1000) < count for count in (10, 40))
    dataset = dataset_of(labels.astype(int))
    assert in_force("min_accuracy", dataset, classes.astype(int)).is_met_by(0.97)
    assert not in_force("min_accuracy", dataset, np.zeros(1000, int)).is_met_by(0.99)


def test_a_subset_may_have_only_its_share_of_the_mismatches():
    subset = dataset_of(np.zeros(12_630, int)).subset(200)
    assert in_force("max_mismatches", subset, subset.labels, max_mismatches=20).value == 3
    assert in_force("max_mismatches", subset, subset.labels).value == 0
