"""A cache of arrays, keyed by the content that they were computed from."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock
from numpy.typing import NDArray

from harness.errors import UsageError


def cache_folder() -> Path:
    return Path(os.environ.get("HARNESS_CACHE") or platformdirs.user_cache_path("pynq-harness"))


def content_key(*parts: str | bytes | NDArray[Any]) -> str:
    """A SHA-256 over the parts, in which no two different sequences of parts run together."""
    key = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            key.update(f"{part.dtype}{part.shape}".encode())
            key.update(np.ascontiguousarray(part).data)
        else:
            data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
            key.update(f"{len(data)}:".encode() + data)
    return key.hexdigest()


def files_key(files: dict[str, bytes]) -> str:
    return content_key(*(part for file in sorted(files.items()) for part in file))


def cached_array(shelf: str, key: str, compute: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    """The array stored under `key`. Processes that miss together compute it once between them."""
    path = cache_folder() / shelf / f"{key}.npy"
    if (stored := _load(path)) is not None:
        return stored
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if (stored := _load(path)) is not None:
                return stored
            array = compute()
            _store(path, array)
            return array
    except OSError as error:
        raise unwritable_cache(error) from error


def unwritable_cache(error: OSError) -> UsageError:
    return UsageError(
        f"The cache in {cache_folder()} cannot be written: {error}",
        "Free some space there, or point HARNESS_CACHE at a folder that you can write to.",
    )


def _store(path: Path, array: NDArray[Any]) -> None:
    draft = path.with_suffix(".draft")
    with draft.open("wb") as file:
        np.save(file, array)
        file.write(content_key(array).encode())
    draft.replace(path)


def _load(path: Path) -> NDArray[Any] | None:
    """None for an absent or damaged entry: a rotten reference would be blamed on the design."""
    try:
        with path.open("rb") as file:
            array: NDArray[Any] = np.lib.format.read_array(file)
            return array if file.read() == content_key(array).encode() else None
    except (OSError, ValueError):
        return None
