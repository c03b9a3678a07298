"""The agent's streaming loop, over a driver in memory and a clock that only the loop moves."""

import random

import numpy as np
import pytest

from harness.agent import streaming
from harness.agent.drivers.base import Progress
from harness.agent.images import ImageStore
from harness.agent.protocol import BATCH_ROW
from harness.agent.streaming import HangError, Order, Stream

IMAGE_S = 0.001


class Bench:
    """The driver, the clock and the host. An image is one byte, and its answer is that byte."""

    input_bytes, runs_alone, blocks = 1, True, False

    def __init__(self, monkeypatch, *, slots=64, load_s=0.0, hangs_at=None, errs_at=None):
        monkeypatch.setattr(streaming, "time", self)
        self._slots, self._load_s, self._hangs_at, self._errs_at = slots, load_s, hangs_at, errs_at
        self._now, self._end, self._started = 0.0, 0.0, 0
        self._inputs, self._outputs, self._running = {}, {}, None
        self.rows, self.answers = np.empty(0, BATCH_ROW), b""

    def stream(self, images, batch, seconds=0.0, overlap=True):
        store, count = ImageStore(), len(images)
        store.append(images)
        order = Order(count, count, batch, seconds, overlap, 0, 0, IMAGE_S, deadline_s=1)
        Stream(self, store, order, self._hear).run()

    def _hear(self, _op, payload, rows):
        heard = np.frombuffer(payload, BATCH_ROW, rows)
        self.rows = np.append(self.rows, heard)
        self.answers += payload[heard.nbytes :]

    def monotonic(self):
        return self._now

    def sleep(self, seconds):
        self._now += seconds

    def reserve(self, _batch, slots):
        return min(slots, self._slots)

    def load(self, slot, images):
        self._inputs[slot] = images
        self._now += self._load_s

    def prepare(self, batch):
        self._outputs[batch.side] = None

    def start(self, batch):
        assert self._running is None
        self._started, self._running = self._started + 1, batch
        hangs = self._started == self._hangs_at
        self._end = np.inf if hangs else self._now + batch.images * IMAGE_S

    def poll(self):
        self._now += 50e-6
        if self._now < self._end:
            return Progress.RUNNING
        # The inputs are read only now, so that a slot that was loaded too early shows.
        batch, self._running = self._running, None
        errs = self._started == self._errs_at
        self._outputs[batch.side] = b"!" * batch.images if errs else self._inputs[batch.slot]
        return Progress.FINISHED

    def collect(self, batch):
        return self._outputs[batch.side]

    def state(self):
        return "the DMA is busy"


@pytest.mark.parametrize("seed", range(20))
def test_each_image_is_answered_in_order_for_as_long_as_was_asked(monkeypatch, seed):
    draw = random.Random(seed)
    images, seconds = draw.randbytes(draw.randint(1, 80)), draw.choice([0, 0.2])
    bench = Bench(monkeypatch, slots=draw.choice([2, 3, 64]), load_s=draw.choice([0, 0.001]))
    bench.stream(images, draw.randint(1, len(images)), seconds, overlap=draw.random() < 0.5)
    assert bench.answers[: len(images)] == images
    unbroken = bench.rows[bench.rows["is_unbroken"]]
    assert (unbroken["ended"] - unbroken["since"]).sum() >= seconds - 1e-9
    assert seconds or bench.rows["images"].sum() == len(images)


@pytest.mark.parametrize("overlap", [True, False])
def test_slow_loading_is_never_timed_as_the_accelerators(monkeypatch, overlap):
    bench = Bench(monkeypatch, load_s=0.05)
    bench.stream(bytes(100), 20, overlap=overlap)
    timed = bench.rows[bench.rows["is_timed"]]
    assert list(timed["ended"] - timed["began"]) == pytest.approx([20 * IMAGE_S] * 5, rel=0.01)


def test_a_loop_sends_only_the_answers_that_changed(monkeypatch):
    bench = Bench(monkeypatch, errs_at=7)
    bench.stream(b"abcdefgh", 4, seconds=0.1)
    assert bench.answers == b"abcdefgh!!!!"
    assert list(np.flatnonzero(bench.rows["has_answers"])) == [0, 1, 6]


def test_a_hang_names_its_batch_and_keeps_the_answers_before_it(monkeypatch):
    bench = Bench(monkeypatch, hangs_at=3)
    with pytest.raises(HangError, match=r"batch of 2 from image 4 .* the DMA is busy"):
        bench.stream(b"abcdefgh", 2)
    assert bench.answers == b"abcd"
