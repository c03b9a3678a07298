"""The validation split. Frames of one sign are near copies, so whole tracks are held out."""

import numpy as np
from numpy.typing import NDArray

from harness.data.dataset import Dataset
from harness.errors import UsageError

_ONE_TRACK_IN = 20


def held_out_for_validation(dataset: Dataset) -> NDArray[np.bool_]:
    """One track in twenty of each class, and at least one. The same for every training seed."""
    tracks = np.array([_track(name) for name in dataset.names])
    random = np.random.RandomState(0)
    held_out = np.zeros(len(dataset), bool)
    for label in np.unique(dataset.labels):
        in_class = dataset.labels == label
        candidates = np.unique(tracks[in_class])
        count = min(max(1, len(candidates) // _ONE_TRACK_IN), len(candidates) - 1)
        held_out |= in_class & np.isin(tracks, random.choice(candidates, count, replace=False))
    return held_out


def _track(name: str) -> str:
    """Names are TRACK_FRAME in the official layout, and CLASS_TRACK_FRAME in Kaggle's."""
    parts = name.rpartition("/")[2].split("_")
    if len(parts) < 2:
        raise UsageError(
            f"The training image {name} has no track number in its name.",
            "Train on a copy with GTSRB's original file names, or with --all-tracks.",
        )
    return parts[-2]
