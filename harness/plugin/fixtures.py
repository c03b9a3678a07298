"""The fixtures for suites and users' own tests. They hand out the library's objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import pytest

from harness.plugin.targets import MISSED

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from harness import Accelerator, Board, Golden, Measurement
    from harness.data.dataset import Dataset
    from harness.designs.design import Design
    from harness.judge.figures import Value
    from harness.judge.verdict import Verdict
    from harness.plugin.running import Running
    from harness.record.target import Target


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
def harness_board(harness_run: Running, harness_target: Target) -> Board:
    return harness_run.board(harness_target.board)


@pytest.fixture(scope="session")
def board(harness_board: Board) -> Board:
    """The locked board: `run(command)`, `sensors()`, `identity`, `simulated`."""
    return harness_board


@pytest.fixture(scope="session")
def dataset(harness_run: Running) -> Dataset:
    """The run's images: `names`, `labels`, `class_names`, `pixels(design.preprocess)`."""
    return harness_run.lab.dataset


@pytest.fixture(scope="session")
def design(harness_run: Running, harness_design: str) -> Design:
    """The design's files, read and checked: `config`, `bitstream`, `handoff`, `reports`."""
    return harness_run.lab.design(harness_design)


@pytest.fixture(scope="session")
def pixels(harness_run: Running, harness_design: str) -> NDArray[Any]:
    """The dataset after the design's preprocessing, read-only."""
    return harness_run.lab.pixels(harness_design)


@pytest.fixture(scope="session")
def golden(harness_run: Running, harness_design: str) -> Golden:
    """The reference: `classes`, `scores` and `accuracy` on the dataset, and `infer(images)`."""
    return harness_run.lab.golden(harness_design)


@pytest.fixture(scope="session")
def accelerator(harness_run: Running, harness_target: Target, harness_design: str) -> Accelerator:
    """The design, flashed on the board: `infer(images)`, `classify(images)`, `reflash()`."""
    return harness_run.accelerator(harness_target.board, harness_design)


@pytest.fixture(scope="session")
def measurement(harness_run: Running, harness_target: Target, harness_design: str) -> Measurement:
    """The one pass over the data that all tests of this board and design share."""
    return harness_run.measurement(harness_target.board, harness_design)


@pytest.fixture
def judge(request: pytest.FixtureRequest, measurement: Measurement) -> Callable[..., None]:
    """`judge(limit, figure)` fails if the figure misses that limit, and skips if it is not set."""

    def hold(key: str, figure: Value, details: Sequence[object] = ()) -> None:
        __tracebackhide__ = True
        _pronounce(measurement.judge(key, figure, details), measurement, request.node)

    return hold


@pytest.fixture
def judge_history(
    request: pytest.FixtureRequest, measurement: Measurement
) -> Callable[[str], None]:
    """`judge_history("fps")` fails if that is worse than its baseline, and skips without one."""

    def hold(figure: str) -> None:
        __tracebackhide__ = True
        _pronounce(measurement.judge_history(figure), measurement, request.node)

    return hold


@pytest.fixture
def judge_metrics(request: pytest.FixtureRequest, measurement: Measurement) -> Callable[[], None]:
    """`judge_metrics()` fails with every limit that the design's own metrics miss."""
    return lambda: _pronounce(measurement.judge_metrics(), measurement, request.node)


@pytest.fixture
def judge_metrics_history(
    request: pytest.FixtureRequest, measurement: Measurement
) -> Callable[[], None]:
    """`judge_metrics_history()` fails with every metric that is worse than its baseline."""
    return lambda: _pronounce(measurement.judge_metrics_history(), measurement, request.node)


def _pronounce(verdict: Verdict, measurement: Measurement, test: pytest.Item) -> None:
    __tracebackhide__ = True
    measurement.record(verdict)
    test.stash.setdefault(MISSED, []).extend(verdict.missed)
    if verdict.error:
        raise verdict.error
    if verdict.outcome == "skipped":
        pytest.skip(verdict.message)
    if verdict.outcome == "failed":
        pytest.fail(verdict.message, pytrace=False)
