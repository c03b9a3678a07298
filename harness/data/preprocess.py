"""From an original image to what a board gets: built in, or the user's function."""

import hashlib
import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from harness.data.dataset import Original, Roi
from harness.data.layout import arrange, long_axes
from harness.errors import UsageError
from harness.usercode import UserFunction

_CLAHE_CLIP_LIMIT = 4.0
_CLAHE_TILES = (4, 4)
_GTSRB_SIZE = (32, 32)


@dataclass(frozen=True)
class BuiltIn:
    """A bilinear resize of the whole image, and then perhaps CLAHE, as in the paper."""

    size: tuple[int, int] | None
    """Height and width. With none, images keep theirs."""
    clahe: bool
    channels: int | None = None
    threads: int = field(default=min(8, os.cpu_count() or 1), repr=False)
    cacheable: ClassVar[bool] = True

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.key.encode()).hexdigest()

    @property
    def key(self) -> str:
        return f"{self!r} {_CLAHE_CLIP_LIMIT} {_CLAHE_TILES} opencv {cv2.__version__}"

    def __call__(self, originals: Sequence[Original]) -> Sequence[NDArray[Any]]:
        images = [self._resized(original.image) for original in originals]
        if not self.clahe:
            return images
        alike = itertools.groupby(images, np.shape)
        return [image for _, some in alike for image in _equalise_luma(np.stack(list(some)))]

    def _resized(self, image: NDArray[Any]) -> NDArray[Any]:
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] not in (1, 3):
            if self.clahe:
                raise UsageError(
                    f"CLAHE needs 8-bit grey or RGB images, not {image.dtype} {image.shape}.",
                    'Set the design\'s `preprocess` to "none" or to a function.',
                )
            return image
        if self.channels == 1 and not np.ptp(image, axis=2).any():
            image = image[..., :1]  # a grey file, which is decoded into three equal channels
        elif self.channels == 3 and image.shape[2] == 1:
            image = image.repeat(3, axis=2)
        if self.size and self.size != image.shape[:2]:
            resized = cv2.resize(image, self.size[::-1], interpolation=cv2.INTER_LINEAR)
            image = resized.reshape(*self.size, -1)
        return image


@dataclass(frozen=True)
class Reshaped(BuiltIn):
    """For arrays that have the right values in another layout, such as flat rows."""

    shape: tuple[int, ...] = ()

    def _resized(self, image: NDArray[Any]) -> NDArray[Any]:
        arranged = arrange(image[None], self.shape)
        return super()._resized(image if arranged is None else arranged[0])


def built_in_for(
    first: Original, shape: tuple[int, ...] | None, size: tuple[int, int] | None, *, clahe: bool
) -> BuiltIn:
    """The preprocessing that gives inputs like `first` the channels-last `shape`, if it is known.

    `size` is the design's `image_size`.
    """
    image = first.image
    if shape is None:
        is_gtsrb = first.roi is not None  # Its images come in any size.
        return BuiltIn(size or (_GTSRB_SIZE if is_gtsrb else None), clahe)
    is_rgb = image.ndim == 3 and image.shape[2] == 3 and min(image.shape) > 1
    if not is_rgb and _needs_reshaping(image, shape):
        if arrange(image[None], shape) is None:
            raise UsageError(
                f"The dataset's inputs are {image.shape} and the design takes {shape}, and there "
                "is more than one way to put the values in that order.",
                "Save the inputs with all of their axes, a signal as length x 1 x channels; "
                "or give the design a `preprocess` function that reshapes them.",
            )
        return Reshaped(None, clahe, shape=shape)
    if len(shape) == 3:
        return BuiltIn(size or (shape[0], shape[1]), clahe, shape[2])
    is_grey = math.prod(shape) == math.prod(size or image.shape[:2])
    return BuiltIn(size, clahe, 1 if is_grey else None)


def _needs_reshaping(image: NDArray[Any], wanted: tuple[int, ...]) -> bool:
    given = image.shape
    if given == wanted or math.prod(given) != math.prod(wanted) or len(wanted) == 1:
        return False
    axes_given, axes_wanted = long_axes(given), long_axes(wanted)
    if axes_given == axes_wanted:
        # It would pass for a picture, and a resize would blur its samples and channels together.
        return len(wanted) == 3 and image.dtype == np.uint8
    return len(axes_given) == 1 or (len(axes_given) == 2 and axes_given == axes_wanted[::-1])


def _equalise_luma(images: NDArray[Any]) -> NDArray[Any]:
    clahe = cv2.createCLAHE(_CLAHE_CLIP_LIMIT, _CLAHE_TILES)  # threads cannot share one
    if images.shape[3] == 1:
        return np.stack(list(map(clahe.apply, images)))[..., None]
    ycrcb = cv2.cvtColor(np.concatenate(images), cv2.COLOR_RGB2YCrCb)
    lumas = np.ascontiguousarray(ycrcb[..., 0]).reshape(images.shape[:3])
    ycrcb[..., 0] = np.concatenate(list(map(clahe.apply, lumas)))
    return cv2.cvtColor(ycrcb, cv2.COLOR_YCrCb2RGB).reshape(images.shape)


class UserPreprocess:
    """`function(image, roi)`. Where the dataset has no boxes, the ROI is the whole image."""

    threads = 1

    def __init__(self, function: UserFunction) -> None:
        self.function = function
        self.key, self.cacheable, self.sha256 = function.key, function.cacheable, function.sha256

    def __call__(self, originals: Sequence[Original]) -> Sequence[NDArray[Any]]:
        return list(map(self._one, originals))

    def _one(self, original: Original) -> NDArray[Any]:
        height, width = (*original.image.shape, 1)[:2]
        roi = original.roi or Roi(0, 0, width - 1, height - 1)
        result = self.function(original.image.copy(), roi)
        if not isinstance(result, np.ndarray) or result.dtype.kind not in "biuf":
            raise UsageError(
                f"{self.function.hook} returned {type(result).__name__}, not an array of numbers.",
                "Return the image's values for the board as a NumPy array.",
            )
        return result.copy()  # the function may fill one buffer again and again
