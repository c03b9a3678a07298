"""Which part of a dataset a file belongs to, as its name and its folders say."""

import re
from typing import Literal

from harness.data.files import DataFile

Split = Literal["test", "train"]

SPLIT_WORDS = {
    **dict.fromkeys(("test", "testing", "t10k"), "test"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("train", "training"), "train"),
}
_PREFERENCE = {
    "test": ("test", None, "validation", "train"),
    "train": ("train", None, "validation", "test"),
}


def words_of(name: str) -> list[str]:
    """`X_test`, `testX` and `xtest` each have the words `x` and `test`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    words = re.findall(r"[^\W_]+", spaced)
    return [
        part for word in words for part in re.sub(r"^([xy])(test|train)$", r"\1 \2", word).split()
    ]


def split_of(file: DataFile) -> str | None:
    named = [SPLIT_WORDS[word] for word in words_of(file.path) if word in SPLIT_WORDS]
    return named[-1] if named else None


def of_best_split(files: list[DataFile], split: Split) -> list[DataFile]:
    """The files of that split, or else of the nearest one that there is."""
    best = min(map(split_of, files), key=_PREFERENCE[split].index)
    return [file for file in files if split_of(file) == best]
