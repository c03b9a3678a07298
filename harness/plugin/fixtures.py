"""The fixtures for suites and users' own tests. Each is a view of the run's library objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from harness.config.selection import Target
    from harness.data.dataset import Dataset
    from harness.designs.design import Design
    from harness.measure.measurement import Measurement
    from harness.plugin.running import Running
    from harness.record.result import Result
    from harness.session.handles import AcceleratorHandle, BoardHandle
    from harness.session.materials import Golden
    from harness.session.verdicts import Figure, Verdict

_MOST_DETAILS = 6


@pytest.fixture(scope="session")
def harness_run(request: pytest.FixtureRequest) -> Running:
    running: Running | None = request.config.pluginmanager.get_plugin("harness-running")
    if running is None:
        pytest.fail("This test needs a board: add --board NAME.", pytrace=False)
    return running


@pytest.fixture(scope="session")
def harness_target(request: pytest.FixtureRequest, harness_run: Running) -> Target:
    if not hasattr(request, "param"):
        pytest.fail("Name the harness's fixtures among the test's arguments.", pytrace=False)
    target: Target = request.param
    return target


@pytest.fixture(scope="session")
def harness_design(harness_target: Target) -> str:
    assert harness_target.design is not None
    return harness_target.design


@pytest.fixture(scope="session")
def harness_board(harness_run: Running, harness_target: Target) -> BoardHandle:
    from harness.session.handles import BoardHandle

    with harness_run.rig(harness_target) as rig:
        return BoardHandle(rig)


@pytest.fixture(scope="session")
def board(harness_board: BoardHandle) -> BoardHandle:
    """The locked board: `run(command)`, `sensors()`, `identity`, `simulated`."""
    return harness_board


@pytest.fixture(scope="session")
def dataset(harness_run: Running) -> Dataset:
    """The run's images: `names`, `labels`, `class_names`, `pixels(design.preprocess)`."""
    return harness_run.materials.dataset


@pytest.fixture(scope="session")
def design(harness_run: Running, harness_design: str) -> Design:
    """The design's files, read and checked: `config`, `bitstream`, `handoff`, `reports`."""
    return harness_run.materials.design(harness_design)


@pytest.fixture(scope="session")
def pixels(harness_run: Running, harness_design: str) -> NDArray[Any]:
    """The dataset after the design's preprocessing, read-only."""
    return harness_run.materials.pixels(harness_design)


@pytest.fixture(scope="session")
def golden(harness_run: Running, harness_design: str) -> Golden:
    """The reference: `classes`, `scores` and `accuracy` on the dataset, and `infer(images)`."""
    return harness_run.materials.golden(harness_design)


@pytest.fixture(scope="session")
def accelerator(
    harness_run: Running, harness_target: Target, harness_design: str
) -> AcceleratorHandle:
    """The design, flashed on the board: `infer(images)`, `classify(images)`, `reflash()`."""
    from harness.session.handles import AcceleratorHandle

    with harness_run.rig(harness_target) as rig:
        return AcceleratorHandle(rig, harness_design, lambda: harness_run.rig(harness_target))


@pytest.fixture(scope="session")
def measurement(harness_run: Running, harness_target: Target, harness_design: str) -> Measurement:
    """The one pass over the data that all tests of this board and design share."""
    with harness_run.rig(harness_target) as rig:
        return rig.measurement(harness_design)


@pytest.fixture
def judge(harness_run: Running, measurement: Measurement) -> Callable[..., None]:
    """`judge(limit, figure)` fails if the figure misses that limit, and skips if it is not set."""
    from harness.session import verdicts

    result = measurement.result
    set_limits = harness_run.plan.lab.limits(result.board, result.design)
    limits = verdicts.limits_in_force(set_limits, result, harness_run.materials.dataset)

    def hold(key: str, figure: Figure, details: Sequence[object] = ()) -> None:
        __tracebackhide__ = True
        lines = [f"  {detail}" for detail in details[:_MOST_DETAILS]]
        if len(details) > _MOST_DETAILS:
            lines.append(f"  and {len(details) - _MOST_DETAILS:,} more: see images.csv")
        verdict = verdicts.judge(key, figure, limits, result)
        _pronounce(verdict, result, [*result.explanation(key), *lines])

    return hold


@pytest.fixture
def judge_history(
    harness_run: Running, harness_target: Target, measurement: Measurement
) -> Callable[[str], None]:
    """`judge_history("fps")` fails if that is worse than its baseline, and skips without one."""

    def hold(kind: str) -> None:
        __tracebackhide__ = True
        measurement.require(kind)
        with harness_run.rig(harness_target) as rig:
            verdict = harness_run.baselines.judge(kind, measurement.result, rig.identity)
        _pronounce(verdict, measurement.result, [])

    return hold


def _pronounce(verdict: Verdict, result: Result, more: list[str]) -> None:
    __tracebackhide__ = True
    failed = {name: old for name, old in result.limits.items() if old.verdict == "failed"}
    result.limits |= verdict.judgements | failed
    if verdict.not_judged:
        pytest.skip(f"not judged: {verdict.not_judged}")
    if verdict.misses:
        pytest.fail("\n".join([*verdict.misses, *more]), pytrace=False)
