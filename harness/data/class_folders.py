"""Datasets of plain image files: in one folder for each class, or loose."""

import logging
import os
import posixpath
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from harness.cache import content_key
from harness.data.dataset import Dataset, Original
from harness.data.files import DataFile, folders_beside
from harness.data.images import decode_image, is_image
from harness.data.targets import number_classes
from harness.errors import UsageError

_NOTES = (
    *(".csv", ".txt", ".md", ".json", ".ini", ".db", ".xml", ".yaml", ".yml", ".toml", ".py"),
    *("readme", "license"),
)
_MAY_HOLD_IMAGES = (
    *(".gif", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".jfif", ".pbm", ".pnm", ".dcm", ".exr"),
    *(".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar", ".icloud"),
)

_log = logging.getLogger(__name__)


def read_image_files(path: Path, files: list[DataFile]) -> Dataset:
    """Images in class folders have labels. Those that lie together in one folder have none."""
    images = _without_copies(filter(is_image, files))
    folders = {file.folder for file in images}
    parents = {posixpath.dirname(folder) for folder in folders}
    if len(parents) > 1 or ("" in folders and len(folders) > 1):
        raise UsageError(
            f"{path} is neither GTSRB nor a folder of class folders: "
            "it has images at several depths or outside class folders.",
            "Name the folder that holds one folder per class, or one that holds only images.",
        )
    _refuse_unreadable(files, parents.pop(), is_flat="" in folders)
    name, classes = path.resolve().stem, [posixpath.basename(file.folder) for file in images]
    labels, class_names = number_classes(classes)
    empty = folders_beside(images[0]) - set(classes) if images[0].folder else set()
    if empty and not all(map(str.isdecimal, classes)):
        raise UsageError(
            f"The folder {min(empty)} in {path} has no images. "
            "If it is a class, the classes after it would get the wrong numbers.",
            "Put its images back, or remove it, or name each folder by its class's number.",
        )
    if len(folders) == 1 and not classes[0].isdecimal():
        for table in (file for file in files if file.name.lower().endswith(".csv")):
            _log.warning("%s is not read. For labels, put the images in class folders.", table)
        return _dataset_of(images, name, (file.name for file in images), [-1] * len(images), ())
    names = (f"{folder}/{file.name}" for folder, file in zip(classes, images, strict=True))
    return _dataset_of(images, name, names, labels.tolist(), class_names)


def loose_images(paths: Sequence[Path]) -> Dataset:
    """Image files that the user named, without labels."""
    files = [DataFile(path.parent, path.name) for path in paths]
    for path in paths:
        if not path.is_file():
            raise UsageError(f"{path} is no file.", "Name image files.")
    return _dataset_of(files, "images", map(str, paths), [-1] * len(files), ())


def _dataset_of(
    images: list[DataFile],
    name: str,
    names: Iterable[str],
    labels: list[int],
    class_names: Iterable[str],
) -> Dataset:
    return Dataset(
        name=name,
        names=tuple(names),
        labels=np.array(labels, np.int64),
        class_names=tuple(class_names),
        original=lambda index: Original(decode_image(images[index]), None),
        content=content_key(np.array([file.fingerprint() for file in images], np.int64)),
    )


def _without_copies(images: Iterable[DataFile]) -> list[DataFile]:
    """In sorted order. A zip often lies beside what was unpacked from it."""
    by_path: dict[str, DataFile] = {}
    for file in images:
        first = by_path.setdefault(file.path, file)
        if first is not file and first.fingerprint() != file.fingerprint():
            raise UsageError(
                f"{first} and {file} are different images of one name.",
                "Name a zip or folder that holds only one copy of the dataset.",
            )
    return [by_path[path] for path in sorted(by_path)]


def _refuse_unreadable(files: list[DataFile], parent: str, *, is_flat: bool) -> None:
    """Among the images, any unknown file may be one. Further out, its suffix has to say so."""
    prefix = f"{parent}/" if parent else ""
    for file in files:
        if is_image(file) or file.name.lower().endswith(_NOTES):
            continue
        if not file.archive and not os.path.exists(str(file)):
            raise UsageError(
                f"{file} is a link that leads nowhere, so its images would be left out.",
                "Mend the link, or remove it.",
            )
        is_among_images = is_flat or (bool(file.folder) and file.folder.startswith(prefix))
        if is_among_images or file.name.lower().endswith(_MAY_HOLD_IMAGES):
            raise UsageError(
                f"{file} is in no image format that can be read, so it would be left out.",
                "Convert it to PNG, unpack it, or remove it. If it is the dataset, name that file.",
            )
