"""What a figure proves, where the harness kept the accelerator from its full speed.

Such a figure may meet a limit that the design would miss, or miss one that it would meet. Neither
is a verdict on the design, so both are the rig's trouble.
"""

from harness.config.limits import Limit
from harness.errors import RigError
from harness.record.result import MOSTLY_IDLE, Bottleneck, Result, ceiling

BOTTLENECKS: dict[Bottleneck, tuple[str, str]] = {
    "driver": (
        "the harness's driver on the board's processor, which starts each transfer and has to "
        "see it end",
        "Let one transfer hold many images, with TLAST after the batch and a wide length register "
        "in the DMA. Stop other programs on the board.",
    ),
    "largest batch": (
        "the largest batch that the DMA and its memory take, which is short beside the "
        "pipeline's fill",
        "Widen the DMA's length register, or give the board more CMA memory.",
    ),
    "short run": (
        "the run's short batches, each of which has to fill the pipeline",
        "Measure for longer with --seconds.",
    ),
    "checking": (
        "the board's processor and the link, which check and send answers between the batches",
        "Have the design send fewer bytes for each image, or take larger batches.",
    ),
}
"""What each one is, and its fix."""


def doubt(limit: Limit, value: float, source: str, result: Result) -> RigError | None:
    """None if holding `value` to the limit says something about the design."""
    if result.settings.batch and limit.figure.rests_on == "temperature":
        return None  # The pauses between small batches belong to the load that was asked for.
    is_met = limit.is_met_by(value)
    if is_met and limit.figure.rests_on not in ("answers", "time") and result.is_mostly_idle:
        return held_back(
            f"{limit.key} proves nothing on an accelerator that runs at full speed for less than "
            f"{MOSTLY_IDLE:.0%} of the time",
            result,
        )
    if is_met == limit.is_met_by(at_full_speed(limit.figure.key, value, source, result)):
        return None
    finding = f"{limit.key} is met" if is_met else limit.describe_miss(value)
    return held_back(f"{finding}, and might not be at full speed", result)


def at_full_speed(figure: str, value: float, source: str, result: Result) -> float:
    """The most that a figure could change to, if nothing held the accelerator back."""
    if figure == "fps":
        return ceiling(value, result.harness_share)
    power, busy = result.power.get(source), result.busy_share
    if power is None or busy is None or result.bottleneck is None:
        return value
    if figure in ("load_w", "rise_w") and power.rise_w > 0:
        # The rise is taken to follow the share of the time at work.
        return value + power.rise_w * (1 / max(busy, 1e-9) - 1)
    if figure == "mj_per_image":  # the board's idle draw would be spread over more images
        return value * (1 - (1 - busy) * power.idle_w / power.load_w)
    return value


def held_back(finding: str, result: Result) -> RigError:
    fix = BOTTLENECKS[result.bottleneck or "driver"][1]
    return RigError(f"{result.place}: {finding}. {describe_bottleneck(result)}", fix)


def describe_bottleneck(result: Result) -> str:
    return (
        f"The accelerator is known to have run at full speed for {result.busy_share or 0:.0%} of "
        f"the time, and the bottleneck is {BOTTLENECKS[result.bottleneck or 'driver'][0]}."
    )
