"""How a layer is spread over hardware and time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from harness.xnor.network.cycles import divisors
from harness.xnor.network.layers import Layer
from harness.xnor.rtl.memories import LARGEST_VARIABLE_BITS

# Starting, the read, the slice, two adder stages, the accumulator, and three in the next store.
_PIPELINE_CYCLES = 9


class Loop(NamedTuple):
    times: int
    stride: int
    """In pixels of the layer's input."""


@dataclass(frozen=True)
class FoldedLayer:
    layer: Layer
    value_bits: int
    neurons: int
    """Filters at once."""
    lanes: int
    """Input values in each cycle: a part of a pixel's channels, or whole pixels of one row."""

    @property
    def is_dense(self) -> bool:
        return self.layer.positions == 1

    @property
    def passes(self) -> int:
        return -(-self.layer.filters // self.neurons)

    @property
    def steps(self) -> int:
        """Cycles for one window."""
        return self.layer.fan_in // self.lanes

    @property
    def span(self) -> int:
        """Pixels in each word of its input's store."""
        return max(1, self.lanes // self.layer.input_shape[2])

    @property
    def pool_sizes(self) -> list[int]:
        return [math.prod(pool.size) for pool in self.layer.pools]

    @property
    def largest_sum(self) -> int:
        return self.layer.fan_in * ((1 << self.value_bits) - 1)

    @property
    def sum_bits(self) -> int:
        """Enough for a threshold that no sum reaches."""
        return (self.largest_sum + 1).bit_length()

    @property
    def loops(self) -> list[Loop]:
        """The order of its reads, the outermost first. Where pools overlap, windows come twice."""
        layer = self.layer
        down, across = layer.input_shape[1], 1
        loops = [Loop(layer.kernel[0], down), Loop(layer.kernel[1] // self.span, self.span)]
        down, across = down * layer.stride[0], layer.stride[1]
        for pool in layer.pools:
            loops = [Loop(pool.size[0], down), Loop(pool.size[1], across), *loops]
            down, across = down * pool.stride[0], across * pool.stride[1]
        height, width, _ = layer.output_shape
        return [Loop(height, down), Loop(width, across), Loop(self.passes, 0), *loops]

    @property
    def cycles(self) -> int:
        """From one image's start to the earliest start of the next."""
        windows = math.prod((*self.layer.output_shape[:2], *self.pool_sizes))
        return windows * self.passes * self.steps + _PIPELINE_CYCLES + len(self.layer.pools)

    @property
    def cost(self) -> int:
        """Roughly its LUTs: adders and accumulators, and the width of its input's store."""
        word_bits = self.span * self.layer.input_shape[2] * self.value_bits
        return self.neurons * (self.lanes * self.value_bits + self.sum_bits) + word_bits


def serial_folding(layer: Layer, value_bits: int) -> FoldedLayer:
    """The paper's: one input value in each cycle, and all filters at once."""
    return FoldedLayer(layer, value_bits, layer.filters, 1)


def foldings(layer: Layer, value_bits: int) -> Iterator[FoldedLayer]:
    channels = layer.input_shape[2]
    widths = {*divisors(channels), *(channels * span for span in divisors(layer.kernel[1]))}
    neurons = {-(-layer.filters // passes) for passes in range(1, layer.filters + 1)}
    for lanes in sorted(widths):
        for count in sorted(neurons):
            folded = FoldedLayer(layer, value_bits, count, lanes)
            # A ROM is cut only between the bits of its words, so its depth has to fit as it is.
            if count == layer.filters or folded.passes * folded.steps <= LARGEST_VARIABLE_BITS:
                yield folded


def as_one_row(layer: Layer, channels: int) -> Layer:
    """A dense layer that takes its input as a row of pixels with so many channels."""
    shape = (1, layer.fan_in // channels, channels)
    return replace(layer, input_shape=shape, weights=layer.weights.reshape(-1, *shape))
