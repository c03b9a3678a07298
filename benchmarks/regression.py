"""The check against history, on seeded simulated nights."""

from collections.abc import Iterator

import numpy as np

from benchmarks.figure import Figure, at_least, at_most
from harness.judge.detector import BASELINE_NIGHTS, RegressionDetector
from harness.judge.figures import FIGURES

NOISE = 0.003


def _watched(values: list[float]) -> tuple[RegressionDetector, list[bool]]:
    """As a lab has it: a night that fails is not admitted."""
    watch, alarms = RegressionDetector(*FIGURES["fps"].noise or ()), []
    for value in values:
        alarms.append(bool(len(watch) and watch.judge(value).worse))
        if not alarms[-1]:
            watch.admit(value)
    return watch, alarms


def _nights(seed: int, trend: np.typing.ArrayLike, noise: float = NOISE) -> list[float]:
    """A quiet baseline, and then the trend."""
    levels = np.concatenate([np.zeros(BASELINE_NIGHTS), np.asarray(trend)])
    values = np.log1p(levels + np.random.RandomState(seed).normal(0, noise, len(levels)))
    return list(values.tolist())


def steps_caught(seeds: int) -> float:
    return float(np.mean([_watched(_nights(seed, [-0.015]))[1][-1] for seed in range(seeds)]))


def nights_to_catch(drift: float, seeds: int, nights: int) -> list[int]:
    trend = -drift * np.arange(1, nights + 1)
    alarms = (_watched(_nights(seed, trend))[1][BASELINE_NIGHTS:] for seed in range(seeds))
    return [[*each, True].index(True) + 1 for each in alarms]


def false_alarms(seeds: int, noise: float = NOISE) -> float:
    """In 1,000 checks, over a year of nights for each seed."""
    alarms = [
        _watched(_nights(seed, np.zeros(365), noise))[1][BASELINE_NIGHTS:] for seed in range(seeds)
    ]
    return 1000 * float(np.mean(alarms))


def run(_dataset: str) -> Iterator[Figure]:
    yield at_least("a 1.5% step caught on its first night", steps_caught(5000), 0.9, "{:.1%}")
    yield at_most(
        "nights to catch 0.1% a night, worst of 1,000",
        max(nights_to_catch(0.001, 1000, 20)),
        20,
        "{}",
    )
    yield Figure(
        "nights to catch 0.01% a night, worst of 100", str(max(nights_to_catch(0.0001, 100, 300)))
    )
    yield at_most("false alarms in 1,000 checks", false_alarms(500), 1, "{:.2f}")
    for noise in (0.001, 0.004, 0.01):
        yield Figure(f"the same with {noise:.1%} noise", f"{false_alarms(100, noise):.2f}")
