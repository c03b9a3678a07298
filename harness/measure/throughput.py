"""From the times of batches to the accelerator's steady rate, and to what held it back.

A batch of n images takes as long as a single image does, and then n - 1 intervals. So the slope
between the two is the interval, with no part of the pipeline's fill or the driver's calls in it.
Wherever a time is uncertain, the end that gives the lower rate is taken.

Where the user fixes the batch, its cost is what they want to know. Then the rate is that of whole
batches, with the fill and the driver's calls.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.board.batch_time import TOLERATED_FILL
from harness.board.batches import Rows, seconds_of
from harness.measure.phases import Phases, spans_of
from harness.record.result import TOLERATED_SHARE, Bottleneck, Window

_NO_WEIGHT = 1e-9


class Throughput(NamedTuple):
    fps: float
    harness_share: float
    fps_sustained: float
    busy_share: float
    bottleneck: Bottleneck | None
    windows: list[Window]


class _Work(NamedTuple):
    """For each batch: so many images took so long at most, some of it perhaps the harness's."""

    images: NDArray[np.float64]
    seconds: NDArray[np.float64]
    uncertain_s: NDArray[np.float64]


def throughput(phases: Phases, capacity: int, *, is_users_driver: bool) -> Throughput:
    stream, load, unbroken = spans_of(phases.timed), phases.load, phases.unbroken
    is_largest = phases.batch == capacity
    # A user's driver may well work in steps, and then a slope would flatter it. With two sizes at
    # most, nothing could confirm one.
    takes_slope = not (is_users_driver or phases.is_batch_fixed) and capacity > 2
    if takes_slope:
        work = _by_slope(phases)
    else:
        is_given = phases.is_batch_fixed or (is_users_driver and is_largest)
        work = _whole_batches(phases, fill_is_the_designs=is_given)
    fps, harness_share = _rate(*(float(amounts.sum()) for amounts in work))
    sustained = load.image_count / load.seconds
    busy_share = min(1, sustained * (1 - harness_share) / fps)

    gaps = float((unbroken["began"] - unbroken["since"]).sum()) / load.seconds
    fill = 1 - gaps - sustained / fps if takes_slope else harness_share
    losses: dict[Bottleneck, float] = {
        "driver": harness_share if takes_slope else 0,
        "largest batch" if is_largest else "short run": fill,
        "checking": gaps,
    }
    worst = max(losses, key=losses.__getitem__)

    counts = np.diff(np.cumsum([0, *stream.by_window(stream.images)]).round())
    rates = map(_rate, *map(stream.by_window, work))
    windows = [
        Window(
            began_s=spans.began[0] - phases.origin,
            ended_s=spans.ended[-1] - phases.origin,
            timed_s=spans.seconds,
            images=int(count),
            fps=rate,
            harness_share=share,
        )
        for spans, count, (rate, share) in zip(stream.windows(), counts, rates, strict=True)
    ]
    bottleneck = worst if losses[worst] > TOLERATED_SHARE else None
    return Throughput(fps, harness_share, sustained, busy_share, bottleneck, windows)


def _whole_batches(phases: Phases, *, fill_is_the_designs: bool) -> _Work:
    """The fill stays in. Unless the design itself bounds the batch, a longer one might hide it."""
    images, seconds = phases.timed["images"].astype(float), seconds_of(phases.timed)
    if fill_is_the_designs:
        return _Work(images, seconds, np.zeros(len(images)))
    single_s = float(np.median(seconds_of(phases.singles)))
    interval_s = (seconds - single_s) / np.maximum(1, images - 1)
    return _Work(images, seconds, np.clip(single_s - interval_s, 0, seconds))


def _by_slope(phases: Phases) -> _Work:
    timed = phases.timed
    images, seconds = timed["images"].astype(float), seconds_of(timed)
    unseen_s = np.minimum(timed["unseen_s"], phases.most_driver_share * seconds)
    unseen_s += np.median(phases.singles["unseen_s"])
    further_s = seconds - _first_image_s(phases)
    has_slope = (images > 1) & (further_s > 0)
    # A batch with no slope still shows a rate that the design reaches at least. It is so short
    # that it weighs nothing, unless all are like it.
    return _Work(
        np.where(has_slope, images - 1, images * _NO_WEIGHT),
        np.where(has_slope, further_s, seconds * _NO_WEIGHT),
        np.where(has_slope, unseen_s, seconds * _NO_WEIGHT),
    )


def _first_image_s(phases: Phases) -> float:
    """As a single image shows it, unless batches of another size show less.

    A lone image may be slow for a reason that batches do not share, such as a flush timer, or
    hardware that works on groups of images.
    """
    single_s, full = _shortest_s(phases.singles), phases.timed["images"] == phases.batch
    if phases.other_size is None or not full.any():
        return single_s
    size, other_s = int(phases.other_size["images"][0]), _shortest_s(phases.other_size)
    full_s = _shortest_s(phases.timed[full])
    interval_s = (full_s - other_s) / (phases.batch - size)
    confirmed_s = full_s / phases.batch  # that of a design with no fill at all
    if interval_s > 0:
        confirmed_s = max(confirmed_s, other_s - (size - 1) * interval_s)
    is_refuted = single_s - confirmed_s > TOLERATED_FILL * (full_s - confirmed_s)
    return confirmed_s if is_refuted else single_s


def _shortest_s(batches: Rows) -> float:
    """The usual one's time, if it ended as soon as it can have."""
    return float(np.median(seconds_of(batches) - batches["unseen_s"]))


def _rate(images: float, seconds: float, uncertain_s: float) -> tuple[float, float]:
    return images / seconds, min(1, uncertain_s / seconds)
