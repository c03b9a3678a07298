"""A binary network in the integer form that hardware computes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, int, int]
"""Height, width, channels."""


@dataclass(frozen=True, eq=False)
class Pool:
    size: tuple[int, int]
    stride: tuple[int, int]
    needs_all: NDArray[np.bool_]
    """Per channel: AND the window's bits rather than OR them.

    That is what remains of a maximum taken before a batch norm with a negative scale.
    """

    def shape_after(self, shape: Shape) -> Shape:
        return (*_positions(shape, self.size, self.stride), shape[2])


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution without padding. A dense layer is one whose kernel covers its input."""

    input_shape: Shape
    weights: NDArray[np.int8]
    """-1 or +1: filters x kernel height x kernel width x channels."""
    stride: tuple[int, int] = (1, 1)
    thresholds: NDArray[np.int32] | None = None
    """A filter's bit is set where its dot product reaches this. The last layer has none."""
    pools: tuple[Pool, ...] = ()

    @property
    def filters(self) -> int:
        return len(self.weights)

    @property
    def kernel(self) -> tuple[int, int]:
        return self.weights.shape[1], self.weights.shape[2]

    @property
    def fan_in(self) -> int:
        return int(self.weights[0].size)

    @property
    def sums_shape(self) -> Shape:
        return (*_positions(self.input_shape, self.kernel, self.stride), self.filters)

    @property
    def positions(self) -> int:
        return self.sums_shape[0] * self.sums_shape[1]

    @property
    def output_shape(self) -> Shape:
        shape = self.sums_shape
        for pool in self.pools:
            shape = pool.shape_after(shape)
        return shape


@dataclass(frozen=True, eq=False)
class BinaryNetwork:
    """The first layer adds and subtracts small integers; every later one counts bits."""

    lowest_input: int
    levels: NDArray[np.int16]
    """What the first layer sees for each input value, from `lowest_input` up."""
    input_order: NDArray[np.intp]
    """For each value of the first layer's input, its place in the model's flattened input."""
    layers: tuple[Layer, ...]


def _positions(shape: Shape, window: tuple[int, int], stride: tuple[int, int]) -> tuple[int, int]:
    return (shape[0] - window[0]) // stride[0] + 1, (shape[1] - window[1]) // stride[1] + 1


class NotBinaryError(Exception):
    """The model is no plain chain of binary layers. The message says where it departs."""


class OverflowsError(NotBinaryError):
    """The model is such a chain but for a type that is too narrow, so its pace is still known."""

    def __init__(self, message: str, layers: tuple[Layer, ...]) -> None:
        super().__init__(message)
        self.layers = layers
