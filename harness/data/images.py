"""Image files."""

import base64

import cv2
import numpy as np
from numpy.typing import NDArray

from harness.data import MOST_PIXELS
from harness.data.files import IMAGE_SUFFIXES, DataFile
from harness.data.room import is_out_of_memory
from harness.errors import UsageError

_THUMBNAIL_SIDE = 48
_WITH_PAGES = (".tif", ".tiff", ".webp")


def is_image(file: DataFile) -> bool:
    return file.name.lower().endswith(IMAGE_SUFFIXES)


def decode_image(file: DataFile) -> NDArray[np.uint8]:
    """Height x width x RGB, whatever the file's own colour form."""
    content = np.frombuffer(file.read(), np.uint8)
    try:
        image = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB) if content.size else None
        has_more = image is not None and _has_second_page(file, content)
    except cv2.error as error:
        if is_out_of_memory(error):
            raise
        raise UsageError(
            f"{file} is damaged, or has more than the limit of {MOST_PIXELS:,} pixels.",
            "Scale it down, or copy it again.",
        ) from error
    if image is None:
        raise UsageError(f"{file} is damaged or is no image.", "Copy or download it again.")
    if has_more:
        raise UsageError(
            f"{file} holds several images, and all but the first would be left out.",
            "Save each in a file of its own.",
        )
    return np.asarray(image, np.uint8)


def _has_second_page(file: DataFile, content: NDArray[np.uint8]) -> bool:
    if not file.name.lower().endswith(_WITH_PAGES):
        return False
    return len(cv2.imdecodemulti(content, cv2.IMREAD_UNCHANGED, range=(0, 2))[1]) > 1


def thumbnail(image: NDArray[np.generic]) -> str | None:
    """A PNG in base64, or None for data that is no picture.

    Many signs are so dark that they need stretching.
    """
    if image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,)):
        return None
    small = cv2.resize(
        np.nan_to_num(image.astype(np.float32)),
        (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE),
        interpolation=cv2.INTER_AREA,
    )
    stretched = ((small - small.min()) * 255 / (np.ptp(small) or 1)).astype(np.uint8)
    png = cv2.imencode(".png", stretched[..., ::-1] if stretched.ndim == 3 else stretched)[1]
    return base64.b64encode(png.tobytes()).decode()
