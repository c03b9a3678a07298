"""A dataset of arrays: an .npz, or .npy and IDX files. Their names say which is which."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.cache import content_key
from harness.data.array_files import array_name, is_array_file, read_array
from harness.data.dataset import Dataset, Original
from harness.data.files import DataFile, files_beside
from harness.data.layout import image_shape_of
from harness.data.room import require_room
from harness.data.splits import SPLIT_WORDS, Split, of_best_split, split_of, words_of
from harness.data.targets import read_targets, texts_of
from harness.errors import UsageError

# Where several arrays could serve, the earlier word wins.
_INPUT_WORDS = ("images", "x", "features", "inputs", "input", "image", "imgs", "arr0", "data")
_TARGET_WORDS = ("labels", "y", "label", "targets", "target", "outputs", "output", "arr1")
_CLASS_NAMES = ("class_names", "target_names", "label_names")
_HOW_TO_SAVE = "Save it with np.savez(path, images=..., labels=...), from arrays of numbers."

_log = logging.getLogger(__name__)


def dataset_of_arrays(
    name: str,
    subject: str,
    inputs: NDArray[Any],
    targets: NDArray[Any] | None,
    *,
    names: Sequence[str] | None = None,
    class_names: Sequence[str] = (),
    floats_are_values: bool = False,
) -> Dataset:
    """`subject` is how messages refer to the file."""
    if inputs.ndim < 2 or not inputs.size or inputs.dtype.kind not in "biuf":
        raise UsageError(
            f"{subject} holds {inputs.dtype} {inputs.shape}, not a row of numbers for each input.",
            "Name the file of the inputs, whose first axis counts them.",
        )
    require_room(subject, inputs.nbytes, len(inputs))
    if inputs.ndim == 3:
        inputs = inputs[..., None]
    elif image_shape_of(inputs.shape[1:]) != inputs.shape[1:]:
        inputs = inputs.transpose(0, 2, 3, 1)
    names = tuple(map(str, range(len(inputs))) if names is None else names)
    if len(names) != len(inputs) or len(set(names)) != len(names):
        raise UsageError(
            f"The names in {subject} are not one distinct name for each input.",
            "Correct them, or leave them out.",
        )
    labels, numbered, values = read_targets(
        subject, targets, len(inputs), floats_are_values=floats_are_values
    )
    if targets is not None and targets.dtype.kind in "SU" and set(numbered) <= set(class_names):
        labels = np.array([class_names.index(each) for each in numbered], np.int64)[labels]
    return Dataset(
        name=name,
        names=names,
        labels=labels,
        class_names=(*class_names, *numbered[len(class_names) :]) if numbered else (),
        original=lambda index: Original(inputs[index], None),
        content=content_key(inputs),
        target_values=values,
    )


def read_array_and_its_labels(file: DataFile) -> Dataset:
    """The labels are in the file beside it whose name differs only in saying so."""
    partners = [
        other
        for other in filter(is_array_file, files_beside(file))
        if other != file and _is_target(other) and _other_words(other) == _other_words(file)
    ]
    targets = _read_one(_preferred(partners, _TARGET_WORDS)) if partners else None
    return dataset_of_arrays(
        array_name(file),
        str(file),
        read_array(file),
        targets,
        floats_are_values=_named_targets(partners),
    )


def read_arrays(path: Path, files: list[DataFile], split: Split) -> Dataset:
    """From the array files of an .npz, a zip or a folder."""
    texts = {array_name(file).lower(): file for file in files if "names" in _words(file)}
    arrays = [file for file in files if file not in texts.values()]
    inputs = _input_files(path, arrays, split)
    targets = _target_files(inputs[0], arrays)
    related = (file for file in arrays if split_of(file) in (None, split_of(inputs[0])))
    unused = [file for file in related if file not in inputs + targets]
    if unused and not targets:  # They may be labels, and accuracy must not go unjudged for a name.
        raise UsageError(f"{path} has {_listed(unused)} and no `labels`.", _HOW_TO_SAVE)
    if unused:
        _log.warning(
            "Of %s, %s is read, and not %s.", path, _listed(inputs + targets), _listed(unused)
        )
    class_names = next((_read_text(texts[key]) for key in _CLASS_NAMES if key in texts), [])
    return dataset_of_arrays(
        path.resolve().stem if path.is_dir() else path.stem,
        str(path),
        _read_one(inputs),
        _read_one(targets) if targets else None,
        names=_read_text(texts["names"]) if "names" in texts else None,
        class_names=class_names,
        floats_are_values=_named_targets(targets),
    )


def _input_files(path: Path, arrays: list[DataFile], split: Split) -> list[DataFile]:
    others = [file for file in arrays if not _is_target(file)]
    if named := [file for file in others if set(_words(file)) & set(_INPUT_WORDS)]:
        return _preferred(of_best_split(named, split), _INPUT_WORDS)
    if others and len(best := of_best_split(others, split)) == 1:
        return best
    raise UsageError(
        f"{path} has no array `images` with a row for each input; it has {_listed(arrays)}.",
        _HOW_TO_SAVE,
    )


def _target_files(inputs: DataFile, arrays: list[DataFile]) -> list[DataFile]:
    targets = list(filter(_is_target, arrays))
    candidates = [file for file in targets if split_of(file) == split_of(inputs)]
    if not candidates and len(arrays) - len(targets) == 1:
        candidates = [file for file in targets if None in (split_of(file), split_of(inputs))]
    alike = [file for file in candidates if _other_words(file) == _other_words(inputs)]
    return _preferred(alike or candidates, _TARGET_WORDS) if candidates else []


def _preferred(files: list[DataFile], words: tuple[str, ...]) -> list[DataFile]:
    """Those with the best of the words. Plain `images` goes before `images_small`."""

    def rank(file: DataFile) -> tuple[bool, int]:
        is_qualified = bool(_other_words(file) - SPLIT_WORDS.keys())
        return is_qualified, min(words.index(word) for word in _words(file) if word in words)

    best = min(map(rank, files))
    return [file for file in files if rank(file) == best]


def _read_one(files: list[DataFile]) -> NDArray[Any]:
    """Several files may be copies, as where a .gz lies beside what was unpacked from it."""
    array = read_array(files[0])
    for other in files[1:]:
        if not np.array_equal(array, read_array(other)):
            raise UsageError(
                f"The dataset could have {files[0]} or {other}.",
                "Name the file of the inputs, or join the arrays, or remove one of them.",
            )
    return array


def _read_text(file: DataFile) -> list[str]:
    return texts_of(read_array(file))


def _words(file: DataFile) -> list[str]:
    return words_of(array_name(file).replace("arr_", "arr"))


def _is_target(file: DataFile) -> bool:
    return bool(set(_words(file)) & set(_TARGET_WORDS))


def _named_targets(files: list[DataFile]) -> bool:
    """Labels are often stored as floats, but not under this name."""
    return all({"target", "targets"} & set(_words(file)) for file in files)


def _other_words(file: DataFile) -> set[str]:
    return set(_words(file)) - {*_INPUT_WORDS, *_TARGET_WORDS}


def _listed(files: list[DataFile]) -> str:
    names = [f"`{array_name(file)}`" for file in files[:6]]
    return ", ".join([*names, "..."] if len(files) > len(names) else names) or "nothing"
