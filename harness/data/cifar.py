"""The batches of CIFAR-10 and CIFAR-100, in their Python or their binary version."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.arrays import dataset_of_arrays
from harness.data.dataset import Dataset
from harness.data.files import DataFile
from harness.data.pickles import PickledArray, as_text, unpickled
from harness.data.room import require_room
from harness.data.splits import Split
from harness.errors import UsageError

_BATCH = re.compile(r"(test_batch|data_batch_\d+|test|train)(\.bin)?")
_SHAPE = (3, 32, 32)
_FIX = "Name CIFAR's batch as it was downloaded, or save the arrays with np.savez."


def is_cifar_batch(file: DataFile) -> bool:
    return bool(_BATCH.fullmatch(file.name))


def read_cifar(batches: list[DataFile], beside: list[DataFile], split: Split) -> Dataset:
    """The batches of the split, or else those that there are. CIFAR-100 gives its fine labels."""
    wanted = [file for file in batches if file.name.startswith("test") == (split == "test")]
    first, *_ = chosen = sorted(wanted or batches, key=lambda file: file.path)
    for file in chosen:
        if (file.root, file.folder) != (first.root, first.folder):
            raise UsageError(f"The dataset could be {first} or {file}.", "Name one of them.")
    require_room(f"{first} with its other batches", sum(file.size for file in chosen))
    parts = [_binary(file) if file.name.endswith(".bin") else _pickled(file) for file in chosen]
    images, labels = map(np.concatenate, zip(*parts, strict=True))
    return dataset_of_arrays(
        f"CIFAR {'test' if first.name.startswith('test') else 'train'} set",
        str(first),
        images,
        labels,
        class_names=_class_names([file for file in beside if file.folder == first.folder]),
    )


def _pickled(file: DataFile) -> tuple[NDArray[Any], NDArray[Any]]:
    with unpickled(file, _FIX) as stored:
        rows = stored["data"].array()
        labels = stored["fine_labels" if "fine_labels" in stored else "labels"]
        labels = labels.array() if isinstance(labels, PickledArray) else np.fromiter(labels, int)
        if rows.shape != (len(labels), math.prod(_SHAPE)) or labels.ndim != 1:
            raise ValueError(f"it has {rows.dtype} {rows.shape}, with labels {labels.shape}")
        return rows.reshape(-1, *_SHAPE), labels


def _binary(file: DataFile) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each image follows its label, and in CIFAR-100 its coarse and its fine label."""
    label_bytes = 1 if "batch" in file.name else 2
    content, record = np.frombuffer(file.read(), np.uint8), label_bytes + math.prod(_SHAPE)
    if content.size % record:
        raise UsageError(f"{file} is cut short, or is no batch of CIFAR.", _FIX)
    records = content.reshape(-1, record)
    return records[:, label_bytes:].reshape(-1, *_SHAPE), records[:, label_bytes - 1]


def _class_names(files: list[DataFile]) -> list[str]:
    for file in files:
        if file.name in ("batches.meta", "meta"):
            with unpickled(file, _FIX) as stored:
                return list(map(as_text, stored.get("fine_label_names") or stored["label_names"]))
        if file.name in ("batches.meta.txt", "fine_label_names.txt"):
            return file.read().decode(errors="replace").split()
    return []
