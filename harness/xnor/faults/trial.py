"""A few images at one layer of a binary network: does a change there give the board's answers?"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.xnor.engine.xnor import XnorEngine, flip_bits, unpacked
from harness.xnor.faults.evidence import Evidence
from harness.xnor.network.layers import BinaryNetwork, Pool

_EXACT_IN_FLOAT32 = 2**24


class Trial:
    """It holds the layer's fault-free input and output, and computes only what a change reaches."""

    def __init__(
        self,
        engine: XnorEngine,
        network: BinaryNetwork,
        number: int,
        evidence: Evidence,
        images: NDArray[np.intp],
    ) -> None:
        self._engine, self._network, self._number = engine, network, number
        self._fits, self.images, self.layer = evidence.fits, images, network.layers[number]
        self._given = engine.advance(evidence.inputs(images), 0, number)
        self._output = engine.advance(self._given, number, number + 1)
        self._dots = engine.finish(self._output, number + 1)
        self.is_wrong = ~self._fits(images, self._dots)
        """For each image, whether the board departs from the fault-free network."""

    @cached_property
    def levels(self) -> NDArray[Any]:
        """The layer's input, as a flat row for each image. Floats multiply fastest."""
        network, count = self._network, len(self.images)
        if self._number:
            bits = unpacked(self._given, self.layer.input_shape).view(np.int8)
            return np.asarray(2 * bits - 1, np.float32).reshape(count, -1)
        is_exact = int(np.abs(network.levels).max()) * self.layer.fan_in < _EXACT_IN_FLOAT32
        levels = network.levels.astype(np.float32 if is_exact else np.float64)
        given = self._given.reshape(count, -1).take(network.input_order, axis=1)
        return levels.take(given.astype(np.intp) - network.lowest_input)

    def sums(self, channel: int) -> NDArray[Any]:
        """Images x height x width."""
        layer, weights = self.layer, self.layer.weights[channel].astype(self.levels.dtype)
        if weights.size == self.levels.shape[1]:
            return np.asarray(self.levels @ weights.ravel()).reshape(-1, 1, 1)
        # Each pixel meets each place of the kernel once, which saves copying out the windows.
        channels = layer.input_shape[2]
        products = weights.reshape(-1, channels) @ self.levels.reshape(-1, channels).T
        products = products.reshape(*layer.kernel, -1, *layer.input_shape[:2])
        sums = np.zeros((len(self.images), *layer.sums_shape[:2]), products.dtype)
        for row, column in np.ndindex(layer.kernel):
            sums += _under(products[row, column], row, column, layer.stride, layer.sums_shape)
        return sums

    def inputs_of(self, columns: NDArray[np.intp]) -> NDArray[Any]:
        """What those weights of a filter are multiplied by: images x height x width x weights."""
        layer = self.layer
        places = np.arange(self.levels.shape[1]).reshape(1, *layer.input_shape)
        corners = _under(places, 0, 0, layer.stride, layer.sums_shape)[0, :, :, :1]
        in_window = places[0, : layer.kernel[0], : layer.kernel[1]].ravel()
        return np.asarray(self.levels.take(corners + in_window[columns], axis=1))

    def fits_with_score_moved(self, channel: int, amount: int) -> NDArray[np.bool_]:
        """For each image. It is for the last layer."""
        dots = self._dots.copy()
        dots[:, channel] += amount
        return self._fits(self.images, dots)

    def fits_with_bits(self, channel: int, bits: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each variant of the channel's bits, whether it gives the board's answers to all.

        `bits` is images x height x width x variants, before any pooling.
        """
        layer, shape = self.layer, self.layer.sums_shape
        for pool in layer.pools:
            shape = pool.shape_after(shape)
            bits = _pooled(bits, pool, shape, needs_all=bool(pool.needs_all[channel]))
        flips = bits != self._output_bits[..., channel, None]
        flips = flips.reshape(len(bits), math.prod(shape[:2]), -1)
        # A variant that leaves a wrong image as it was is out, at no cost in later layers.
        changes = np.asarray(flips.any(1))
        fitting = np.asarray(changes[self.is_wrong].all(0))
        images, variants = np.nonzero(changes & fitting)
        if len(images):
            fitting[variants[~self._fits_flips(channel, images, flips[images, :, variants])]] = (
                False
            )
        return fitting

    @cached_property
    def _output_bits(self) -> NDArray[np.bool_]:
        return unpacked(self._output, self.layer.output_shape).view(bool)

    def _fits_flips(
        self, channel: int, images: NDArray[np.intp], flips: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Many variants flip the same bits of an image, and those are computed once."""
        keys = np.hstack([images[:, None].copy().view(np.uint8), np.packbits(flips, axis=1)])
        whole = np.ascontiguousarray(keys).view(f"V{keys.shape[1]}").ravel()
        _, distinct, which = np.unique(whole, return_index=True, return_inverse=True)
        features = self._output[images[distinct]]
        flip_bits(features, self.layer.output_shape, channel, flips[distinct])
        dots = self._engine.finish(features, self._number + 1)
        return self._fits(self.images[images[distinct]], dots)[which]


def _under(
    values: NDArray[Any], row: int, column: int, stride: tuple[int, int], shape: tuple[int, ...]
) -> NDArray[Any]:
    """The values under that place of a window, as the window moves to give an output of `shape`."""
    return values[:, row :: stride[0], column :: stride[1]][:, : shape[0], : shape[1]]


def _pooled(
    bits: NDArray[np.bool_], pool: Pool, shape: tuple[int, ...], *, needs_all: bool
) -> NDArray[np.bool_]:
    window = [_under(bits, y, x, pool.stride, shape) for y, x in np.ndindex(pool.size)]
    return np.asarray(np.all(window, axis=0) if needs_all else np.any(window, axis=0))
