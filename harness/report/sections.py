"""What the report shows of one design on one board."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from pydantic import NonNegativeInt, TypeAdapter

from harness.record.folder import RunFolder
from harness.record.result import Result
from harness.record.run import DatasetRecord
from harness.report.charts import Chart, all_that_can_be_made
from harness.report.result_charts import class_charts, latency_charts, power_charts
from harness.report.trends import class_text

_MOST_CONFUSIONS = 8

_GALLERY = TypeAdapter(dict[NonNegativeInt, str])


class Picture(NamedTuple):
    png: str | None
    image: str
    label: str
    golden: str
    board: str
    difference: str


@dataclass
class Section:
    result: Result
    charts: list[Chart] | None = None
    """None where the page has no time to draw them."""
    confusions: list[tuple[str, str, int]] = field(default_factory=list)
    weakest: list[tuple[str, int, int]] = field(default_factory=list)
    mismatching: list[Picture] = field(default_factory=list)
    misclassified: list[Picture] = field(default_factory=list)


def section_of(
    folder: RunFolder,
    result: Result,
    dataset: DatasetRecord | None,
    most_pictures: int,
    *,
    with_charts: bool,
) -> Section:
    """A table that is gone leaves a gap."""
    place, section = result.target, Section(result)
    images = folder.read_images(result)
    named = partial(class_text, dataset.class_names if dataset else [])
    if with_charts:
        section.charts = all_that_can_be_made(
            lambda: power_charts(folder, result),
            lambda: latency_charts(folder, result),
            lambda: class_charts(images, result, dataset),
        )
    totals = Counter(row["label"] for row in images if row["label"])
    confused = Counter(
        (r["label"], r["board_class"]) for r in images if r["label"] not in ("", r["board_class"])
    )
    section.confusions = [
        (named(a), named(b), n) for (a, b), n in confused.most_common(_MOST_CONFUSIONS)
    ]
    wrong = Counter(label for label, _ in confused.elements())
    weakest = sorted(wrong, key=lambda label: -wrong[label] / totals[label])[:_MOST_CONFUSIONS]
    section.weakest = [
        (named(label), totals[label] - wrong[label], totals[label]) for label in weakest
    ]

    pictures: dict[NonNegativeInt, str] = {}
    with suppress(OSError, ValueError):
        pictures = _GALLERY.validate_json((folder.path / str(place) / "gallery.json").read_bytes())
    # Data that is no picture is still listed.
    shown = list(pictures) or [at for at, row in enumerate(images) if row["agrees"] == "0"]
    for at in (at for at in shown if at < len(images)):
        row = images[at]
        gallery = section.misclassified if row["agrees"] == "1" else section.mismatching
        if len(gallery) < most_pictures:
            label, golden, board = (
                named(row[key]) for key in ("label", "golden_class", "board_class")
            )
            png = pictures.get(at)
            gallery.append(Picture(png, row["image"], label, golden, board, row["difference"]))
    return section
