"""From a source's samples to watts and joules, over the very time that gave the fps."""

import numpy as np

from harness.errors import RigError
from harness.measure.meter import SourceReading, Trace
from harness.measure.windows import Spans
from harness.record.result import Power, RailPower

_FEWEST_SAMPLES = 5
_LONGEST_GAP_S = 2.0
_GAP_IN_PERIODS = 5
# A sensor that reads this often resolves the noise of a running board, and never rests for long.
_RESTLESS_PERIOD_S, _LONGEST_REST_S = 0.1, 10.0
_CHECK_IT = "Check the sensor, its wiring and its driver."


def power_figures(
    reading: SourceReading, idle: Spans, load: Spans, at_rest: SourceReading | None = None
) -> Power:
    """`at_rest` has the idle samples, where those are from an earlier measurement."""
    at_rest = at_rest or reading
    _require_enough(reading, at_rest.trace.during(idle), idle, load)
    _require_alive(reading, at_rest.trace.during(idle))
    loaded = reading.trace.during(load)
    idle_w, joules = at_rest.trace.mean(idle), loaded.integral(load)
    load_w, images = joules / load.seconds, load.image_count
    by_window = [1e3 * loaded.integral(window) / window.image_count for window in load.windows()]
    return Power(
        point=reading.point,
        is_board_input=reading.is_board_input,
        instrument=reading.instrument,
        idle_w=idle_w,
        load_w=load_w,
        rise_w=load_w - idle_w,
        peak_w=loaded.values.max(),
        mj_per_image=1e3 * joules / images,
        rise_mj_per_image=1e3 * (joules - idle_w * load.seconds) / images,
        images_per_joule=images / joules,
        window_mj_per_image=by_window,
        spread=np.ptp(by_window) / np.mean(by_window),
        samples=len(loaded.times),
        resolution_w=reading.resolution_w,
        time_uncertainty_s=reading.time_uncertainty_s,
        rails=_rails(reading, at_rest, idle, load),
    )


def _require_enough(reading: SourceReading, resting: Trace, idle: Spans, load: Spans) -> None:
    source, times = f"The power source {reading.source}", reading.trace.times
    for phase, trace, spans in (("idle", resting, idle), ("load", reading.trace, load)):
        if (count := len(trace.during(spans).times)) < _FEWEST_SAMPLES:
            raise RigError(
                f"{source} gave too few samples: {count} in {spans.seconds:.2f} s of {phase}, "
                f"where {_FEWEST_SAMPLES} are needed.",
                "Measure for longer with --seconds."
                if phase == "load"
                else "Have it read more often.",
            )
    start, end = load.began[0], load.ended[-1]
    gap = np.diff([start, *times[(times > start) & (times < end)], end]).max()
    if gap > max(_LONGEST_GAP_S, _GAP_IN_PERIODS * np.median(np.diff(times))):
        raise RigError(f"{source} gave too few samples: none for {gap:.1f} s.", _CHECK_IT)


def _require_alive(reading: SourceReading, resting: Trace) -> None:
    source, trace = f"The power source {reading.source}", reading.trace
    if not (trace.values > 0).all():
        raise RigError(
            f"{source} reads {trace.values.min():g} W, which no running board draws.", _CHECK_IT
        )
    # From the last idle sample on, the load's own step has to show.
    stuck = (trace.values[trace.times >= resting.times[-1]] == resting.values[-1]).all()
    if stuck or (
        np.median(np.diff(trace.times)) < _RESTLESS_PERIOD_S
        and _longest_rest(trace) > _LONGEST_REST_S
    ):
        raise RigError(
            f"{source} is frozen: it stays at {trace.values[-1]:g} W.",
            f"{_CHECK_IT} An instrument may be too coarse to show this load.",
        )


def _longest_rest(trace: Trace) -> float:
    changes = trace.times[1:][np.diff(trace.values) != 0]
    return float(np.diff([trace.times[0], *changes, trace.times[-1]]).max())


def rail_notes(reading: SourceReading) -> dict[str, str]:
    """By name, what is wrong with each secondary rail whose samples cannot be believed."""
    notes = {}
    for name, (rail, trace) in reading.rails.items():
        if rail.unreliable:
            continue
        if not (rail.may_be_zero or trace.values.any()):
            notes[name] = "reads 0 W"
        elif len(trace.values) > 1 and not (rail.may_be_steady or np.ptp(trace.values)):
            notes[name] = f"is frozen at {trace.values[0]:g} W"
    return notes


def _rails(
    reading: SourceReading, at_rest: SourceReading, idle: Spans, load: Spans
) -> dict[str, RailPower]:
    doubted = rail_notes(reading)
    resting = {name: trace.during(idle) for name, (_, trace) in at_rest.rails.items()}
    return {
        name: RailPower(idle_w=resting[name].mean(idle), load_w=trace.mean(load))
        for name, (rail, trace) in reading.rails.items()
        if not (rail.unreliable or name in doubted)
        and name in resting
        and len(resting[name].times)
        and len(trace.during(load).times)
    }
