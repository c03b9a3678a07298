"""The limits on a dataset's size, which come from its being held in memory."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2

from harness.errors import UsageError

MOST_BYTES = 8 << 30
MOST_IMAGES = 2_000_000


def require_room(subject: str, size: int, images: int = 0) -> None:
    if size > MOST_BYTES or images > MOST_IMAGES:
        amount = f"{images:,} images" if images > MOST_IMAGES else f"{size / 2**30:,.1f} GiB"
        raise UsageError(
            f"{subject} has {amount}, and "
            f"the limits are {MOST_IMAGES:,} images and {MOST_BYTES >> 30} GiB.",
            "Use a part of it, or smaller images.",
        )


@contextmanager
def fitting_in_memory(subject: str) -> Iterator[None]:
    """A host may have less memory than the limits allow for."""
    try:
        yield
    except (MemoryError, cv2.error) as error:
        if not is_out_of_memory(error):
            raise
        detail = f" ({error})" if isinstance(error, MemoryError) and str(error) else ""
        raise UsageError(
            f"{subject} does not fit in this host's memory{detail}.",
            "Use a part of it (--images is enough for image files), or smaller images, "
            "or give the process more memory.",
        ) from error


def is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, cv2.error):
        return error.code == cv2.Error.StsNoMem
    return isinstance(error, MemoryError)
