"""The search for one flipped weight or one wrong threshold, by elimination.

Every weight and every value of every threshold starts as a suspect. Group after group of images
strikes out those that would give another answer than the board's. The first wrong image clears
nearly all, so that few are left to be tried on the rest of the dataset.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.xnor.engine.xnor import XnorEngine
from harness.xnor.faults.evidence import Evidence, SingleFaults
from harness.xnor.faults.trial import Trial
from harness.xnor.network.layers import BinaryNetwork
from harness.xnor.rtl.pipeline import Levels

_BITS_AT_ONCE = 1 << 21


class FaultSearch:
    def __init__(self, network: BinaryNetwork, evidence: Evidence) -> None:
        self._network, self._evidence, self._engine = network, evidence, XnorEngine(network)

    def in_layer(self, number: int) -> SingleFaults:
        """Layers are numbered from 0."""
        suspects = _Suspects(self._network, number)
        has_departed = False
        for images in self._evidence.groups:
            trial = Trial(self._engine, self._network, number, self._evidence, images)
            has_departed |= bool(trial.is_wrong.any())
            if not suspects.narrow(trial):
                break
        # Where the fault-free network gives all answers, so would any harmless fault.
        return suspects.remaining() if has_departed else SingleFaults([], {})


class _Suspects:
    """The faults of one layer that no image has ruled out, by channel."""

    def __init__(self, network: BinaryNetwork, number: int) -> None:
        self._layer, self._origin = network.layers[number], network.origins[number]
        self._centres = _centres(network, number)
        largest = 1 if number else int(np.abs(network.levels).max())
        self._reach = 2 * (largest + np.abs(self._centres).max())
        """The most by which one weight moves a sum."""
        self._largest_sum = largest * self._layer.fan_in
        flips = np.arange(len(self._centres) * self._layer.fan_in)  # each weight about each centre
        values = np.arange(-self._largest_sum, self._largest_sum + 2)
        if self._layer.thresholds is None:
            values = values[:0]
        self._channels = dict.fromkeys(range(self._layer.filters), (flips, values))

    def narrow(self, trial: Trial) -> bool:
        """Returns whether any is left."""
        for channel, (flips, values) in list(self._channels.items()):
            if self._layer.thresholds is None:
                flips = self._flips_of_scores(trial, channel, flips)
            else:
                sums = trial.sums(channel)
                flips = self._flips_of_bits(trial, channel, sums, flips)
                values = _thresholds(trial, channel, sums, values)
            self._channels[channel] = flips, values
            if not len(flips) and not len(values):
                del self._channels[channel]
        return bool(self._channels)

    def remaining(self) -> SingleFaults:
        found, layer = SingleFaults([], {}), self._layer
        for channel, (flips, values) in self._channels.items():
            columns = np.unique(flips % layer.fan_in).tolist()
            found.weights.extend((channel, column) for column in columns)
            if len(values) and layer.thresholds is not None:
                right = layer.thresholds[channel].clip(-self._largest_sum, self._largest_sum + 1)
                found.thresholds[channel] = (int(values[0] - right), int(values[-1] - right))
        return found

    def _flips_of_scores(
        self, trial: Trial, channel: int, flips: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        """Here a flip takes 2 from a score where weight and input agree, and else adds 2."""
        columns = flips % self._layer.fan_in
        agree = trial.inputs_of(columns)[:, 0, 0] == self._layer.weights[channel].ravel()[columns]
        lower, higher = (trial.fits_with_score_moved(channel, by)[:, None] for by in (-2, 2))
        return np.asarray(flips[np.where(agree, lower, higher).all(0)])

    def _flips_of_bits(
        self, trial: Trial, channel: int, sums: NDArray[Any], flips: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        assert self._origin.exact_thresholds is not None
        threshold = self._origin.exact_thresholds[channel]
        # Each wrong image needs a sum that one weight can carry across the threshold.
        is_near = np.abs(sums[trial.is_wrong] - threshold) <= self._reach + 1
        if not is_near.any(axis=(1, 2)).all():
            return flips[:0]

        def bits(some: NDArray[np.intp]) -> NDArray[np.bool_]:
            centres, columns = np.divmod(some, self._layer.fan_in)
            twice = 2 * self._layer.weights[channel].ravel()[columns].astype(sums.dtype)
            least = np.ceil(threshold - twice * self._centres[centres]).astype(sums.dtype)
            return np.asarray(sums[..., None] - twice * trial.inputs_of(columns) >= least)

        return flips[_fitting(trial, channel, flips, bits)]


def _thresholds(
    trial: Trial, channel: int, sums: NDArray[Any], values: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Thresholds with no sum between them act alike, so one of each such run is tried."""
    if not len(values):
        return values
    is_first = np.zeros(len(values) + 1, bool)
    is_first[0] = is_first[np.searchsorted(values, sums.ravel().astype(np.intp), "right")] = True
    tried = values[is_first[:-1]].astype(sums.dtype)
    fitting = _fitting(trial, channel, tried, lambda some: sums[..., None] >= some)
    return np.asarray(values[fitting[is_first[:-1].cumsum() - 1]])


def _fitting(
    trial: Trial,
    channel: int,
    variants: NDArray[Any],
    bits: Callable[[NDArray[Any]], NDArray[np.bool_]],
) -> NDArray[np.bool_]:
    count = max(1, _BITS_AT_ONCE // (len(trial.images) * trial.layer.positions))
    fitting = np.zeros(len(variants), bool)
    for at in range(0, len(variants), count):
        fitting[at : at + count] = trial.fits_with_bits(channel, bits(variants[at : at + count]))
    return fitting


def _centres(network: BinaryNetwork, number: int) -> NDArray[np.float64]:
    """A flipped weight mirrors its input about some level, which depends on where it was flipped.

    That is 0 in hardware that subtracts, the middle of the codes in hardware that inverts their
    bits, as the generator's does, and the model's own zero where the model file was changed.
    """
    centres = [0, network.origins[number].zero_level]
    if number == 0:
        levels = Levels.of(network.levels)
        centres.append(levels.lowest + levels.step * (2**levels.bits - 1) / 2)
    return np.unique(np.round(centres, 6))
