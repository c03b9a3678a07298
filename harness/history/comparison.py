"""What differs between two runs."""

from typing import NamedTuple

from harness.errors import UsageError
from harness.history.entries import HistoryEntry, changed_facts, entry_of
from harness.record.folder import RunFolder
from harness.record.result import Result
from harness.record.run import RunRecord

Stored = tuple[RunFolder, RunRecord]


class Flip(NamedTuple):
    image: str
    label: str
    before: str
    after: str


class Difference(NamedTuple):
    before: HistoryEntry
    after: HistoryEntry
    facts: dict[str, tuple[str, str]]
    flips: list[Flip] | None
    """Among the images that both ran. None where a run's images.csv is gone."""
    has_classes: bool = True


def compare_runs(before: Stored, after: Stored) -> list[Difference]:
    """Each design on the same board; or, where the runs share none, on any board."""
    old, new = (
        [result for result in record.results if not record.is_probe(result.target)]
        for _, record in (before, after)
    )
    pairs = [(a, b) for a in old for b in new if a.target.name == b.target.name]
    # The suites, a sweep and a clock search each have their own name for the same point.
    pairs = pairs or [(a, b) for a in old for b in new if _ran_as(a) == _ran_as(b)]
    pairs = [(a, b) for a, b in pairs if a.board == b.board] or pairs
    if not pairs and len(old) == len(new) == 1:
        pairs = [(old[0], new[0])]
    if not pairs:
        raise UsageError(
            f"The runs {before[1].id} and {after[1].id} measured no design in common at the same "
            "clock and batch.",
            "`harness history` lists the runs of each design.",
        )
    return [_difference(before, a, after, b) for a, b in pairs]


def _ran_as(result: Result) -> tuple[str, float | None, int | None]:
    return result.design, result.clock_mhz, result.settings.batch


def _difference(before: Stored, old: Result, after: Stored, new: Result) -> Difference:
    entries = entry_of(before[1], old), entry_of(after[1], new)
    if not (old.classifies and new.classifies):
        return Difference(*entries, changed_facts(*entries), None, has_classes=False)
    tables = before[0].read_images(old), after[0].read_images(new)
    return Difference(*entries, changed_facts(*entries), _flips(*tables))


def _flips(before: list[dict[str, str]], after: list[dict[str, str]]) -> list[Flip] | None:
    if not (before and after):
        return None
    classes = {row["image"]: row["board_class"] for row in before}
    return [
        Flip(row["image"], row["label"], classes[row["image"]], row["board_class"])
        for row in after
        if classes.get(row["image"], row["board_class"]) != row["board_class"]
    ]
