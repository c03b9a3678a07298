"""A design's golden reference: the expected answers, in the board's own units."""

import copy
import threading
from abc import ABC, abstractmethod
from concurrent.futures import CancelledError
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from harness.cache import cached_array, content_key
from harness.data.dataset import Dataset
from harness.data.layout import InputScale
from harness.data.room import fitting_in_memory
from harness.errors import UsageError
from harness.golden.answers import Answers, Units, classes_of
from harness.golden.graph import Affine, affine
from harness.golden.last_layer import LastLayer
from harness.golden.model import ENGINE_VERSION
from harness.golden.model_output import OutputForm

_IMAGES_PER_CALL = 256


class Reference(ABC):
    """Gives the answers that a board is held to. `sources` has a subclass for each origin."""

    label: str
    last_layer: LastLayer | None = None
    form = OutputForm()
    """A function shows its form only when it has been probed, and a file has none."""
    cacheable = True
    """Whether `cache_key` covers all that the answers depend on, beside the inputs."""

    def __init__(self, inputs: InputScale, units: Units) -> None:
        self.inputs = inputs
        self._take_units(units)

    def _take_units(self, units: Units) -> None:
        self.units = units
        self._from_board = affine(1 if units.is_float else 2.0 ** -(units.fraction_bits or 0))
        self._sums_to_scores: Affine | None = None
        if self.last_layer and not units.is_scaled:
            if units.declared_form == "popcount" and not self.last_layer.binary:
                raise UsageError(
                    f'`scores` is "popcount", and the last layer of {self.label} is not binary.',
                    'Remove `scores`, or set it to "dot".',
                )
            self._from_board = self.last_layer.to_sums(units.form(is_binary=self.last_layer.binary))
            self._sums_to_scores = self.last_layer.sums_to_scores
        if units.bipolar_as_binary:
            self._from_board = affine(2, -1).then(self._from_board)
        self.declares_units = units.is_scaled or self.last_layer is not None
        """Otherwise the board's integers are taken to be the reference's outputs themselves."""

    @property
    @abstractmethod
    def sha256(self) -> str: ...

    @property
    def cache_key(self) -> str:
        return self.sha256

    @abstractmethod
    def rows(self, inputs: NDArray[Any]) -> NDArray[Any]:
        """For each input a row of scores, or else just its class."""

    @property
    def to_model(self) -> Affine:
        return self._from_board.then(self._sums_to_scores or affine())

    def varied(self, *, inputs: InputScale) -> Self:
        """A copy that scales the pixels in another way, for trying out a hypothesis."""
        varied = copy.copy(self)
        varied.inputs = inputs
        return varied

    def in_units(self, units: Units) -> Self:
        other = copy.copy(self)
        other._take_units(units)
        return other

    @fitting_in_memory("The dataset with its golden answers")
    def infer(self, pixels: NDArray[Any]) -> Answers:
        return self._answers(self._rows(pixels, None))

    def probe(self, dataset: Dataset, pixels: NDArray[Any]) -> Answers:
        """Enough answers to show their form; `pixels` are those of `dataset.probes()`."""
        return self.infer(pixels)

    @fitting_in_memory("The dataset with its golden answers")
    def answers(
        self, dataset: Dataset, pixels: NDArray[Any], cancelled: threading.Event | None = None
    ) -> Answers:
        """For the whole dataset, from the cache where it has them."""
        if not self.cacheable:
            return self._answers(self._rows(pixels, cancelled))
        key = content_key(self.cache_key, ENGINE_VERSION, repr(self.inputs), pixels)
        return self._answers(cached_array("golden", key, lambda: self._rows(pixels, cancelled)))

    def _rows(self, pixels: NDArray[Any], cancelled: threading.Event | None) -> NDArray[Any]:
        parts = []
        for at in range(0, len(pixels), _IMAGES_PER_CALL):
            if cancelled and cancelled.is_set():
                raise CancelledError
            parts.append(self.rows(self.inputs(pixels[at : at + _IMAGES_PER_CALL])))
        return np.concatenate(parts)

    def _answers(self, rows: NDArray[Any]) -> Answers:
        top_k = self.units.top_k
        if rows.ndim == 1 and not self.units.lone_value_is_class:
            rows = rows[:, None]
        names_classes = rows.ndim == 1 or (rows.shape[1] == top_k and not self.last_layer)
        if not np.isfinite(rows).all() or (names_classes and (rows % 1).any()):
            raise UsageError(
                f"{self.label} gives NaN, infinity, or a class that is no whole number.",
                "Check it, and the design's `input_range` and `preprocess`. If its one value "
                "for each input is no class, set `classifies = false`.",
            )
        if names_classes:
            ranking = rows.reshape(len(rows), -1).astype(np.int64)
            self._require_enough_for_top_k(ranking)
            return Answers(ranking[:, 0], ranking=ranking)
        scores, sums = np.hsplit(rows, 2) if self.last_layer else (rows, rows)
        on_board = self._from_board.undo(sums if self._sums_to_scores else scores)
        if self.units.fixed:
            on_board = self.units.fixed.codes(scores)
        elif self.units.is_float:
            on_board = on_board.astype(np.float32).astype(np.float64)
        elif self.declares_units:
            on_board = on_board.round()
        if self._sums_to_scores:
            # Equal sums are a tie in hardware, which the model's float rounding must not decide.
            scores = self.to_model(on_board)
        self._require_enough_for_top_k(scores)
        return Answers(classes_of(scores), on_board, scores, self.units.ranking(scores))

    def _require_enough_for_top_k(self, rows: NDArray[Any]) -> None:
        if rows.shape[1] < (self.units.top_k or 1):
            raise UsageError(
                f"`compare.top_k` is {self.units.top_k}, and {self.label} gives only "
                f"{rows.shape[1]} for each input.",
                "Let it give all the scores, or that many classes with the best first.",
            )
