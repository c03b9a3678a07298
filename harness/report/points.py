"""Stored results as points: the repeats of one build on one board at the same settings."""

import hashlib
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from harness.errors import UsageError
from harness.history.entries import Lineage, lineage_of
from harness.judge.figures import FIGURES, Figure
from harness.judge.limits import why_meaningless
from harness.record.build import BuildReports, Resources
from harness.record.estimates import resources_of
from harness.record.folder import RunFolder
from harness.record.result import Result, Settings
from harness.record.run import RunRecord
from harness.record.target import Target

StoredRun = tuple[RunFolder, RunRecord]


class Repeat(NamedTuple):
    folder: RunFolder
    result: Result
    passed: bool


@dataclass
class PooledPoint:
    lineage: Lineage
    settings: Settings
    dataset: str
    build: str
    """A short hash of all of the design's files."""
    hashes: Mapping[str, str]
    resources: Resources | None
    repeats: list[Repeat] = field(default_factory=list)
    """It has none if the design hung or the board was given up."""
    has_bad_repeats: bool = False
    """The same build also hung or gave wrong answers at these settings, in another repeat."""

    @property
    def results(self) -> list[Result]:
        return [repeat.result for repeat in self.repeats]

    @property
    def agrees(self) -> bool:
        return bool(self.repeats) and all(result.agrees for result in self.results)

    @property
    def has_passed(self) -> bool:
        return self.agrees and not self.has_bad_repeats and all(r.passed for r in self.repeats)

    @property
    def merit(self) -> tuple[bool, bool, bool, float]:
        """Right answers come first, then a clock that it was built for, a pass, and speed."""
        return self.agrees, not self.is_overclocked, self.has_passed, self.mean(FIGURES["fps"]) or 0

    @property
    def clock_mhz(self) -> float | None:
        """As it was read back, or else as it was asked for."""
        return self.results[0].clock_mhz if self.repeats else self.settings.clock_mhz

    @property
    def is_overclocked(self) -> bool:
        return any(result.is_overclocked for result in self.results)

    @property
    def fps_is_lower_bound(self) -> bool:
        return any(result.fps_is_lower_bound for result in self.results)

    @property
    def sources(self) -> dict[str, str]:
        """Each power source, with its measuring point."""
        return {name: power.point for each in self.results for name, power in each.power.items()}

    def values(self, figure: Figure, source: str = "") -> list[float]:
        """One for each repeat that has the figure, unless a simulated fabric did not model it."""
        key = source if figure.is_per_source else ""
        found = (
            figure.values(result).get(key)
            for result in self.results
            if not (result.uses_fpga and why_meaningless(figure, result))
        )
        return [value for value in found if value is not None]

    def mean(self, figure: Figure, source: str = "") -> float | None:
        values = self.values(figure, source)
        return statistics.fmean(values) if values else None


def points_of(runs: Iterable[StoredRun]) -> list[PooledPoint]:
    """Simulated results are never pooled with real ones, nor wrong answers with right ones.

    A clock search's probes are left out, since they ran only some of the images.
    """
    points: dict[tuple[object, ...], PooledPoint] = {}
    seen = set[str]()
    for folder, record in runs:
        if record.id in seen or not record.dataset:  # results/* names `latest` as well
            continue
        seen.add(record.id)
        for target in filter(None, record.tests_by_target()):
            result = record.result_of(target)
            if record.is_probe(target) or not (result or _has_broken_off(record, target)):
                continue
            point = _empty_point(record, target, result)
            conditions = result and (
                (result.agrees, result.clock_mhz, result.paced_fps),
                tuple((source, power.point) for source, power in result.power.items()),
            )
            point = points.setdefault((point.lineage, point.build, conditions), point)
            if result:
                point.repeats.append(Repeat(folder, result, record.has_passed(result)))
    bad = {(point.lineage, point.build) for point in points.values() if not point.agrees}
    for point in points.values():
        point.has_bad_repeats = point.agrees and (point.lineage, point.build) in bad
    return list(points.values())


def without_speed(points: Iterable[PooledPoint]) -> list[str]:
    """The designs whose speed is in no table or chart, each with the reason."""
    reasons = (
        f"the speed and energy of {result.design}, since {why}"
        for point in points
        for result in point.results
        if result.uses_fpga and (why := why_meaningless(FIGURES["fps"], result))
    )
    return list(dict.fromkeys(reasons))


def _has_broken_off(record: RunRecord, target: Target) -> bool:
    if point := record.point_of(target):
        return point.failure is not None
    return bool(target.design and record.red_tests(target))


def _empty_point(record: RunRecord, target: Target, result: Result | None) -> PooledPoint:
    assert record.dataset and target.design
    asked = result or record.point_of(target)
    settings = asked.settings if asked else record.settings.get(target.name, Settings())
    simulated = result.simulated if result else record.is_simulated(target.board)
    lineage = lineage_of(record, target, simulated, settings, result.seconds if result else None)
    dataset = record.dataset.name
    if record.dataset.partial:
        dataset += f" ({record.dataset.images} images only)"
    hashes, build = record.hashes_of(target.design, result), record.designs.get(target.design)
    return PooledPoint(
        replace(lineage, series=""),
        settings,
        dataset,
        hashlib.sha256(repr(sorted(hashes.items())).encode()).hexdigest()[:8],
        hashes,
        resources_of(build.reports if build else BuildReports()),
    )


class Baseline(NamedTuple):
    """The design that a speed-up is measured against."""

    design: str
    points: list[PooledPoint]

    def beside(self, point: PooledPoint) -> PooledPoint | None:
        """Its best point, on the same board if it ran there. Simulated and real never mix."""
        alike = [each for each in self.points if each.lineage.simulated == point.lineage.simulated]
        own = [each for each in alike if each.lineage.board == point.lineage.board]
        return max(own or alike, key=lambda each: each.merit, default=None)

    def speed_up(self, point: PooledPoint) -> float | None:
        base, fps = self.beside(point), point.mean(FIGURES["fps"])
        base_fps = base.mean(FIGURES["fps"]) if base else None
        return fps / base_fps if fps and base_fps else None


def baseline_of(points: Sequence[PooledPoint], design: str | None) -> Baseline | None:
    """By default it is the design with no FPGA, if there is just one beside other designs."""
    timed = [point for point in points if point.agrees and point.mean(FIGURES["fps"])]
    designs = list(dict.fromkeys(point.lineage.design for point in timed))
    if design is None:
        on_processor = {each.lineage.design for each in timed if not each.results[0].uses_fpga}
        if len(on_processor) != 1 or len(designs) == 1:
            return None
        (design,) = on_processor
    if design not in designs:
        raise UsageError(
            f"These runs have no fps of {design} without mismatches.",
            f"Name a run of it too, or one of these designs: {', '.join(designs) or 'none'}.",
        )
    return Baseline(design, [point for point in timed if point.lineage.design == design])


def telling_apart(
    rows: Sequence[Mapping[str, object]], plain: Sequence[str], further: Sequence[str]
) -> list[str]:
    """The keys that a reader needs: each `plain` one that varies, and `further` ones for ties."""

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(row[key] for key in keys) for row in rows})

    keys = [key for key in plain if kinds([key]) > 1]
    for key in further:
        if kinds([*keys, key]) > kinds(keys):
            keys.append(key)
    return keys
