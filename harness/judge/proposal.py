"""Limits proposed from a good run: its figures, with room for a night's noise."""

import json
from collections.abc import Iterator

from harness.errors import UsageError
from harness.judge.bottlenecks import at_full_speed
from harness.judge.figures import LIMITS, qualified
from harness.judge.limits import why_meaningless
from harness.record.result import Result
from harness.record.run import RunRecord


def propose_limits(record: RunRecord) -> dict[str, dict[str, float]]:
    """By design. With several boards, each limit leaves room for the worst of them."""
    results = _at_own_settings(record)
    if record.searches or (record.results and not results):
        raise UsageError(
            f"The run {record.id} tried other clocks or batches, and limits are about a design's "
            "own.",
            "Name a run of the suites.",
        )
    if record.status != "passed" or not results or any(r.mismatches for r in record.results):
        raise UsageError(
            f"The run {record.id} ({record.status}) is no measurement to set limits by.",
            "Name a run that passed, measured a design and had no mismatches.",
        )
    whole_set = record.dataset is not None and not (
        record.dataset.synthetic or record.dataset.partial
    )
    has_hardware = {result.design for result in results if not result.simulated}
    per_source = len({p.point for result in results for p in result.power.values()}) > 1
    proposed: dict[str, dict[str, float]] = {}
    for result in results:
        if not (result.simulated and result.design in has_hardware):
            limits = proposed.setdefault(result.design, {})
            for key, value in _limits(result, whole_set=whole_set, per_source=per_source):
                limits[key] = (min if key.startswith("min_") else max)(
                    value, limits.get(key, value)
                )
    return proposed


def _at_own_settings(record: RunRecord) -> list[Result]:
    """A sweep's other points, and a test's own clock or batch, are not what limits will judge."""
    return [r for r in record.results if r.settings == record.settings.get(r.design, r.settings)]


def as_toml(record: RunRecord, proposed: dict[str, dict[str, float]]) -> str:
    lines = [f"# Proposed from the run {record.id}."]
    for design, limits in proposed.items():
        lines += ["", f"[designs.{json.dumps(design) if '.' in design else design}.limits]"]
        if all(result.simulated for result in record.results if result.design == design):
            lines.append(
                "# From a simulated board: its speed and power say nothing about hardware."
            )
        own = next(result for result in _at_own_settings(record) if result.design == design)
        if settings := str(own.settings):
            overclocked = ", which is overclocked" if own.is_overclocked else ""
            lines.append(f"# Measured at {settings}{overclocked}. They hold only there.")
        lines += (f"{key} = {value:.10g}" for key, value in limits.items())
    return "\n".join(lines)


def _limits(result: Result, *, whole_set: bool, per_source: bool) -> Iterator[tuple[str, float]]:
    for key, figure in LIMITS.items():
        if not figure.propose or why_meaningless(figure, result):
            continue
        if figure.rests_on == "answers" and not whole_set:
            continue
        if figure.rests_on not in ("answers", "time") and result.is_mostly_idle:
            continue  # no such limit could pass
        for source, value in figure.values(result).items():
            if key == "min_fps":  # the limit holds for each window
                value = min([value, *(window.fps for window in result.windows)])
            elif figure.rests_on == "power":
                value = at_full_speed(figure.key, value, source, result)
            yield qualified(key, source if per_source else ""), figure.propose(value)
