"""Small pictures of the images that the report shows, so that it needs no dataset."""

import json

import numpy as np
from numpy.typing import NDArray

from harness.data.dataset import Dataset
from harness.data.images import thumbnail
from harness.measure.readings import Observed
from harness.record.folder import RunFolder

_PICTURES_OF_EACH_KIND = 24


def write_gallery(folder: RunFolder, observed: Observed, dataset: Dataset) -> None:
    """gallery.json maps rows of images.csv to PNG files in base64."""
    mismatching = np.array([mismatch.position for mismatch in observed.mismatching], np.intp)
    has_accuracy = observed.result.accuracy is not None
    misclassified = np.flatnonzero((observed.classes != dataset.labels) & has_accuracy)
    # Of the mismatching images, those that got a wrong class by it say most.
    harmed = _evenly(np.intersect1d(mismatching, misclassified))
    others = _evenly(np.setdiff1d(mismatching, misclassified))[
        : _PICTURES_OF_EACH_KIND - len(harmed)
    ]
    chosen = np.concatenate(
        [harmed, others, _evenly(np.setdiff1d(misclassified, mismatching))]
    ).tolist()
    pictures = {row: png for row in chosen if (png := thumbnail(dataset.original(row).image))}
    folder.write(f"{observed.result.target}/gallery.json", json.dumps(pictures).encode())


def _evenly(rows: NDArray[np.intp]) -> NDArray[np.intp]:
    return rows[:: max(1, len(rows) // _PICTURES_OF_EACH_KIND)][:_PICTURES_OF_EACH_KIND]
