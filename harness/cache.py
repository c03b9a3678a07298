"""A cache of arrays, keyed by the content that they were computed from."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from harness.errors import UsageError

LOCK_WARNING_S = 5.0
LOCK_TIMEOUT_S = 1800.0
_PACKAGES_THAT_COMPUTE = ("data", "designs", "golden")

_log = logging.getLogger(__name__)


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
    path = cache_folder() / shelf / f"{content_key(key, _code_version())}.npy"
    if (stored := _load(path)) is not None:
        return stored
    with writing_entry(path):
        if (stored := _load(path)) is not None:
            return stored
        array = compute()
        _store(path, array)
        return array


@contextmanager
def writing_entry(path: Path) -> Iterator[None]:
    """Holds the lock of the cache's entry at `path`, and explains a failure to write it."""
    lock = FileLock(path.with_suffix(".lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            held = lock.acquire(LOCK_WARNING_S)
        except Timeout:
            _log.warning(
                "Waiting up to %g s for another process, which is filling the cache and holds %s.",
                *(LOCK_TIMEOUT_S, lock.lock_file),
            )
            held = lock.acquire(LOCK_TIMEOUT_S)
        with held:
            yield
    except Timeout as error:
        raise UsageError(
            f"Another process has held the cache's lock {lock.lock_file} "
            f"for more than {LOCK_TIMEOUT_S:g} s.",
            "Let it finish, or end it if it is stuck; `fuser` on that file names it. "
            "Or point HARNESS_CACHE at another folder.",
        ) from error
    except OSError as error:
        raise UsageError(
            f"The cache in {cache_folder()} cannot be written: {error}",
            "Free some space there, or point HARNESS_CACHE at a folder that you can write to.",
        ) from error


@cache
def _code_version() -> str:
    """An upgrade may change a result, so an entry serves only the code that made it."""
    package = Path(__file__).parent
    files = (file for name in _PACKAGES_THAT_COMPUTE for file in (package / name).rglob("*.py"))
    return content_key(np.__version__, *(file.read_bytes() for file in sorted(files)))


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
    except (OSError, ValueError, MemoryError):  # A damaged header may declare any size.
        return None
