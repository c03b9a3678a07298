"""The files of a dataset, alike whether they lie in folders or in zips."""

import gzip
import logging
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from harness.errors import UsageError
from harness.userfiles import require_small, walk

MOST_FILES = 2_000_000
IMAGE_SUFFIXES = (".ppm", ".pgm", ".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
_ZIP_MAGIC = b"PK\x03\x04"
_MOST_UNPACKED = 64 << 30
# A zip with a password or a rare compression raises RuntimeError.
_DAMAGE = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)
_FOLDER_OF_A_TOOL = re.compile(r"__MACOSX|__pycache__|\.(git|svn|dvc|cache|ipynb_checkpoints)")

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class DataFile:
    root: Path
    """The folder or zip that holds the file."""
    path: str
    """Inside `root`, with forward slashes."""
    archive: zipfile.ZipFile | None = None
    member: zipfile.ZipInfo | None = None

    def __str__(self) -> str:
        return f"{self.root}/{self.path}"

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def size(self) -> int:
        with self._explaining_damage():
            return self.member.file_size if self.member else os.stat(str(self)).st_size

    def read(self) -> bytes:
        require_small(size := self.size, str(self))
        with self._explaining_damage(), self._open() as stream:
            return stream.read(size + 1)  # This is never more than a zip declares, and is checked.

    @contextmanager
    def stream(self) -> Iterator[IO[bytes]]:
        """The content of a file of any size, unpacked if it is a .gz.

        A ValueError inside the block is reported as damage to the file.
        """
        with self._explaining_damage(), ExitStack() as stack:
            stream = stack.enter_context(self._open())
            if self.name.lower().endswith(".gz"):
                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            yield stream

    def fingerprint(self) -> tuple[int, int]:
        """Size and CRC-32, which a zip has ready: so a cached dataset is never unpacked."""
        if self.member:
            return self.size, self.member.CRC
        content = self.read()
        return len(content), zlib.crc32(content)

    def _open(self) -> IO[bytes]:
        if self.archive and self.member:
            return self.archive.open(self.member)
        return open(str(self), "rb")

    @contextmanager
    def _explaining_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            raise UsageError(
                f"{self} cannot be read: {error}", "Copy or download the dataset again."
            ) from error


def list_dataset(path: Path) -> list[DataFile]:
    """As `list_files`, but a file that is no zip is listed alone."""
    if path.is_dir() or path.suffix.lower() in (".zip", ".npz"):
        return list_files(path)
    file = DataFile(path.parent, path.name)
    with file.stream() as stream:
        return list_files(path) if stream.read(len(_ZIP_MAGIC)) == _ZIP_MAGIC else [file]


def list_files(path: Path) -> list[DataFile]:
    """Every file in a zip, or below a folder and in the zips that lie directly in it."""
    if path.is_dir():
        files = []
        for file in _list_folder(path):
            is_zip = not file.folder and file.name.lower().endswith(".zip")
            files += _list_zip(path / file.name) if is_zip and not _is_litter(file) else [file]
    else:
        files = _list_zip(path)
    return [file for file in files if not _is_litter(file)]


def files_beside(file: DataFile) -> list[DataFile]:
    """The files in the folder of one that the user named, which may hold its labels."""
    try:
        return [DataFile(file.root, name) for name in next(walk(file.root))[2]]
    except OSError as error:
        raise _unlistable(error) from error


def folders_beside(file: DataFile) -> set[str]:
    """The names of the file's folder and of those beside it, the empty ones included."""
    parent = file.path.split("/")[:-2]
    if file.archive:
        paths = (_path_of(member).split("/")[:-1] for member in file.archive.infolist())
        names = {parts[-1] for parts in paths if parts and parts[:-1] == parent}
    else:
        names = set(next(walk(file.root.joinpath(*parent)))[1])
    return {name for name in names if not _is_hidden(name)}


def _list_folder(root: Path) -> list[DataFile]:
    files = []
    try:
        for folder, subfolders, names in walk(root):
            subfolders[:] = [name for name in subfolders if not _skips(Path(folder), name)]
            prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
            files += [DataFile(root, prefix + name) for name in names]
            _require_few(root, len(files))
    except OSError as error:
        raise _unlistable(error) from error
    return files


def _unlistable(error: OSError) -> UsageError:
    return UsageError(
        f"The folder {error.filename} cannot be listed ({error.strerror}), "
        "so its files would be left out.",
        "Make it readable, or move it out of the dataset.",
    )


def _list_zip(path: Path) -> list[DataFile]:
    try:
        archive = zipfile.ZipFile(path)
    except _DAMAGE as error:
        raise UsageError(
            f"{path} is not a complete zip file ({error}).", "Copy or download it again."
        ) from error
    members = archive.infolist()
    _require_few(path, len(members))
    if (unpacked := sum(member.file_size for member in members)) > _MOST_UNPACKED:
        raise UsageError(
            f"{path} unpacks to {unpacked >> 30:,} GiB, and the limit is {_MOST_UNPACKED >> 30}.",
            "Check that it is the right file.",
        )
    files = [DataFile(path, _path_of(member), archive, member) for member in members]
    folders = {file.folder for file in files}
    skipped = {each for each in folders if any(_skips(path, name) for name in each.split("/"))}
    return [file for file in files if file.name and file.folder not in skipped]


def _path_of(member: zipfile.ZipInfo) -> str:
    """Some Windows programs write backslashes."""
    return member.filename.replace("\\", "/").removeprefix("./")


def _require_few(path: Path, count: int) -> None:
    if count > MOST_FILES:
        raise UsageError(
            f"{path} has more than the limit of {MOST_FILES:,} files.", "Name a part of it."
        )


def _is_hidden(folder: str) -> bool:
    return folder.startswith(".") or bool(_FOLDER_OF_A_TOOL.fullmatch(folder))


def _skips(place: Path, folder: str) -> bool:
    if _is_hidden(folder) and not _FOLDER_OF_A_TOOL.fullmatch(folder):
        _log.warning("The hidden folder %s in %s is left out of the dataset.", folder, place)
    return _is_hidden(folder)


def _is_litter(file: DataFile) -> bool:
    """macOS shadows each file with `._name`. Other hidden files count if they may be images."""
    name = file.name.lower()
    if not name.startswith("."):
        return False
    return name.startswith("._") or not any(suffix in name for suffix in IMAGE_SUFFIXES)
