"""Reading a file that the user named, with an error that says what the file was for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from harness.errors import UsageError

LARGEST_FILE = 256 << 20
"""More than ten bitstreams of a ZCU104."""

_GIT_LFS_POINTER = b"version https://git-lfs."


def read_user_file(path: Path, purpose: str) -> bytes:
    try:
        require_small(path.stat().st_size, f"The {purpose} {path}")
        content = path.read_bytes()
    except OSError as error:
        trouble = "does not exist" if not path.exists() else f"cannot be read: {error.strerror}"
        raise UsageError(
            f"The {purpose} {path} {trouble}.",
            "Correct the path. One in the boards file or in --set starts from that file's folder.",
        ) from error
    refuse_lfs_pointer(content, f"The {purpose} {path}")
    return content


def require_small(size: int, subject: str) -> None:
    if size > LARGEST_FILE:
        raise UsageError(
            f"{subject} has {size >> 20:,} MiB, and the limit for a file is {LARGEST_FILE >> 20}.",
            "Check that it is the right file.",
        )


def refuse_lfs_pointer(content: bytes, subject: str) -> None:
    if content.startswith(_GIT_LFS_POINTER):
        raise UsageError(
            f"{subject} is a Git LFS pointer, not the file itself.",
            "Run `git lfs pull` in its repository.",
        )


def refuse_lfs_file(path: Path) -> None:
    """For a file that is too large to be read whole. Other trouble is left to its reader."""
    with suppress(OSError), path.open("rb") as file:
        refuse_lfs_pointer(file.read(len(_GIT_LFS_POINTER)), str(path))


def read_user_text(path: Path, purpose: str) -> str:
    try:
        return read_user_file(path, purpose).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"The {purpose} {path} is not UTF-8 text.", "Save it as UTF-8.") from error


def walk(root: Path) -> Iterator[tuple[str, list[str], list[str]]]:
    """`os.walk` in sorted order and through links. A folder that it cannot list is an OSError."""

    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        subfolders.sort()
        yield folder, subfolders, sorted(names)
