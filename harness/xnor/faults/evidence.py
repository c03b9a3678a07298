"""What the search for a single fault is given, and what it finds."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Evidence(NamedTuple):
    groups: Sequence[NDArray[np.intp]]
    """All images, in the groups in which they are tried. The first should be small and wrong."""
    inputs: Callable[[NDArray[np.intp]], NDArray[Any]]
    """The board's integer inputs for those images, in the model's layout."""
    fits: Callable[[NDArray[np.intp], NDArray[np.int64]], NDArray[np.bool_]]
    """Whether those sums of the last layer give the board's answer to each of those images.

    It is called often, and may raise an error to end a search that takes too long.
    """


class SingleFaults(NamedTuple):
    """The faults of one layer, each of which gives the board's answer to every image."""

    weights: list[tuple[int, int]]
    """A filter, and a place among its flattened weights."""
    thresholds: dict[int, tuple[int, int]]
    """For a filter, the least and the most that the board's threshold is above the right one."""
