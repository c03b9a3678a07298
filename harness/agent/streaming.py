"""The loop that keeps the accelerator busy and times it."""

from __future__ import annotations

import time
from typing import Any, Callable, NamedTuple

from .drivers.base import Driver, Progress
from .images import ImageStore
from .protocol import DRAIN_S, AgentError
from .reporting import BatchReporter
from .schedule import Batch, schedule, slots_wanted

_LONGEST_NAP_S = 0.002
_SHORTEST_NAP_S = 100e-6  # Linux oversleeps by about half of this, so a shorter wait is a spin
_NAP_SHARE = 1 / 16
_SPARE_S = 0.002
_TOLERATED_GAP = 0.05


class HangError(AgentError):
    pass


class Order(NamedTuple):
    """The fields of a `run` request."""

    stored: int
    """How many images the host sends."""
    total: int
    """How many the pass has. Beyond the stored ones, they repeat."""
    batch: int
    seconds: float
    """After the pass, it loops until it has run unbroken for so long."""
    overlap: bool
    dawdle_s: float
    fill_s: float
    interval_s: float
    """With `fill_s`, how long the host expects a batch to take."""
    deadline_s: float


class _Times(NamedTuple):
    """As the protocol's BATCH_ROW explains them."""

    is_timed: bool
    is_unbroken: bool
    since: float
    began: float
    ended: float
    unseen_s: float


class Stream:
    """One `run` request.

    Between two batches lie the chores: the answers are collected and reported, and the next batch
    is made ready. They are done while the accelerator works, if they will be over well before it
    ends, and else while it rests. Either way a batch's own time has none of them in it.
    """

    def __init__(
        self, driver: Driver, store: ImageStore, order: Order, send: Callable[..., None]
    ) -> None:
        self._driver, self._store, self._order = driver, store, order
        self._reporter = BatchReporter(send, store)
        self._uncollected: list[tuple[Batch, _Times]] = []
        self._running: tuple[Batch, float] | None = None
        self._requested = time.monotonic()
        self._pass_s: float | None = None
        self._chores_s = {False: 0.0, True: 0.0}
        """Their last time, by whether they had new images to load or new answers to send."""
        self._slowness = 1.0
        """The last batch's time, over what the host expected."""

    def run(self) -> dict[str, Any]:
        try:
            self._loop()
        finally:
            self._collect()
            self._reporter.flush()
        return {"pass_s": self._pass_s}

    def require_in_time(self) -> None:
        """Another thread may ask, while this one is inside a driver that never returns."""
        running = self._running
        if running and time.monotonic() > running[1] + self._order.deadline_s:
            self._store.cancel()
            raise self._hang(running[0])

    def _loop(self) -> None:
        order, loops = self._order, self._order.seconds > 0
        slots = self._driver.reserve(order.batch, slots_wanted(order.total, order.batch, loops))
        self._driver.dawdle_s = order.dawdle_s
        batches = schedule(order.total, order.batch, slots, loops)
        batch: Batch | None = next(batches)
        self._do_chores(batch)
        answered, unbroken_s = 0, 0.0
        since: float | None = None
        gap_had_new_work = False
        while batch and not self._store.cancelled:
            following = next(batches, None)
            overlaps = self._has_time_for_chores(batch, following)
            times = self._run_batch(batch, following, overlaps)
            # A gap that every loop has is part of the stream. A wait for new data is a break in it.
            if since is not None:
                is_long = times.began - since > _TOLERATED_GAP * self._expected_s(batch)
                is_break = gap_had_new_work and is_long
                times = (
                    times._replace(is_unbroken=False) if is_break else times._replace(since=since)
                )
            self._uncollected.append((batch, times))
            answered += batch.images
            if times.is_unbroken:
                unbroken_s += times.ended - times.since
            if answered >= order.total and unbroken_s >= order.seconds:
                return
            gap_had_new_work = not overlaps and self._has_new_work(following)
            if not overlaps:
                self._do_chores(following)
            batch, since = following, times.ended

    def _has_time_for_chores(self, batch: Batch, following: Batch | None) -> bool:
        if not (self._order.overlap and self._driver.runs_alone):
            return False
        chores_s = self._chores_s[self._has_new_work(following)]
        return self._slowness * self._expected_s(batch) > 2 * chores_s + _SPARE_S

    def _has_new_work(self, following: Batch | None) -> bool:
        batches = [following, *(batch for batch, _ in self._uncollected)]
        return any(batch and batch.is_new for batch in batches)

    def _expected_s(self, batch: Batch) -> float:
        return self._order.fill_s + batch.images * self._order.interval_s

    def _run_batch(self, batch: Batch, following: Batch | None, overlaps: bool) -> _Times:
        began = time.monotonic()
        self._running = (batch, began)
        self._driver.start(batch)
        started = time.monotonic()
        if overlaps:
            self._do_chores(following)
        ended, unseen_s, was_seen_running = (
            (started, 0.0, True) if self._driver.blocks else self._wait(batch, began, started)
        )
        self._running = None
        if self._expected_s(batch) > 0:
            self._slowness = (ended - began - unseen_s / 2) / self._expected_s(batch)
        # If it ended during the chores after all, nobody knows when.
        is_timed = was_seen_running or not overlaps
        return _Times(is_timed, is_timed, began, began, ended, unseen_s)

    def _wait(self, batch: Batch, began: float, looked: float) -> tuple[float, float, bool]:
        """Naps shorten as the expected end nears, so that the end is seen within microseconds."""
        expected = began + self._slowness * self._expected_s(batch)
        unseen_s, was_seen_running, deadline = 0.0, False, began + self._order.deadline_s
        while True:
            before = time.monotonic()
            progress = self._driver.poll()
            now = time.monotonic()
            if progress is Progress.RUNNING:
                looked, was_seen_running = before, True
            else:
                unseen_s, looked = unseen_s + now - looked, now
            if progress is Progress.FINISHED:
                return now, unseen_s, was_seen_running
            if self._store.cancelled:
                deadline = min(deadline, now + DRAIN_S)
            if before > deadline:
                raise self._hang(batch)
            nap = abs(expected - now) * _NAP_SHARE
            if self._driver.runs_alone and nap > _SHORTEST_NAP_S:
                time.sleep(min(nap, _LONGEST_NAP_S))

    def _do_chores(self, following: Batch | None) -> None:
        began, size = time.monotonic(), self._driver.input_bytes
        has_new_work = self._has_new_work(following)
        self._collect()
        if following and following.is_new:
            images = self._store.read(
                following.first * size, following.images * size, self._order.stored * size
            )
            if images is None:
                return
            self._driver.load(following.slot, images)
        if following:
            self._driver.prepare(following)
        self._chores_s[has_new_work] = time.monotonic() - began

    def _collect(self) -> None:
        while self._uncollected:
            batch, times = self._uncollected.pop(0)
            self._reporter.add(batch, times, self._driver.collect(batch))
            if self._pass_s is None and batch.first + batch.images >= self._order.total:
                self._reporter.flush()
                self._pass_s = time.monotonic() - self._requested

    def _hang(self, batch: Batch) -> HangError:
        return HangError(
            "hang",
            f"The accelerator hung: the batch of {batch.images} from image "
            f"{batch.first % self._order.stored} got no full answer in "
            f"{self._order.deadline_s:.3g} s; {self._driver.state()}.",
            "Look for a deadlock, such as a shallow FIFO, or a missing TLAST. "
            "If the design is just that slow, raise its `timeout_s`.",
        )


def idle(driver: Driver, seconds: float) -> dict[str, float]:
    """Poll as during a batch, so that the agent's own draw is part of the idle power."""
    began = time.monotonic()
    while time.monotonic() < began + seconds:
        driver.poll()
        if driver.runs_alone or driver.blocks:
            time.sleep(_LONGEST_NAP_S)
    return {"began": began, "ended": time.monotonic()}
