"""A binary network, packed for the kernels and run through them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.xnor.engine import kernels
from harness.xnor.engine.kernels import Words, aligned
from harness.xnor.engine.vectors import FILTERS, FILTERS_AT_ONCE, GROUP, IMAGES
from harness.xnor.network.layers import BinaryNetwork, Layer, Pool, Shape

_WORD = 64
_IMAGES_AT_ONCE = 8 * IMAGES

_Stage = Callable[[NDArray[Any]], Words]
"""To a flat row of words for each image."""


class XnorEngine:
    def __init__(self, network: BinaryNetwork) -> None:
        *hidden, self._last = network.layers
        self._stages: list[list[_Stage]] = []  # of each hidden layer
        for layer in hidden:
            self._stages.append([_binary_stage(layer) if self._stages else _integer_stage(network)])
            shape = layer.sums_shape
            for pool in layer.pools:
                self._stages[-1].append(_pool_stage(pool, shape))
                shape = pool.shape_after(shape)
        self._last_weights = _packed_weights(self._last)

    def dot_products(self, inputs: NDArray[Any], *, threads: int = 1) -> NDArray[np.int64]:
        """The last layer's sums, from a board's integer inputs in the model's layout."""
        parts = [inputs[at : at + _IMAGES_AT_ONCE] for at in range(0, len(inputs), _IMAGES_AT_ONCE)]
        if threads == 1:
            return np.concatenate([self.finish(part) for part in parts])
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(self.finish, parts)))

    def advance(self, features: NDArray[Any], start: int, stop: int) -> NDArray[Any]:
        """From the input of the layer `start` to that of the layer `stop`."""
        for stages in self._stages[start:stop]:
            for stage in stages:
                features = stage(features)
        return features

    def finish(self, features: NDArray[Any], start: int = 0) -> NDArray[np.int64]:
        """From the input of the layer `start` to the last layer's sums."""
        features = self.advance(features, start, len(self._stages))
        weights, inputs = self._last_weights, self._last.fan_in
        differing = np.empty((len(features), len(weights), FILTERS), np.int64)
        kernels.score_layer(features, np.arange(weights.shape[1]), weights, differing)
        agreeing = inputs - differing.reshape(len(features), -1)[:, : self._last.filters]
        return 2 * agreeing - inputs  # C = 2P - N


def unpacked(features: Words, shape: Shape) -> NDArray[np.uint8]:
    """A hidden layer's output as bits: images x height x width x channels."""
    pixels = features[:, : shape[0] * shape[1] * _words(shape)]
    bits = np.unpackbits(pixels.view(np.uint8), axis=1, bitorder="little")
    return bits.reshape(len(features), *shape[:2], -1)[..., : shape[2]]


def flip_bits(features: Words, shape: Shape, channel: int, where: NDArray[np.bool_]) -> None:
    """`where` has a row for each image, with a value for each pixel of that channel."""
    words = features[:, channel // _WORD :: _words(shape)][:, : where.shape[1]]
    words ^= where.astype(np.uint64) << np.uint64(channel % _WORD)


def _integer_stage(network: BinaryNetwork) -> _Stage:
    layer = network.layers[0]
    (rows, columns), (_, width, channels) = layer.kernel, layer.input_shape
    signs = _padded(layer.weights.reshape(layer.filters, rows, -1), GROUP)
    groups = signs.shape[2] // GROUP
    largest_sum = int(np.abs(network.levels).max()) * layer.fan_in
    sum_type = np.int16 if largest_sum < np.iinfo(np.int16).max else np.int32
    codes = (signs > 0).reshape(layer.filters, rows, groups, GROUP) @ (1 << np.arange(GROUP))
    codes = _padded(codes.T).T  # the filters that only fill a word must stay within largest_sum too
    ring = (np.arange(rows)[:, None] + np.arange(rows)) % rows
    tables = (ring[:, None, :, None] * groups + np.arange(groups)) << GROUP
    picks = ((tables + codes) * IMAGES).reshape(rows, len(codes), -1).swapaxes(1, 2)
    picks = _in_blocks(picks, FILTERS_AT_ONCE).swapaxes(0, 1).astype(np.uint32, order="C")
    thresholds = _thresholds(layer, largest_sum).astype(sum_type).reshape(-1, FILTERS_AT_ONCE)
    levels, order = network.levels.astype(sum_type), network.input_order
    lengths = (width * channels, columns * channels)
    steps = (layer.stride[0], layer.stride[1] * channels)

    out_shape = (*layer.sums_shape[:2], len(thresholds))
    values, halves = _whole_tiles(len(order) + GROUP), math.prod(out_shape)

    def run(inputs: NDArray[Any]) -> Words:
        """Inside the layer each image has a lane of a vector, and outside it a row."""
        flat = np.ascontiguousarray(inputs).reshape(len(inputs), -1)
        out = np.empty((_whole_tiles(len(flat)), _whole_tiles(halves)), np.uint16)
        in_rows, in_lanes = aligned((IMAGES, values), sum_type), aligned((values, IMAGES), sum_type)
        ring = aligned((rows, groups, 1 << GROUP, IMAGES), sum_type)
        bits = aligned((out.shape[1], IMAGES), np.uint16)
        for at in range(0, len(flat), IMAGES):
            if not kernels.look_up(
                flat[at : at + IMAGES], order, network.lowest_input, levels, in_rows
            ):
                raise ValueError("an input lies outside the range that the network was made for")
            kernels.transpose(in_rows, in_lanes)
            by_position = bits[:halves].reshape(*out_shape, IMAGES)
            kernels.integer_layer(in_lanes, lengths, steps, picks, thresholds, ring, by_position)
            kernels.transpose(bits, out[at : at + IMAGES])
        return out[: len(flat)].view(np.uint64)

    return run


def _whole_tiles(count: int) -> int:
    return -(-count // IMAGES) * IMAGES


def _binary_stage(layer: Layer) -> _Stage:
    weights, words = _packed_weights(layer), _words(layer.input_shape)
    starts, corners = _windows(layer.input_shape, layer.kernel, layer.stride)
    window = (corners[:, None] + np.arange(words)).ravel()
    # With P bits that agree, 2P - N reaches a threshold where at most so many differ.
    most = ((layer.fan_in - _thresholds(layer, layer.fan_in)) // 2).reshape(-1, FILTERS)

    def run(features: Words) -> Words:
        out = np.empty((len(features), len(starts), len(weights)), np.uint32)
        kernels.binary_layer(features, window, starts, weights, most, out)
        return out.reshape(len(out), -1).view(np.uint64)

    return run


def _pool_stage(pool: Pool, shape: Shape) -> _Stage:
    needs_all, (starts, window) = _pack(pool.needs_all), _windows(shape, pool.size, pool.stride)

    def run(features: Words) -> Words:
        out = np.empty((len(features), len(starts), len(needs_all)), np.uint64)
        kernels.pool(features, window, starts, needs_all, out)
        return out.reshape(len(out), -1)

    return run


def _words(shape: Shape) -> int:
    return -(-shape[2] // _WORD)


def _windows(
    shape: Shape, size: tuple[int, int], stride: tuple[int, int]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """In an image's flat words: where each window starts, and from there each of its pixels."""
    pixels = np.arange(shape[0] * shape[1]).reshape(shape[:2]) * _words(shape)
    starts = pixels[: shape[0] - size[0] + 1 : stride[0], : shape[1] - size[1] + 1 : stride[1]]
    return starts.flatten(), pixels[: size[0], : size[1]].flatten()


def _padded(values: NDArray[Any], multiple: int = _WORD, fill: int = 0) -> NDArray[Any]:
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % multiple)]
    return np.ascontiguousarray(np.pad(values, padding, constant_values=fill))


def _pack(bits: NDArray[np.bool_]) -> Words:
    """Padding bits are 0 in weights and features alike, so they never differ."""
    return np.packbits(_padded(bits), axis=-1, bitorder="little").view(np.uint64)


def _in_blocks(by_filter: NDArray[Any], size: int) -> NDArray[Any]:
    """The last axis is the filter. It is filled to whole words, and its blocks come first."""
    blocks = _padded(by_filter).reshape(*by_filter.shape[:-1], -1, size)
    return np.moveaxis(blocks, -2, 0)


def _packed_weights(layer: Layer) -> Words:
    blocks = _in_blocks(_pack(layer.weights > 0).reshape(layer.filters, -1).T, FILTERS)
    weights: Words = aligned(blocks.shape, np.uint64)
    weights[:] = blocks
    return weights


def _thresholds(layer: Layer, largest_sum: int) -> NDArray[np.int64]:
    """The filters that only fill a word get a threshold out of reach, so their bits stay 0."""
    assert layer.thresholds is not None
    in_range = layer.thresholds.astype(np.int64).clip(-largest_sum, largest_sum + 1)
    return _padded(in_range, fill=largest_sum + 1)
