"""A design's `metrics` function: the user's own figures, from outputs and targets."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.data.dataset import Dataset
from harness.data.layout import arrange
from harness.designs.host_side import HostSide
from harness.errors import UsageError
from harness.golden.answers import Comparison
from harness.usercode import host_function

_RETURN = 'Return a dict of named numbers, such as {"mse": 0.01}.'


class MetricValues(NamedTuple):
    values: dict[str, float]
    missing: dict[str, str]
    """For each metric that has no value, the reason."""


class Metrics:
    def __init__(
        self, config: DesignConfig, golden: HostSide, comparison: Comparison, dataset: Dataset
    ) -> None:
        """Tries the function on golden answers, which shows its names before any board runs."""
        assert config.metrics is not None
        self._function = host_function(config.metrics, config)
        self._golden, self._comparison = golden, comparison
        self.label, self.sha256 = str(config.metrics), self._function.sha256
        few = dataset.select(dataset.probes())
        outputs = comparison.as_outputs(golden.probe)
        if len(outputs) != len(few):  # a file of expected outputs is probed as a whole
            outputs = outputs[dataset.probes()]
        try:
            self.names = tuple(self._call(outputs, few, golden.pixels(few, cache=False)))
        except UsageError as error:
            tried = f"It was tried on the golden answers to {len(few)} of the images."
            raise UsageError(f"{error.cause}\n{tried}", error.fix) from error

    def of(self, outputs: NDArray[Any], dataset: Dataset, pixels: NDArray[Any]) -> MetricValues:
        """It never raises for the function's sake, because the other readings still stand."""
        try:
            given = self._call(outputs, dataset, pixels)
        except UsageError as error:
            return MetricValues({}, dict.fromkeys(self.names, error.cause))
        except MemoryError:
            return MetricValues({}, dict.fromkeys(self.names, "the host ran out of memory."))
        # Only the names from the trial have been checked, so no other may enter the record.
        found = MetricValues({}, {})
        for name in self.names:
            if name in given and math.isfinite(given[name]):
                found.values[name] = given[name]
            else:
                found.missing[name] = f"{self.label} gave {given.get(name, 'nothing')} for it."
        return found

    def _call(
        self, outputs: NDArray[Any], dataset: Dataset, pixels: NDArray[Any]
    ) -> dict[str, float]:
        targets = None if dataset.targets is None else dataset.targets.copy()
        more = {"inputs": self._inputs(pixels)} if self._function.takes("inputs") else {}
        given = self._function(self._in_model_form(outputs), targets, **more)
        if not isinstance(given, Mapping) or not given:
            what = "no metric" if isinstance(given, Mapping) else f"a {type(given).__name__}"
            raise UsageError(f"{self.label} returned {what}.", _RETURN)
        return {str(name): self._number(name, value) for name, value in given.items()}

    def _number(self, name: object, value: Any) -> float:
        try:
            return float(np.asarray(value).astype(np.float64, casting="same_kind").item())
        except (TypeError, ValueError, RuntimeError):
            raise UsageError(
                f"{self.label} gave a {type(value).__name__} for {name!r}, and not one number.",
                _RETURN,
            ) from None

    def _in_model_form(self, outputs: NDArray[Any]) -> NDArray[Any]:
        comparison = self._comparison
        if comparison.top_k > 1:
            return outputs[:, : comparison.top_k].astype(np.int64)
        if comparison.scores is None:
            return comparison.classes(outputs)
        shape = self._golden.reference.form.shape or (-1,)
        return comparison.to_model(comparison.scores_of(outputs)).reshape(len(outputs), *shape)

    def _inputs(self, pixels: NDArray[Any]) -> NDArray[np.float64]:
        """As the reference gets them, so that an autoencoder's outputs can be held against them."""
        inputs, model = self._golden.reference.inputs(pixels), self._golden.model
        arranged = arrange(inputs, model.input_shape) if model else None
        return np.array(inputs if arranged is None else arranged, np.float64)
