"""Stored runs, cut down to what trends need: an entry for each board and design of each run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from harness.judge.figures import Figure, figures_of, qualified
from harness.record.build import BuildReports
from harness.record.folder import RunFolder, stored_runs
from harness.record.migration import NewerFormatError
from harness.record.result import Result, Settings
from harness.record.run import RunRecord
from harness.record.target import Target

FPS_INCLUDES, FPS_IS = "fps includes", "fps is"
"""Keys of `facts`."""

_AMPLE_S = 2.5  # five windows of one full batch
_OF_THE_BOARD = {"hostname", "kernel", "image", "python", "numpy", "pynq"}


@dataclass(frozen=True, order=True)
class Lineage:
    """The conditions of a measurement. Runs under other conditions have another history."""

    board: str
    design: str
    series: str
    simulated: bool
    partial: bool
    dataset_sha256: str
    length_s: float
    """--seconds, up to _AMPLE_S. A shorter run has smaller batches, which costs energy."""
    settings: str = ""

    @property
    def is_brief(self) -> bool:
        return self.length_s < _AMPLE_S

    @property
    def place(self) -> str:
        marks = [mark for mark in ("simulated", "partial") if getattr(self, mark)]
        marks += filter(
            None, (self.settings, f"--seconds {self.length_s:g}" if self.is_brief else "")
        )
        return f"{self.board}/{self.design}" + (f" ({', '.join(marks)})" if marks else "")

    def is_the_same_job(self, other: "Lineage") -> bool:
        """The two differ at most in what can change by an edit to the nightly job or its data."""
        edited = ("dataset_sha256", "length_s", "settings")
        return replace(other, **{name: getattr(self, name) for name in edited}) == self


class Setup(NamedTuple):
    """What a design ran at, as numbers. All but the settings are None if it gave no result."""

    settings: Settings
    clock_mhz: float | None = None
    batch: int | None = None
    overclocked: bool | None = None
    paced_fps: float | None = None
    reports: BuildReports | None = None


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    run: str
    started: datetime
    lineage: Lineage
    dataset: str
    passed: bool
    """The run ended, and nothing went wrong with this board and design."""
    figures: dict[str, float]
    facts: dict[str, str]
    """All that could explain a change: hashes, versions, labels and the clock."""
    images: int | None = None
    setup: Setup | None = None

    def compares_with(self, other: "HistoryEntry", figure: Figure) -> bool:
        """Speed and energy do not depend on labels, so a corrected dataset keeps their history."""
        if figure.rests_on == "answers":
            return self.lineage == other.lineage
        if self.lineage.partial and self.images not in (None, other.images):
            return False  # a few images make small batches
        return replace(self.lineage, dataset_sha256=other.lineage.dataset_sha256) == other.lineage


class History(NamedTuple):
    entries: list[HistoryEntry]
    """The oldest first."""
    damaged: list[str]

    def of(self, lineage: Lineage, before: datetime) -> list[HistoryEntry]:
        return [each for each in self.entries if each.lineage == lineage and each.started < before]


def read_history(folder: Path) -> History:
    damaged = list[str]()
    entries = [entry for record in readable_runs(folder, damaged) for entry in entries_of(record)]
    return History(sorted(entries, key=lambda entry: (entry.started, entry.run)), damaged)


def readable_runs(folder: Path, damaged: list[str]) -> Iterator[RunRecord]:
    """One at a time, since all of them would not fit in memory. The others go into `damaged`."""
    for path in stored_runs(folder):
        try:
            yield RunFolder(path).read()
        except NewerFormatError as error:
            damaged.append(f"{path.name} {error}")
        except (OSError, ValueError) as error:
            why = "has no run.json" if isinstance(error, OSError) else "has a damaged run.json"
            damaged.append(f"{path.name} {why}")


def entries_of(record: RunRecord) -> Iterator[HistoryEntry]:
    """Also of a design that hung or a board that was given up, which have no figures."""
    for target in record.tests_by_target() if record.dataset else ():
        if record.searches and not (target and record.result_of(target)):
            continue  # The outcome of a clock search is no night of the design's own settings.
        if target and record.is_probe(target):
            continue
        if result := record.result_of(target):
            yield entry_of(record, result)
        elif target and target.design and record.red_tests(target):
            settings = record.settings.get(target.name, Settings())
            lineage = lineage_of(record, target, record.is_simulated(target.board), settings)
            yield _entry(record, lineage, None, Setup(settings))


def entry_of(record: RunRecord, result: Result) -> HistoryEntry:
    lineage = lineage_of(record, result.target, result.simulated, result.settings, result.seconds)
    build = record.designs.get(result.design)
    speed = result.clock_mhz, result.batch, result.is_overclocked, result.paced_fps
    setup = Setup(result.settings, *speed, build.reports if build else None)
    return _entry(record, lineage, result, setup)


def lineage_of(
    record: RunRecord,
    target: Target,
    simulated: bool,
    settings: Settings,
    seconds: float | None = None,
) -> Lineage:
    data, length_s = record.dataset, min(record.seconds if seconds is None else seconds, _AMPLE_S)
    assert data and target.design
    where = target.board, target.design, record.series, simulated
    return Lineage(*where, data.partial, data.sha256, length_s, str(settings))


def _entry(
    record: RunRecord, lineage: Lineage, result: Result | None, setup: Setup
) -> HistoryEntry:
    assert record.dataset is not None
    passed = result is not None and record.has_passed(result)
    figures, facts = figure_values(result) if result else {}, _facts(record, lineage, result)
    name, images = record.dataset.name, record.dataset.images
    return HistoryEntry(
        record.id, record.started, lineage, name, passed, figures, facts, images, setup
    )


def figure_values(result: Result) -> dict[str, float]:
    return {
        qualified(figure.key, source): value
        for figure in figures_of(result)
        if not figure.is_arbitrary_in(result)
        for source, value in figure.values(result).items()
    }


def _facts(record: RunRecord, lineage: Lineage, result: Result | None) -> dict[str, str]:
    board, host = record.boards.get(lineage.board), record.provenance
    hashes = record.hashes_of(lineage.design, result)
    facts = {
        **{name: sha256[:12] for name, sha256 in hashes.items()},
        "dataset": record.dataset and record.dataset.sha256[:12],
        "clock_mhz": result and result.clock_mhz and f"{result.clock_mhz:.5g}",
        "simulated pace": result and result.paced_fps and f"{result.paced_fps:.5g}",
        FPS_INCLUDES: result and result.fps_includes_user_code and "the Python driver's code",
        FPS_IS: result and result.fps_is_lower_bound and "a lower bound",
        "git commit": host.git_commit
        and host.git_commit[:12] + ("-dirty" if host.git_dirty else ""),
        **{f"board {name}": getattr(board, name, None) for name in sorted(_OF_THE_BOARD)},
        "host": host.host,
        **{f"host {name}": version for name, version in host.versions.items()},
        **{f"label {name}": value for name, value in record.labels.items()},
    }
    return {name: str(value) for name, value in facts.items() if value}


def changed_facts(before: HistoryEntry, after: HistoryEntry) -> dict[str, tuple[str, str]]:
    pairs = {
        name: (before.facts.get(name, "none"), after.facts.get(name, "none"))
        for name in before.facts | after.facts
    }
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
