"""From what the user called a dataset to the dataset."""

import re
from pathlib import Path

from harness.data.array_files import is_array_file
from harness.data.arrays import read_array_and_its_labels, read_arrays
from harness.data.cifar import is_cifar_batch, read_cifar
from harness.data.class_folders import read_image_files
from harness.data.csv_rows import read_csv_rows
from harness.data.dataset import Dataset
from harness.data.fetch import fetched_folder, is_fetched
from harness.data.files import DataFile, files_beside, list_dataset
from harness.data.gtsrb import is_gtsrb, read_gtsrb
from harness.data.images import is_image
from harness.data.room import fitting_in_memory
from harness.data.splits import Split, of_best_split
from harness.data.synthetic import synthetic_set
from harness.data.udacity import read_udacity
from harness.errors import UsageError
from harness.userfiles import refuse_lfs_file

_OTHER_ARCHIVE = re.compile(r"(?i).*\.(tar(\.\w+)?|tgz|7z|rar|csv\.gz)")
_FORMS = (
    "Name a folder or zip of images, an .npz, .npy, .csv or IDX file, or CIFAR's batches. "
    "Other data can be saved with np.savez(path, images=..., labels=...)."
)


def open_dataset(name: str | None, *, synthetic_by_default: bool) -> Dataset:
    """`name` is a path, `gtsrb` or `synthetic`. With none, a fetched GTSRB is used."""
    if name is None and not is_fetched("test"):
        if synthetic_by_default:
            return synthetic_set()
        raise UsageError(
            "No dataset is named, and GTSRB has not been fetched.",
            "Run `harness fetch`, or name one with --dataset, HARNESS_DATASET, "
            "or `dataset` in the boards file.",
        )
    if name == "synthetic":
        return synthetic_set()
    return _read(name or "gtsrb", "test")


def open_training_set(name: str) -> Dataset:
    return _read(name, "train")


def _read(name: str, split: Split) -> Dataset:
    path = _path(name, split)
    refuse_lfs_file(path)
    with fitting_in_memory(f"The dataset {path}"):
        return _read_files(path, list_dataset(path), split)


def _read_files(path: Path, files: list[DataFile], split: Split) -> Dataset:
    """Recognises the dataset's form by the names of its files."""
    is_one_file = files == [DataFile(path.parent, path.name)]
    if is_gtsrb(path, files):
        return read_gtsrb(path, files, split)
    pickles = _ending_in(".p", files)
    if pickles := [file for file in pickles if is_one_file or file.name.lower() == f"{split}.p"]:
        return read_udacity(_only(pickles, split))
    if batches := list(filter(is_cifar_batch, files)):
        return read_cifar(batches, files_beside(files[0]) if is_one_file else files, split)
    if any(map(is_image, files)):
        return read_image_files(path, files)
    if arrays := list(filter(is_array_file, files)):
        if is_one_file:
            return read_array_and_its_labels(arrays[0])
        return read_arrays(path, arrays, split)
    if archives := [file for file in _ending_in(".npz", files) if not file.archive]:
        return _read(str(_only(archives, split)), split)
    if tables := _ending_in(".csv", files) + _ending_in(".tsv", files):
        return read_csv_rows(_only(tables, split))
    for file in files:
        if _OTHER_ARCHIVE.fullmatch(file.name) or file.name.lower().endswith((".zip", ".npz")):
            raise UsageError(f"{file} is packed in a way that is not read.", "Unpack it.")
    if is_one_file:
        raise UsageError(f"{path} is in no form of dataset that can be read.", _FORMS)
    example = f", only files such as {files[0].path}" if files else ""
    raise UsageError(f"{path} has no images, arrays or rows that can be read{example}.", _FORMS)


def _ending_in(suffix: str, files: list[DataFile]) -> list[DataFile]:
    return [file for file in files if file.name.lower().endswith(suffix)]


def _only(files: list[DataFile], split: Split) -> DataFile:
    """The file for the split. Taking one of several would leave the others' inputs out."""
    first, *others = of_best_split(files, split)
    for other in others:
        if other.fingerprint() != first.fingerprint():
            raise UsageError(
                f"The dataset could be {first} or {other}.", "Name one of them, or join them."
            )
    return first


def _path(name: str, split: Split) -> Path:
    if name != "gtsrb":
        if not (path := Path(name).expanduser()).exists():
            raise UsageError(
                f"The dataset {path} does not exist.",
                "Name its file or folder; or `gtsrb` after `harness fetch`; or `synthetic`.",
            )
        return path
    if not is_fetched(split):
        command = "harness fetch --training" if split == "train" else "harness fetch"
        raise UsageError(
            f"GTSRB's {split} set has not been fetched.",
            f"Run `{command}`, or name the set's path.",
        )
    return fetched_folder(split)
