"""The board's work in one measurement: idle, trial batches, single images, stream and probes."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.board.batches import Rows, seconds_of
from harness.board.flashed import FlashedDesign
from harness.measure.agreement import Agreement
from harness.measure.meter import Meter
from harness.measure.probes import Probes
from harness.measure.progress import OnProgress, Progress, StreamProgress
from harness.measure.windows import WINDOWS, Spans

IDLE_S = 3.0

_SETTLING_S = 0.3  # a sensor's first readings after a flash run high
_LATENCY_S = 3.0
_FEWEST_SINGLES, _MOST_SINGLES = 5, 200
_SHORTEST_STREAM_S = 0.1  # one pass of a fast design may be too short to time


@dataclass(frozen=True)
class Phases:
    idle: Spans | None
    """After the board has settled. None where no idle power was measured."""
    idle_s: float
    trials_s: float
    """With the probes."""
    singles: Rows
    stream: Rows
    other_size: Rows | None
    most_driver_share: float
    """Both as `Probes` explains them."""
    pass_s: float
    """From the stream's request until the answer to its last new image had left the board."""
    batch: int
    is_batch_fixed: bool = False
    """The user asked for that batch."""

    @property
    def origin(self) -> float:
        """The board's time at which the record's time axis starts."""
        return float(self.idle.began[0] - _SETTLING_S if self.idle else self.singles["began"][0])

    @property
    def latencies_ms(self) -> NDArray[np.float64]:
        return 1e3 * seconds_of(self.singles)

    @property
    def busy_s(self) -> float:
        return self.trials_s + spans_of(self.singles).seconds + spans_of(self.stream).seconds

    @cached_property
    def timed(self) -> Rows:
        return np.asarray(self.stream[self.stream["is_timed"]])

    @cached_property
    def unbroken(self) -> Rows:
        return np.asarray(self.stream[self.stream["is_unbroken"]])

    @cached_property
    def load(self) -> Spans:
        """The time in which power is measured. Sensors are too slow for a batch on its own."""
        return spans_of(self.unbroken)


def spans_of(batches: Rows) -> Spans:
    """Each with the gap before it."""
    return Spans(batches["since"], batches["ended"], batches["images"])


def run_phases(
    accelerator: FlashedDesign,
    pixels: NDArray[Any],
    seconds: float,
    agreement: Agreement,
    meters: Sequence[Meter],
    on_progress: OnProgress,
    fixed_batch: int | None = None,
    *,
    measures_idle: bool = True,
) -> Phases:
    accelerator.require_room_for(fixed_batch)
    with ExitStack() as sampling:
        for meter in meters:
            meter.start()
            sampling.callback(meter.stop)
        idle, idle_s = None, 0.0
        if meters and measures_idle:
            on_progress(Progress("idle power"))
            times = accelerator.board.agent.request("idle", seconds=IDLE_S)
            idle_s = times["ended"] - times["began"]
            idle = Spans(*np.array([[times["began"] + _SETTLING_S], [times["ended"]], [0]]))

        on_progress(Progress("trial batches"))
        trials_s = accelerator.calibrate(pixels, agreement.add)
        expected = accelerator.batch_time

        on_progress(Progress("latency"))
        singles = _singles(accelerator, pixels, agreement, on_progress)

        seconds = max(seconds, _SHORTEST_STREAM_S)
        window_s = max(seconds, len(pixels) * expected.interval_s) / WINDOWS
        batch = fixed_batch or min(accelerator.capacity, expected.stream_batch(window_s))
        progress = StreamProgress("streaming", len(pixels), on_progress, seconds, meters)
        on_progress(Progress("streaming"))
        # A batch that was asked for always has that size, so the last one is filled up with the
        # first images again.
        count = math.ceil(len(pixels) / batch) * batch if fixed_batch else len(pixels)
        stream = accelerator.stream(
            pixels, batch, agreement.add, count=count, seconds=seconds, on_rows=progress.add
        )

        probes = Probes(accelerator, pixels, agreement.add)
        needs_slope = not (accelerator.design.runs_user_code or fixed_batch)
        other_size = probes.other_size(singles, stream.rows) if needs_slope else None
        most_driver_share = 1 if fixed_batch else probes.most_driver_share(stream.rows)
    return Phases(
        idle=idle,
        idle_s=idle_s,
        trials_s=trials_s + probes.seconds,
        singles=singles,
        stream=stream.rows,
        other_size=other_size,
        most_driver_share=most_driver_share,
        pass_s=stream.pass_s * len(pixels) / count,
        batch=batch,
        is_batch_fixed=fixed_batch is not None,
    )


def _singles(
    accelerator: FlashedDesign, pixels: NDArray[Any], agreement: Agreement, on_progress: OnProgress
) -> Rows:
    """The first few show how many more there is time for."""
    progress = StreamProgress("latency", _FEWEST_SINGLES, on_progress)

    def run(count: int) -> Rows:
        return accelerator.stream(
            pixels[:count], 1, agreement.add, count=count, overlap=False, on_rows=progress.add
        ).rows

    first = run(_FEWEST_SINGLES)
    progress.images = int(min(_MOST_SINGLES, _LATENCY_S / np.median(seconds_of(first))))
    if progress.images <= len(first):
        return first
    return np.concatenate([first, run(progress.images - len(first))])
