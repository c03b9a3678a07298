"""Holding a measured figure to its limit."""

from collections.abc import Mapping, Sequence

from harness.config.explain import nearest
from harness.config.limits import Limit, Waiver
from harness.errors import RigError, UsageError
from harness.judge.bottlenecks import doubt, held_back
from harness.judge.figures import (
    LIMITS,
    Figure,
    Value,
    by_source,
    figure_limited_by,
    limits_on,
    qualified,
)
from harness.judge.verdict import Verdict, not_judged
from harness.record.result import Judgement, Result, ceiling

LimitsInForce = Mapping[str, Limit | Waiver]


def judge_limit(
    key: str, value: Value, limits: LimitsInForce, result: Result, more: Sequence[str] = ()
) -> Verdict:
    """`more` lines follow a miss. A miss that the harness may have caused is the rig's error."""
    figure = _figure_of(key, limits, result)
    if figure.key in result.missing_metrics:
        return judge_missing(key, [figure.key], result)
    judgements, doubts = {}, list[RigError]()
    for source, number in by_source(value).items():
        name = qualified(key, source)
        limit = limits.get(name) or limits.get(key) or Waiver(_why_unset(key, limits, result))
        if why := why_meaningless(figure, result):
            limit = Waiver(why)
        if isinstance(limit, Waiver):
            judgements[name] = Judgement(verdict="not judged", measured=number, note=limit.why)
            continue
        misses = []
        if doubted := doubt(limit, number, source, result):
            doubts.append(doubted)
        elif not limit.is_met_by(number):
            misses.append(f"{result.place}{_at(source, result)}: {limit.describe_miss(number)}")
        if key == "min_fps":
            misses += _slow_windows(limit, result, doubts)
        judgements[name] = limit.judgement(number, misses)
    if not judgements:
        has_no_source = figure.is_per_source and figure.domain != "fraction"
        lacking = f"boards.{result.board} lists no power source"
        if isinstance(waiver := limits.get(key), Waiver) and not has_no_source:
            return not_judged(key, waiver.why)
        return not_judged(key, lacking if has_no_source else figure.when_absent)
    verdict = Verdict.of(judgements, more)
    return Verdict.of_error(doubts[0]) if doubts and verdict.outcome != "failed" else verdict


def judge_missing(key: str, metrics: Sequence[str], result: Result) -> Verdict:
    """A metric that has no value fails, whether it has a limit or not."""
    lines = (f"{result.place}: {n} has no value: {result.missing_metrics[n]}" for n in metrics)
    return Verdict.of({key: Judgement(verdict="failed", missed=True, note="\n".join(lines))})


def why_meaningless(figure: Figure, result: Result) -> str | None:
    """A simulated board gives numbers even for what it does not model."""
    if result.fabric_kind == "rtl" and figure.rests_on != "answers":
        return "timing and power do not apply to RTL under Verilator"
    if figure.is_arbitrary_in(result) and not result.uses_fpga:
        return "a simulated processor's speed is a guess from the host's"
    if figure.is_arbitrary_in(result):
        return "the simulated board has no cycle count for this design; set cycles_per_image"
    return None


def _figure_of(key: str, limits: LimitsInForce, result: Result) -> Figure:
    metrics = (*result.metrics, *result.missing_metrics)
    known = [*LIMITS, *(each for name in metrics for each in limits_on(name))]
    if key not in known and key not in limits:
        raise UsageError(f"{key} is no limit.", f"The nearest is {nearest(key, known)}.")
    return figure_limited_by(key)


def _why_unset(key: str, limits: LimitsInForce, result: Result) -> str:
    others = [name.partition(".")[2] for name in limits if name.startswith(f"{key}.")]
    if others and not result.power.keys() & others:
        return f"{key} is set only for {', '.join(others)}, which {result.board} does not have"
    return f"no {key} is set in designs.{result.design}.limits"


def _slow_windows(limit: Limit, result: Result, doubts: list[RigError]) -> list[str]:
    """A design that is fast enough only on average would drop frames for a while."""
    slow = []
    for number, window in enumerate(result.windows, 1):
        if limit.is_met_by(window.fps):
            continue
        name = f"window {number} ({window.began_s:.1f} to {window.ended_s:.1f} s)"
        if limit.is_met_by(ceiling(window.fps, window.harness_share)):
            doubts.append(held_back(f"in {name}, {limit.describe_miss(window.fps)}", result))
        else:
            slow.append((window.fps, name))
    if slow and len(slow) == len(result.windows):
        slow = [min(slow)]
    return [f"{result.place}, {name}: {limit.describe_miss(fps)}" for fps, name in slow]


def _at(source: str, result: Result) -> str:
    if power := result.power.get(source):
        return f", {source} ({power.point})"
    return f", {source}" if source else ""
