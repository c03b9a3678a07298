"""A design's reference answers for the dataset."""

import threading
from concurrent.futures import Future
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.dataset import Dataset
from harness.designs.design import Design
from harness.golden.answers import Answers


class Golden:
    """They are computed in the background, while the board works. Asking for them waits."""

    def __init__(self, design: Design, dataset: Dataset, pixels: NDArray[Any]) -> None:
        self.design, self.dataset, self.pixels = design, dataset, pixels
        self.answers = Future[Answers]()
        self._cancelled = threading.Event()
        # A daemon, since it may be waiting for another process's work when the run is stopped.
        self._thread = threading.Thread(target=self._compute, daemon=True)
        self._thread.start()

    def __repr__(self) -> str:
        return f"<Golden {self.design.golden.reference.label}>"

    @property
    def classes(self) -> NDArray[np.int64]:
        """The class of each image of the dataset."""
        return self.answers.result().classes

    @property
    def scores(self) -> NDArray[np.float64] | None:
        """A row for each image, in the board's own units. None if the reference gives classes."""
        return self.answers.result().scores

    @property
    def accuracy(self) -> float | None:
        """A fraction, or None where the dataset has no labels or the design is no classifier."""
        return self.dataset.accuracy_of(self.classes) if self.design.comparison.classifies else None

    def infer(self, images: NDArray[Any]) -> NDArray[Any]:
        """What `accelerator.infer` should return for these preprocessed images, less padding."""
        answers = self.design.golden.reference.infer(np.asarray(images))
        if answers.scores is None and self.design.comparison.scores is not None:
            return answers.classes[:, None]
        return self.design.comparison.as_outputs(answers)

    def sample(self, most_images: int | None) -> "Golden":
        """The same for images from all over the dataset. Taking a part waits for the answers."""
        if most_images is None or most_images >= len(self.dataset):
            return self
        chosen = np.linspace(0, len(self.dataset) - 1, most_images).astype(int)
        part = copy(self)
        part.dataset, part.pixels = self.dataset.select(chosen.tolist()), self.pixels[chosen]
        part.answers = Future()
        part.answers.set_result(self.answers.result().of(chosen))
        return part

    def cancel(self) -> None:
        self._cancelled.set()
        self._thread.join(1)

    def _compute(self) -> None:
        reference = self.design.golden.reference
        try:
            self.answers.set_result(reference.answers(self.dataset, self.pixels, self._cancelled))
        except BaseException as error:
            self.answers.set_exception(error)
