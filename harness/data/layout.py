"""How one image's values are laid out for a model or a stream."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CHANNEL_COUNTS = (1, 3)


def image_shape_of(shape: Sequence[int]) -> tuple[int, ...]:
    """Height x width x channels where `shape` is an image's in either order, else `shape`."""
    if len(shape) == 3 and shape[0] in _CHANNEL_COUNTS and shape[2] not in _CHANNEL_COUNTS:
        return (shape[1], shape[2], shape[0])
    return tuple(shape)


def arrange(images: NDArray[Any], shape: Sequence[int]) -> NDArray[Any] | None:
    """Channels-last images, signals or flat rows in that shape.

    The result is None where more than the layout differs, and where several readings fit.
    """
    given, wanted = images.shape[1:], tuple(shape)
    if given == wanted:
        return images
    if len(given) == 3 and wanted == (given[2], given[0], given[1]):
        return images.transpose(0, 3, 1, 2)
    if math.prod(given) != math.prod(wanted):
        return None
    axes_given, axes_wanted = long_axes(given), long_axes(wanted)
    is_swapped = len(axes_given) == 2 and axes_given == axes_wanted[::-1]
    if is_swapped and axes_given == axes_wanted:
        # With as many channels as samples, only the form length x 1 x channels tells them apart.
        if _is_signal(wanted):
            return None
        is_swapped = _is_signal(given)
    if is_swapped:
        return images.reshape(-1, *axes_given).swapaxes(1, 2).reshape(-1, *wanted)
    is_unflattened = len(axes_given) == 1 and _is_one_plane(wanted)
    if axes_given == axes_wanted or len(axes_wanted) == 1 or is_unflattened:
        return images.reshape(len(images), *wanted)
    return None


def long_axes(shape: Sequence[int]) -> list[int]:
    """The axes that decide the order of the values, which those of length 1 do not."""
    return [length for length in shape if length > 1]


def _is_signal(shape: tuple[int, ...]) -> bool:
    """FINN gives a 1-D input the form length x 1 x channels."""
    return len(shape) == 3 and shape[1] == 1


def _is_one_plane(shape: tuple[int, ...]) -> bool:
    """A flat row fills a grey picture in one way. Channels may be interleaved or kept apart."""
    if len(shape) == 2:
        return shape[0] == shape[1]
    return len(shape) == 3 and 1 in (shape[0], shape[2])


@dataclass(frozen=True)
class InputScale:
    """From the values that a board gets to those that its model expects."""

    board: tuple[float, float]
    model: tuple[float, float]

    @property
    def scale(self) -> float:
        return (self.model[1] - self.model[0]) / (self.board[1] - self.board[0])

    @property
    def shift(self) -> float:
        return self.model[0] - self.board[0] * self.scale

    def __call__(self, values: NDArray[Any]) -> NDArray[Any]:
        if self.board == self.model:
            return values
        return np.asarray(values * self.scale + self.shift, np.float32)
