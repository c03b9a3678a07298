"""Holding a measured figure to its limit."""

from collections.abc import Mapping
from typing import NamedTuple

from harness.config.board import is_rtl_fabric
from harness.config.explain import nearest
from harness.config.limits import Limit, Limits
from harness.data.dataset import Dataset
from harness.errors import RigError, UsageError
from harness.record.result import Judgement, Result, ceiling
from harness.session.bottlenecks import doubt, held_back

Figure = float | Mapping[str, float] | None
"""One value, or one for each power source. None or empty where it does not apply."""

NO_PACE = "the simulated board has no cycle count for this design; set cycles_per_image"
BEYOND_RTL = "timing and power do not apply to RTL under Verilator"

_PACED_LIMITS = ("min_fps", "max_p50_ms", "max_p90_ms", "max_mj_per_image")
_LIMITS_ON_ANSWERS = ("min_accuracy", "max_mismatches")
_WHY_ABSENT = {
    "min_accuracy": "the dataset has no labels",
    "max_celsius": "the board's own thermometer is not read",
    "max_source_difference": "no two power sources measure one point",
}


class Verdict(NamedTuple):
    judgements: dict[str, Judgement]
    """By the limit's key, with ".source" after it for a figure of a power source."""
    misses: list[str]
    not_judged: str | None
    """Why, if nothing was."""


def limits_in_force(
    set_limits: dict[str, Limit], result: Result, dataset: Dataset
) -> dict[str, Limit]:
    """A limit on accuracy is about the real, whole set. On any other, the golden model sets it."""
    if result.golden_accuracy is None or not (dataset.synthetic or dataset.partial):
        return set_limits
    data = "synthetic set" if dataset.synthetic else "subset"
    golden = Limit("min_accuracy", result.golden_accuracy, f"the golden model's on this {data}")
    return set_limits | {"min_accuracy": golden}


def judge(key: str, figure: Figure, limits: dict[str, Limit], result: Result) -> Verdict:
    if key not in Limits.model_fields:
        raise UsageError(
            f"{key} is no limit.", f"The nearest is {nearest(key, Limits.model_fields)}."
        )
    by_source = figure if isinstance(figure, Mapping) else {} if figure is None else {"": figure}
    is_arbitrary = key in _PACED_LIMITS and not result.has_a_pace
    is_beyond_rtl = is_rtl_fabric(result.fabric) and key not in _LIMITS_ON_ANSWERS
    judgements, misses, doubts = {}, list[str](), list[RigError]()
    for source, value in by_source.items():
        name = f"{key}.{source}" if source else key
        limit = limits.get(name) or limits.get(key)
        if limit is None or is_arbitrary or is_beyond_rtl:
            judgements[name] = Judgement(verdict="not judged", measured=value)
            continue
        own = []
        if doubted := doubt(limit, value, source, result):
            doubts.append(doubted)
        elif not limit.is_met_by(value):
            own.append(f"{result.place}{_at(source, result)}: {limit.describe_miss(value)}")
        if key == "min_fps":
            own += _slow_windows(limit, result, doubts)
        judgements[name] = Judgement(
            verdict="failed" if own else "not judged" if doubted else "passed",
            limit=limit.value,
            set_in=limit.set_in,
            measured=value,
        )
        misses += own

    if doubts and not misses:
        raise doubts[0]
    if any(judgement.verdict != "not judged" for judgement in judgements.values()):
        return Verdict(judgements, misses, None)
    if is_beyond_rtl:
        reason = BEYOND_RTL
    elif not by_source:
        reason = _WHY_ABSENT.get(key, f"boards.{result.board} lists no power source")
    elif is_arbitrary and key in limits:
        reason = NO_PACE
    elif others := [name.partition(".")[2] for name in limits if name.startswith(f"{key}.")]:
        reason = f"{key} is set only for {', '.join(others)}, which {result.board} does not have"
    else:
        reason = f"no {key} is set in designs.{result.design}.limits"
    return Verdict(judgements or {key: Judgement(verdict="not judged")}, [], reason)


def _slow_windows(limit: Limit, result: Result, doubts: list[RigError]) -> list[str]:
    """A design that is fast enough only on average would drop frames for a while."""
    slow = []
    for number, window in enumerate(result.windows, 1):
        if limit.is_met_by(window.fps):
            continue
        name = f"{number} ({window.began_s:.1f} to {window.ended_s:.1f} s)"
        if limit.is_met_by(ceiling(window.fps, window.harness_share)):
            doubts.append(held_back(f"in window {name}, {limit.describe_miss(window.fps)}", result))
        else:
            slow.append((name, window.fps))
    is_throughout = len(slow) == len(result.windows)
    return [
        f"{result.place}, window {name}: {limit.describe_miss(fps)}"
        for name, fps in ([min(slow, key=lambda each: each[1])] if slow and is_throughout else slow)
    ]


def _at(source: str, result: Result) -> str:
    power = result.power.get(source)
    return f", {source} ({power.point})" if power else f", {source}" * bool(source)
