"""The engine's layers, compiled by numba.

A feature map is images x height x width x words, with 64 channels to a word.
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from harness.xnor.engine.vectors import (
    GROUP,
    IMAGES,
    count_differences,
    few_differences,
    fill_table,
    sums_reach,
    transpose_tile,
)

Words = NDArray[np.uint64]

_LINE = 64  # bytes; a vector that straddles two cache lines takes twice as long to load

# Without reference counting, a slice of an array costs nothing. Nothing can be allocated then.
_kernel = njit(nogil=True, cache=True, _nrt=False)


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    room = np.zeros(size + _LINE, np.uint8)
    start = -room.ctypes.data % _LINE
    return np.asarray(room[start : start + size].view(dtype).reshape(shape))


@_kernel
def look_up(
    inputs: NDArray[Any],
    order: NDArray[np.intp],
    lowest: int,
    levels: NDArray[Any],
    out: NDArray[Any],
) -> bool:
    """False if an input has no level."""
    for image in range(len(inputs)):
        given, found = inputs[image], out[image]
        for at in range(len(order)):
            code = np.uint64(np.int64(given[np.uint64(order[at])]) - lowest)
            if code >= np.uint64(len(levels)):
                return False
            found[at] = levels[code]
    return True


@_kernel
def transpose(source: NDArray[Any], target: NDArray[Any]) -> None:
    """Both sides are multiples of IMAGES."""
    for row in range(0, source.shape[0], IMAGES):
        for column in range(0, source.shape[1], IMAGES):
            transpose_tile(source[row:, column:], target[column:, row:])


@_kernel
def integer_layer(
    levels: NDArray[Any],
    lengths: tuple[int, int],
    steps: tuple[int, int],
    picks: NDArray[np.uint32],
    thresholds: NDArray[Any],
    tables: NDArray[Any],
    out: NDArray[np.uint16],
) -> None:
    """The first layer, for one vector of images. `lengths` are of an image's row and a kernel's.

    With weights of -1 and +1, a group of inputs has only 2 ** GROUP possible sums. They are
    tabulated once, and serve every filter and each row of the kernel. The tables of the rows under
    the kernel form a ring, so `picks` has a version for each turn of it.
    """
    rows, groups = tables.shape[:2]
    for x in range(out.shape[1]):
        filled = 0
        for y in range(out.shape[0]):
            top = y * steps[0]
            for row in range(max(filled, top), top + rows):
                start = row * lengths[0] + x * steps[1]
                for group in range(groups):
                    values = levels[start + group * GROUP : start + lengths[1]]
                    fill_table(values, tables[row % rows, group])
            filled = top + rows
            for block in range(len(thresholds)):
                sums_reach(tables, picks[top % rows, block], thresholds[block], out[y, x, block])


@_kernel
def binary_layer(
    words: Words,
    window: NDArray[np.intp],
    starts: NDArray[np.intp],
    weights: Words,
    most: NDArray[np.int64],
    out: NDArray[np.uint32],
) -> None:
    """Each image's words are flat. `starts` has each position's first, `window` the others'."""
    for block in range(len(weights)):  # outermost, so that its weights stay in the cache
        for image in range(len(words)):
            for position in range(len(starts)):
                here = words[image, starts[position] :]
                out[image, position, block] = few_differences(
                    here, window, weights[block], most[block]
                )


@_kernel
def score_layer(
    words: Words, window: NDArray[np.intp], weights: Words, out: NDArray[np.int64]
) -> None:
    for block in range(len(weights)):
        for image in range(len(words)):
            count_differences(words[image], window, weights[block], out[image, block])


@_kernel
def pool(
    words: Words, window: NDArray[np.intp], starts: NDArray[np.intp], needs_all: Words, out: Words
) -> None:
    for image in range(len(words)):
        for position in range(len(starts)):
            for word in range(len(needs_all)):
                any_set = np.uint64(0)  # of the bits, or of their inverses where all are needed
                for offset in window:
                    any_set |= (
                        words[image, np.uint64(starts[position] + offset + word)] ^ needs_all[word]
                    )
                out[image, position, word] = any_set ^ needs_all[word]
