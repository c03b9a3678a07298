"""What a figure proves, where the harness kept the accelerator from its full speed.

Such a figure may meet a limit that the design would miss, or miss one that it would meet. Neither
is a verdict on the design, so both are the rig's trouble.
"""

from harness.config.limits import Limit
from harness.errors import RigError
from harness.record.result import MOSTLY_IDLE, Result, ceiling
from harness.report.notes import BOTTLENECKS

_OF_POWER = ("max_watts", "max_rise_watts", "max_mj_per_image", "max_celsius")


def doubt(limit: Limit, value: float, source: str, result: Result) -> RigError | None:
    """None if holding `value` to the limit says something about the design."""
    is_met, is_met_at_full_speed = (
        limit.is_met_by(figure)
        for figure in (value, at_full_speed(limit.key, value, source, result))
    )
    if limit.key in _OF_POWER and is_met and result.is_mostly_idle:
        return held_back(
            f"{limit.key} proves nothing on an accelerator that runs at full speed for less than "
            f"{MOSTLY_IDLE:.0%} of the time",
            result,
        )
    if is_met == is_met_at_full_speed:
        return None
    if is_met:
        return held_back(f"{limit.key} is met, and might not be at full speed", result)
    return held_back(f"{limit.describe_miss(value)}, and might not be at full speed", result)


def at_full_speed(key: str, value: float, source: str, result: Result) -> float:
    """The most that the figure of a limit could change to, if nothing held the accelerator back."""
    if key == "min_fps":
        return ceiling(value, result.harness_share)
    power, busy = result.power.get(source), result.busy_share
    if power is None or busy is None or result.bottleneck is None:
        return value
    if key in ("max_watts", "max_rise_watts"):
        return value - power.rise_w + result.rise_at_full_speed_w(source)
    if key == "max_mj_per_image":  # the board's idle draw would be spread over more images
        return value * (1 - (1 - busy) * power.idle_w / power.load_w)
    return value


def held_back(finding: str, result: Result) -> RigError:
    cause, fix = BOTTLENECKS[result.bottleneck or "driver"]
    return RigError(
        f"{result.place}: {finding}. The accelerator is known to have run at full speed for "
        f"{result.busy_share or 0:.0%} of the time, and the bottleneck is {cause}.",
        fix,
    )
