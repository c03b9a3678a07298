"""run.json."""

from collections.abc import Iterable
from typing import Literal

from pydantic import AwareDatetime

from harness.record.board import BoardIdentity
from harness.record.build import Build, Part
from harness.record.result import Result, Retry, Settings
from harness.record.sweep import ClockSearch, Point
from harness.record.target import Target

DEFAULT_SERIES = "main"
DEFAULT_SECONDS = 25.0

Outcome = Literal["passed", "skipped", "failed", "error"]
RED: tuple[Outcome, ...] = ("failed", "error")


def worst(outcomes: Iterable[Outcome]) -> Outcome:
    """The one verdict of several tests. It is "skipped" only if none of them judged anything."""
    return min(outcomes, key=(*RED, "passed", "skipped").index, default="skipped")


class DatasetRecord(Part):
    name: str
    images: int
    synthetic: bool
    partial: bool
    sha256: str
    class_names: list[str] = []


class CaseRecord(Part):
    """One test."""

    id: str
    outcome: Outcome
    message: str = ""
    seconds: float = 0
    board: str | None = None
    design: str | None = None
    variant: str = ""
    missed: list[str] = []
    """The keys of the limits that it failed on."""
    details: str = ""
    output: str = ""

    @property
    def target(self) -> Target | None:
        return Target(self.board, self.design, self.variant) if self.board else None


class Provenance(Part):
    command: list[str]
    host: str
    git_commit: str | None
    git_dirty: bool
    versions: dict[str, str]


class Update(Part):
    """What a board's session adds to the record. As JSON it also crosses between processes."""

    dataset: DatasetRecord | None = None
    boards: dict[str, BoardIdentity] = {}
    designs: dict[str, Build] = {}
    settings: dict[str, Settings] = {}
    retries: list[Retry] = []
    results: list[Result] = []
    tests: list[CaseRecord] = []
    points: list[Point] = []
    searches: list[ClockSearch] = []


class RunRecord(Part):
    format: Literal[2] = 2
    id: str
    status: Literal["passed", "failed", "error", "interrupted"] = "interrupted"
    """It stays so if the run is killed."""
    problem: str | None = None
    """What went wrong with the run as a whole."""
    started: AwareDatetime
    wall_s: float = 0
    labels: dict[str, str] = {}
    series: str = DEFAULT_SERIES
    seconds: float = DEFAULT_SECONDS
    """The least measuring time that was asked for."""
    damaged_runs: list[str] = []
    """Earlier runs that could not be read, each with the reason."""
    dataset: DatasetRecord | None = None
    tests: list[CaseRecord] = []
    results: list[Result] = []
    retries: list[Retry] = []
    """All of them, also those of a board that was given up and so has no result."""
    boards: dict[str, BoardIdentity] = {}
    designs: dict[str, Build] = {}
    settings: dict[str, Settings] = {}
    """By design or variant, also of those that have no result."""
    points: list[Point] = []
    """Of a sweep, also those that hung or were never reached."""
    searches: list[ClockSearch] = []
    provenance: Provenance

    def add(self, update: Update) -> None:
        self.dataset = update.dataset or self.dataset
        self.boards |= update.boards
        self.designs |= update.designs
        self.settings |= update.settings
        self.retries += update.retries
        self.results = list({each.target: each for each in self.results + update.results}.values())
        self.points = list({each.target: each for each in self.points + update.points}.values())
        self.searches = list({s.board: s for s in self.searches + update.searches}.values())
        # The first word on a test stands: xdist may hand a crashed worker's test to another.
        known = {test.id for test in self.tests}
        self.tests += (test for test in update.tests if test.id not in known)

    def is_simulated(self, board: str) -> bool:
        return board in self.boards and self.boards[board].simulated

    def result_of(self, target: Target | None) -> Result | None:
        return next((result for result in self.results if result.target == target), None)

    def point_of(self, target: Target) -> Point | None:
        return next((point for point in self.points if point.target == target), None)

    def is_probe(self, target: Target) -> bool:
        """A probe runs only some of the images, so nothing may be compared with its figures."""
        point = self.point_of(target)
        return point is not None and point.purpose == "probe"

    def is_unfit_point(self, target: Target) -> bool:
        """Whether it is a sweep's point whose figures belong in no baseline, table or plot."""
        point = self.point_of(target)
        return point is not None and (point.purpose == "probe" or point.outcome != "passed")

    def retries_of(self, target: Target | None) -> list[Retry]:
        return [r for r in self.retries if target and (r.board, r.design) == target[:2]]

    def hashes_of(self, design: str, result: Result | None) -> dict[str, str]:
        build = self.designs.get(design)
        return (result and result.hashes) or (build.hashes if build else {})

    def red_tests(self, target: Target) -> list[CaseRecord]:
        """A board's own count for each of its designs, and a design's for its variants."""
        own = (target, Target(target.board, target.design), Target(target.board, None))
        return [test for test in self.tests if test.outcome in RED and test.target in own]

    def has_passed(self, result: Result) -> bool:
        if point := self.point_of(result.target):  # It stands even if the sweep is stopped later.
            return point.outcome == "passed" and not self.problem
        has_ended_well = self.status != "interrupted" and not self.problem
        return has_ended_well and result.agrees and not self.red_tests(result.target)

    def tests_by_target(self) -> dict[Target | None, list[CaseRecord]]:
        """The boards are in the order in which they were named. None has the host's own tests."""
        groups: dict[Target | None, list[CaseRecord]] = {}
        for test in self.tests:
            groups.setdefault(test.target, []).append(test)
        for result in self.results:
            groups.setdefault(result.target, [])
        places = {board: place for place, board in enumerate(self.boards)}
        order = sorted(groups, key=lambda target: places.get(target.board, 0) if target else -1)
        return {target: groups[target] for target in order}
