"""Udacity's copy of GTSRB: test.p and train.p, pickled dictionaries of arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.cache import content_key
from harness.data.dataset import Dataset, Original, Roi
from harness.data.files import DataFile
from harness.data.pickles import PickledArray, unpickled
from harness.data.room import require_room
from harness.data.signs import SIGN_NAMES

_FIX = "Name Udacity's test.p as it was downloaded, or save the arrays with np.savez."


def read_udacity(file: DataFile) -> Dataset:
    with unpickled(file, _FIX) as stored:
        images, labels = stored["features"].array(), stored["labels"].array().astype(np.int64)
        if images.dtype != np.uint8 or images.ndim != 4 or labels.shape != images.shape[:1]:
            raise ValueError(f"it has {images.dtype} {images.shape}, with labels {labels.shape}")
        if not 0 <= labels.min() <= labels.max() < len(SIGN_NAMES):
            raise ValueError(f"its classes go from {labels.min()} to {labels.max()}, not 0 to 42")
        rois = _rois(stored, images) if {"coords", "sizes"} <= stored.keys() else None
    require_room(str(file), images.nbytes, len(images))
    return Dataset(
        name=f"GTSRB {file.name.rpartition('.')[0].lower()} set",
        names=tuple(f"{index:05}" for index in range(len(images))),
        labels=labels,
        class_names=SIGN_NAMES,
        original=lambda at: Original(images[at], None if rois is None else Roi(*rois[at].tolist())),
        content=content_key(images, np.zeros(0) if rois is None else rois),
    )


def _rois(stored: dict[str, PickledArray], images: NDArray[Any]) -> NDArray[np.int64]:
    """The boxes are those of the originals, and the images have been resized since."""
    size = np.tile(images.shape[2:0:-1], 2)
    sizes = np.tile(stored["sizes"].array(), 2).clip(1)
    rois = (stored["coords"].array() * size // sizes).clip(0, size - 1)
    return np.asarray(rois.reshape(len(images), 4), np.int64)
