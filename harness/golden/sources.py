"""Where golden answers come from: a model, the user's function, or a file."""

import hashlib
import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.config.values import Hook
from harness.data.dataset import Dataset
from harness.data.layout import InputScale, arrange
from harness.errors import UsageError
from harness.golden.answers import Answers, Units
from harness.golden.expected_file import read_expected
from harness.golden.last_layer import find_last_layer, score_tensor
from harness.golden.model import NO_OFFSETS, Offsets, OnnxModel, Run
from harness.golden.model_output import OutputForm, describe_output
from harness.golden.reference import Reference
from harness.usercode import UserFunction, host_function
from harness.userfiles import read_user_file


def open_reference(
    config: DesignConfig, model: OnnxModel | None, inputs: InputScale, units: Units, *, threads: int
) -> Reference:
    if isinstance(config.golden, Hook):
        return FunctionReference(host_function(config.golden, config), inputs, units)
    if config.golden is not None:
        return FileReference(config.golden, inputs, units)
    assert model is not None
    return ModelReference(model, inputs, units, threads)


class ModelReference(Reference):
    """Its rows hold the model's scores, and then its last layer's sums if it has such a layer."""

    def __init__(
        self,
        model: OnnxModel,
        inputs: InputScale,
        units: Units,
        threads: int = 1,
        offsets: Offsets = NO_OFFSETS,
    ) -> None:
        self.model, self._threads, self._offsets = model, threads, offsets
        self.label, self.last_layer = str(model.path), find_last_layer(model.graph)
        self.form = describe_output(model.graph)
        super().__init__(inputs, units)

    @property
    def sha256(self) -> str:
        return self.model.sha256

    def rows(self, inputs: NDArray[Any]) -> NDArray[Any]:
        arranged = arrange(inputs, self.model.input_shape)
        if arranged is None:
            raise UsageError(
                f"The model {self.label} takes inputs of {tuple(self.model.input_shape)}, "
                f"and the preprocessed images are {inputs.shape[1:]}.",
                "Name the dataset that it was made for, or give the design a "
                "`preprocess` function.",
            )
        return np.hstack(self._run(arranged))

    @cached_property
    def _run(self) -> Run:
        tensors = [
            score_tensor(self.model.graph),
            *([self.last_layer.sums] if self.last_layer else []),
        ]
        return self.model.runner(tensors, threads=self._threads, offsets=self._offsets)


class FunctionReference(Reference):
    def __init__(self, function: UserFunction, inputs: InputScale, units: Units) -> None:
        super().__init__(inputs, units)
        self._function = function
        self.label, self.cacheable = str(function.hook), function.cacheable

    @property
    def cache_key(self) -> str:
        return self._function.key

    @property
    def sha256(self) -> str:
        return self._function.sha256

    def rows(self, inputs: NDArray[Any]) -> NDArray[Any]:
        rows = np.asarray(self._function(inputs.copy()))
        if rows.shape[:1] != (len(inputs),) or rows.dtype.kind not in "biuf" or not rows.size:
            raise UsageError(
                f"For {len(inputs)} images, {self.label} returned {rows.dtype} {rows.shape}.",
                "It gets a batch: return a row of scores for each image, or one class for each.",
            )
        self.form = OutputForm(rows.shape[1:], rows.shape[1:])
        return rows.reshape(len(rows), -1) if rows.ndim > 1 else rows


class FileReference(Reference):
    """A file of expected outputs, which knows the dataset's images by their names."""

    def __init__(self, path: Path, inputs: InputScale, units: Units) -> None:
        super().__init__(inputs, units)
        self.path, self.label = path, str(path)
        self._sha256 = self._hash_now()

    @property
    def sha256(self) -> str:
        return self._sha256

    def probe(self, dataset: Dataset, pixels: NDArray[Any]) -> Answers:
        return self.answers(dataset, pixels)

    def answers(
        self, dataset: Dataset, pixels: NDArray[Any], cancelled: threading.Event | None = None
    ) -> Answers:
        rows = read_expected(self.path, dataset)
        if self._hash_now() != self._sha256:  # the record would name another file's hash
            raise UsageError(f"{self.path} has changed during the run.", "Start the run again.")
        return self._answers(rows[:, 0] if rows.shape[1] == 1 else rows)

    def _hash_now(self) -> str:
        return hashlib.sha256(read_user_file(self.path, "file of expected outputs")).hexdigest()

    def rows(self, inputs: NDArray[Any]) -> NDArray[Any]:
        raise UsageError(
            f"{self.path} has answers for the dataset's images only.",
            "To ask about other images, give the design a `model` or a `golden` function.",
        )
