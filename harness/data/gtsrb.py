"""GTSRB in the official layout or Kaggle's, zipped or unpacked."""

import posixpath
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from harness.cache import content_key
from harness.data.dataset import Dataset, Original
from harness.data.files import DataFile, list_dataset
from harness.data.images import decode_image, is_image
from harness.data.labels import LabelRow, missing_labels, read_labels
from harness.data.signs import SIGN_NAMES
from harness.data.splits import Split
from harness.errors import UsageError

# Kaggle's name comes first, because its copy also holds the official file.
_LABEL_FILES = {
    "test": (r"test\.csv", r"gt-final_test\.csv"),
    "train": (r"train\.csv", r"gt-\d+\.csv"),
}
_OFFICIAL_LABELS = ("GT-final_test.csv", "GTSRB_Final_Test_GT.zip")
_DEPTH_OF_OFFICIAL_IMAGES = 3  # GTSRB/Final_Test/Images
_LABEL_FILE = re.compile(r"(?i)test\.csv|train\.csv|gt-(final_test|\d{5})[.\w]*")
_NUMBERED_IMAGE = re.compile(r"(?i)((^|.*/)(test|images)/)?\d{5}\.\w+")
_BYTES_OF_HEADER = 4096


def is_gtsrb(path: Path, files: list[DataFile]) -> bool:
    """Its folders are no classes, so it must be known even where its label file is missing."""
    images = list(filter(is_image, files))
    if tables := [file for file in files if _LABEL_FILE.fullmatch(file.name)]:
        with tables[0].stream() as stream:  # Rows of numbers are also kept as test.csv.
            return bool(images) or b"roi.x1" in stream.read(_BYTES_OF_HEADER).lower()
    numbered = [file for file in images if _NUMBERED_IMAGE.fullmatch(file.path)]
    if any(file.name.lower().endswith(".ppm") for file in numbered):
        return True
    # Any folder of loose images may number them in this way.
    is_loose = len({file.folder for file in images}) == 1
    return bool(numbered) and (not is_loose or _official_labels_above(path) is not None)


def read_gtsrb(path: Path, files: list[DataFile], split: Split) -> Dataset:
    """List one split in file-name order. Images are decoded only when they are asked for."""
    images = [file for file in files if is_image(file)]
    pairs = sorted(
        _pair_rows_with_images(_label_files(path, files, split), images),
        key=lambda pair: (pair[0].name, pair[1].label),
    )
    fingerprints = np.array([file.fingerprint() for file, _ in pairs], np.int64)
    rois = np.array([row.roi or (-1, -1, -1, -1) for _, row in pairs], np.int64)
    return Dataset(
        name=f"GTSRB {split} set",
        names=tuple(file.name for file, _ in pairs),
        labels=np.array([row.label for _, row in pairs], np.int64),
        class_names=SIGN_NAMES,
        original=lambda index: Original(decode_image(pairs[index][0]), pairs[index][1].roi),
        content=content_key(fingerprints, rois),
    )


def _label_files(path: Path, files: list[DataFile], split: Split) -> list[DataFile]:
    tables = [file for file in files if file.name.lower().endswith(".csv")]
    found = _named_like_labels(tables, split)
    if not found and split == "test":
        nearest = _official_labels_above(path)
        found = _named_like_labels(list_dataset(nearest), split) if nearest else []
    if found:
        return found
    for table in tables:
        if split == "test" and table.name.lower() == "gt-final_test.test.csv":
            raise missing_labels(table)
    expected = "Test.csv or GT-final_test.csv" if split == "test" else "Train.csv or GT-000NN.csv"
    raise UsageError(
        f"{path} holds no label file of GTSRB's {split} set ({expected}).",
        "Name the zip or folder that holds the images and their labels, or run `harness fetch`.",
    )


def _official_labels_above(path: Path) -> Path | None:
    """The official labels come in a zip of their own, which unpacks above the images."""
    above = path.resolve().parents[:_DEPTH_OF_OFFICIAL_IMAGES]
    nearby = (folder / name for folder in above for name in _OFFICIAL_LABELS)
    return next(filter(Path.is_file, nearby), None)


def _named_like_labels(tables: list[DataFile], split: Split) -> list[DataFile]:
    """The label files, less empty strays and identical copies."""
    for pattern in _LABEL_FILES[split]:
        named = [table for table in tables if re.fullmatch(pattern, table.name.lower())]
        distinct = {table.fingerprint(): table for table in reversed(named)}
        if found := [table for (size, _), table in distinct.items() if size]:
            return found
    return []


def _pair_rows_with_images(
    label_files: list[DataFile], images: list[DataFile]
) -> list[tuple[DataFile, LabelRow]]:
    """Match by file name, since copies in the wild have moved folders and converted images."""
    by_stem = defaultdict(list)
    for image in images:
        by_stem[_stem(image.path)].append(image)

    pairs: dict[tuple[str, str], tuple[DataFile, LabelRow]] = {}
    for labels in label_files:
        for row in read_labels(labels):
            image = _image_of(labels, row, by_stem.get(stem := _stem(row.path), []))
            if (place := (image.folder, stem)) in pairs:
                raise UsageError(
                    f"{labels}, line {row.line}: {row.path} is listed twice.",
                    "Remove the second row, or the second label file.",
                )
            pairs[place] = (image, row)

    folders = {_group(folder) for folder, _ in pairs}
    for stem, image in ((key, each) for key, some in by_stem.items() for each in some):
        if (image.folder, stem) not in pairs and _group(image.folder) in folders:
            raise UsageError(
                f"{image} has no row in {label_files[0].name}, so it would be left out.",
                "Restore the label file or remove the image. For a quick run, use --images.",
            )
    return list(pairs.values())


def _group(folder: str) -> str:
    """The numbered folders of the training set belong together, so that none can go missing."""
    parent, name = posixpath.split(folder)
    return f"{parent}/*" if name.isdecimal() else folder


def _image_of(labels: DataFile, row: LabelRow, namesakes: list[DataFile]) -> DataFile:
    if not namesakes:
        raise UsageError(
            f"{labels}, line {row.line}: the image {row.path!r} is missing.",
            "Copy or download the dataset again.",
        )
    if len(namesakes) == 1:
        return namesakes[0]
    # Official training images repeat their names from class to class; the folder tells them apart.
    wanted = f"{labels.folder}/{row.path}".lower().split("/")[:-1]
    likeness = [_shared_tail(wanted, file.folder.lower().split("/")) for file in namesakes]
    closest = [file for file, n in zip(namesakes, likeness, strict=True) if n == max(likeness)]
    if len({file.fingerprint() for file in closest}) > 1:
        raise UsageError(
            f"{labels}, line {row.line}: {row.path} could be {closest[0]} or {closest[-1]}.",
            "Name a zip or folder that holds only one copy of the dataset.",
        )
    return closest[0]


def _shared_tail(left: list[str], right: list[str]) -> int:
    same = [a == b for a, b in zip(reversed(left), reversed(right), strict=False)]
    return [*same, False].index(False)


def _stem(path: str) -> str:
    return path.rpartition("/")[2].lower().rsplit(".", 1)[0]
