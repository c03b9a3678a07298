"""Whether unevenness, the clock or the design's cycle count explains a missed fps."""

from harness.designs.design import Design
from harness.record.result import Result

_SAME_WITHIN = 0.01
_UNEVEN = 1.25


def explain_fps(design: Design, result: Result, limit: float) -> str:
    assert result.fps is not None
    rates = [window.fps for window in result.windows]
    if max(rates) >= limit or max(rates) > min(rates) * _UNEVEN:
        listed = ", ".join(f"{rate:,.1f}" for rate in rates)
        return (
            f"Its speed is uneven: the windows ran at {listed} fps. Look for throttling, stalls "
            "that depend on the data, or other users of the DDR."
        )
    if not result.uses_fpga:
        return "It uses no FPGA. Look at the driver's code, and at what else runs on the board."
    fps, clock, built_for = (
        result.fps,
        result.clock_mhz,
        design.clock_mhz(design.handoff.clocks_mhz),
    )
    if batch := result.settings.batch:
        single_ms = result.latency_ms.p50 if result.latency_ms else 0
        lost = single_ms / 1e3 * fps / batch
        if batch == 1 or lost > 1 - fps / limit:
            return (
                f"The batch may explain it: `batch` is {batch:,}, and each batch waits "
                f"{single_ms:.3g} ms for its first answer, which is {min(lost, 1):.0%} of its time."
            )
    slow_clock = ""
    if clock and built_for and clock < built_for * (1 - _SAME_WITHIN):
        asked = ", as `clock_mhz` asks," if result.settings.clock_mhz else ""
        slow_clock = (
            f" it runs at {clock:.4g} MHz{asked} and was built for {built_for:.4g}, at which it "
            f"would give {fps * built_for / clock:,.1f} fps."
        )
        if fps * built_for / clock >= limit:
            return f"The clock explains it:{slow_clock}"
        slow_clock = f" The clock is low too:{slow_clock}"

    if clock is None:
        return "The .hwh does not say which clock the design has, so its cycles cannot be counted."

    cycles = clock * 1e6 / fps
    text = (
        f"The design's cycle count explains it: at {clock:.4g} MHz an image took "
        f"{cycles:,.0f} cycles, and the limit allows {clock * 1e6 / limit:,.0f}."
    )
    if timing := design.timing:
        slowest = design.reports.cycles and design.reports.cycles.slowest
        text += (
            f" {timing.interval:,} were expected{f' ({slowest} is slowest)' if slowest else ''}."
        )
        if clock * 1e6 / timing.interval >= limit:
            text += " Look for stalls, such as shallow FIFOs."
    if result.fps_includes_user_code:
        text += " The time of the Python driver counts too."
    return text + slow_clock
