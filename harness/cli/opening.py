"""The dataset of a command that touches no real board."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.config.lab import LabConfig
    from harness.data.dataset import Dataset


def dataset_or_synthetic(lab: "LabConfig", given: str | None) -> "Dataset":
    from harness.data.choose import open_dataset

    return open_dataset(lab.dataset_name(given), synthetic_by_default=True)
