"""Holding a figure to its baseline, and saying since when it has been worse."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from harness.config.limits import Limit
from harness.history.entries import History, HistoryEntry, changed_facts
from harness.judge.detector import RegressionDetector
from harness.judge.figures import Figure, qualified

_RESOLUTION = 1e-12


class Baseline(NamedTuple):
    earlier: Sequence[HistoryEntry]
    """The runs that can be compared with this one, the oldest first."""
    start: HistoryEntry | None = None
    """An accepted or pinned run. What came before it no longer counts."""
    is_pinned: bool = False


def hold_to_baseline(
    figure: Figure, source: str, current: HistoryEntry, baseline: Baseline
) -> tuple[Limit, list[str]] | None:
    """The limit that the baseline sets, and the miss if any. None where there is no baseline."""
    assert figure.noise and figure.limit
    name, start = qualified(figure.key, source), baseline.start
    sign = 1 if figure.more_is_better else -1

    def goodness(entry: HistoryEntry) -> float:
        """A logarithm, continued through 0 for metrics that can be negative."""
        return sign * math.asinh(entry.figures[name] / _RESOLUTION)

    entries = [each for each in baseline.earlier if start is None or each.started > start.started]
    entries = [entry for entry in (start, *entries) if entry and name in entry.figures]
    detector = RegressionDetector(*figure.noise)
    for entry in entries:
        # Judged again, because a bad night may have passed in a run without this check.
        is_good = entry.passed and not (len(detector) and detector.judge(goodness(entry)).worse)
        if entry is start or (is_good and not baseline.is_pinned):
            detector.admit(goodness(entry))
    if not len(detector):
        return None

    worse, reference, margin = detector.judge(goodness(current))
    usual, least = (
        _RESOLUTION * math.sinh(sign * each) for each in (reference, reference - margin)
    )
    if baseline.is_pinned and start:
        origin = f"the pinned run {start.run}"
    elif worse == "drift":
        origin = "the best level of its passing runs"
    else:
        origin = (
            f"the last {len(detector)} passing runs"
            if len(detector) > 1
            else "the last passing run"
        )
    limit = Limit(figure.limit, least, origin)
    if not worse:
        return limit, []

    entries.append(current)
    bad = list(itertools.takewhile(lambda e: goodness(e) < reference - margin / 2, entries[::-1]))
    if worse == "step":  # a step begins at a night that is bad beyond doubt
        while goodness(bad[-1]) >= reference - margin:
            bad.pop()
    value = current.figures[name]
    now, then = figure.texts(value, usual)
    loss = f"{abs(value / usual - 1):.2%} worse" if usual else "worse"
    return limit, [
        f"{', '.join(filter(None, (current.lineage.place, source)))}: {figure.title} "
        f"{'has drifted to' if worse == 'drift' else 'is'} {now}, {loss} than the {then} of "
        f"{origin}; noise explains {margin:.2%}.",
        *describe_onset(entries, len(bad)),
    ]


def onset_of_mismatches(current: HistoryEntry, history: History, allowed: float) -> list[str]:
    """A run of any length shows wrong answers, but a subset shows only those of its own images."""
    own = current.lineage
    entries = [
        entry
        for entry in history.entries
        if entry.run != current.run
        and "mismatches" in entry.figures
        and entry.lineage.is_the_same_job(own)
        and entry.lineage.settings == own.settings
        and (not own.partial or entry.lineage.dataset_sha256 == own.dataset_sha256)
    ]
    bad = 1 + len(
        list(itertools.takewhile(lambda e: e.figures["mismatches"] > allowed, entries[::-1]))
    )
    if bad > len(entries):
        return [f"No stored run agrees, back to {entries[0].run}."] if entries else []
    return describe_onset([*entries, current], bad)


def describe_onset(entries: Sequence[HistoryEntry], bad: int) -> list[str]:
    """Since when the last `bad` of these runs are bad, and what changed then."""
    first, before = entries[-bad], entries[max(0, len(entries) - bad - 1)]
    changes = [
        f"{fact} {old} -> {new}" for fact, (old, new) in changed_facts(before, first).items()
    ]
    return [
        f"The first bad run is {first.run}"
        + (" (this one)." if bad == 1 else f", and {bad} in a row are bad."),
        f"Changed in it since {before.run}: {'; '.join(changes) or 'nothing that is recorded'}.",
    ]
