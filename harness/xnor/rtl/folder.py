"""The folder that holds a generated accelerator."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from harness.errors import UsageError
from harness.userfiles import read_user_file
from harness.xnor.rtl.top import TOP, Sources

_MANIFEST = "generated.sha256"


def put_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    for name, content in contents.items():
        (folder / name).write_bytes(content)


def write_folder(folder: Path, contents: Mapping[str, bytes]) -> None:
    """It replaces or removes only what it wrote before, and what has not changed since."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        ours = _untouched_files(folder)
        for name in sorted(contents.keys() - ours):
            path = folder / name
            if path.is_symlink() or (path.exists() and path.read_bytes() != contents[name]):
                raise _not_ours(path)
        for name in ours - contents.keys():
            (folder / name).unlink()
        put_files(folder, contents)
        lines = (f"{_digest(content)}  {name}\n" for name, content in sorted(contents.items()))
        (folder / _MANIFEST).write_text("".join(lines))
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error}", "Name another folder.") from error


def read_sources(folder: Path) -> Sources | None:
    """The Verilog and memory files with any edits, or None if no accelerator is there yet."""
    if not (folder / f"{TOP}.v").is_file():
        return None
    paths = sorted((*folder.glob("*.v"), *folder.glob("*.mem")))
    return {path.name: read_user_file(path, "RTL file") for path in paths}


def _untouched_files(folder: Path) -> set[str]:
    manifest = folder / _MANIFEST
    if not (manifest.exists() or manifest.is_symlink()):
        return set()
    lines = [line.partition("  ") for line in manifest.read_text(errors="replace").splitlines()]
    if manifest.is_symlink() or any(len(digest) != len(_digest(b"")) for digest, _, _ in lines):
        raise _not_ours(manifest)
    digests = {name: digest for digest, _, name in lines}
    listed = (path for path in folder.iterdir() if path.name in digests and not path.is_symlink())
    return {path.name for path in listed if _digest(path.read_bytes()) == digests[path.name]}


def _not_ours(path: Path) -> UsageError:
    return UsageError(
        f"{path} was edited, or the generator did not write it. Nothing was written.",
        "Move it away, or name another folder.",
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
