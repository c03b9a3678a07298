"""metrics.txt, in OpenMetrics' text form."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client import Metric
from prometheus_client.openmetrics.exposition import generate_latest

from harness.judge.figures import FIGURES, figures_of
from harness.record.result import Result
from harness.record.run import Outcome, RunRecord
from harness.record.text import printable

_Sample = tuple[str, dict[str, object], float | None]


class _Collector:
    def __init__(self, record: RunRecord) -> None:
        self._record = record

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        for name, labels, value in _samples(self._record):
            if value is not None:
                family = families.setdefault(name, Metric(f"harness_{name}", "", "gauge"))
                family.add_sample(family.name, {k: _text(v) for k, v in labels.items()}, value)
        return list(families.values())


def open_metrics(record: RunRecord) -> bytes:
    return bytes(generate_latest(_Collector(record)))  # type: ignore[no-untyped-call]


def _text(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else printable(str(label))


def _samples(record: RunRecord) -> Iterator[_Sample]:
    run: dict[str, object] = {"series": record.series}
    whole = run | {"simulated": any(map(record.is_simulated, record.boards))}
    yield "run_passed", whole, record.status == "passed"
    yield "run_seconds", whole, record.wall_s
    outcomes = Counter[str](test.outcome for test in record.tests)
    for outcome in get_args(Outcome):
        yield "tests", whole | {"outcome": outcome}, outcomes[outcome]
    if data := record.dataset:
        run |= {"dataset": data.name, "partial": data.partial}
    for target in record.tests_by_target():
        result = record.result_of(target)
        if target and target.design and (result or record.red_tests(target)):
            simulated = record.is_simulated(target.board)
            place = {"board": target.board, "design": target.name, "simulated": simulated} | run
            yield "passed", place, bool(result and record.has_passed(result))
            for name, labels, value in _of_result(result) if result else ():
                yield name, place | labels, value


def _of_result(result: Result) -> Iterator[_Sample]:
    yield "images", {}, result.images
    yield "retries", {}, len(result.retries)
    yield "clock_hertz", {}, result.clock_mhz and result.clock_mhz * 1e6
    for figure in (each for each in figures_of(result) if not each.is_arbitrary_in(result)):
        name, factor = figure.exported_as or (figure.key, 1)
        for source, value in figure.values(result).items():
            power = result.power.get(source)
            labels = {
                "metric": figure.key not in FIGURES and figure.key,
                "source": source,
                "point": power and power.point,
                "includes_user_code": figure.rests_on == "time" and result.fps_includes_user_code,
                "lower_bound": figure.key == "fps" and result.fps_is_lower_bound,
            }
            yield (
                "metric" if labels["metric"] else name,
                {k: v for k, v in labels.items() if v},
                factor * value,
            )
