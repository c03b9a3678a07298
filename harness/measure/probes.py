"""Short runs after the stream, which show how far its times can be trusted."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.board.batch_time import TOLERATED_FILL
from harness.board.batches import Answered, Rows, seconds_of
from harness.board.flashed import FlashedDesign

_PROBE_S = 1.0
_MOST_BATCHES = 3
_DAWDLING = 1 / 4


class Probes:
    def __init__(
        self,
        accelerator: FlashedDesign,
        pixels: NDArray[Any],
        on_answers: Callable[[Answered], None],
    ) -> None:
        self._accelerator, self._pixels, self._on_answers = accelerator, pixels, on_answers
        self.seconds = 0.0
        """Of the board's time, all that they have taken."""

    def other_size(self, singles: Rows, stream: Rows) -> Rows | None:
        """Batches of a third size, where the pipeline's fill is large enough to need confirming."""
        batch, batch_s = int(stream["images"].max()), np.median(seconds_of(stream))
        fill_s = np.median(seconds_of(singles)) - batch_s / batch
        if fill_s <= TOLERATED_FILL * batch_s or self._accelerator.capacity <= 2:
            return None
        # Hardware that works on groups is seen at its true slope across a power of two.
        size = batch - (1 << (batch - 2).bit_length() - 1) if batch > 2 else 3
        repeats = _PROBE_S / self._accelerator.batch_time.of(size)
        return self._run(size, int(np.clip(repeats, 1, _MOST_BATCHES)))

    def most_driver_share(self, stream: Rows) -> float:
        """Where the driver starts each image's transfer: how much of the time that can have cost.

        The accelerator may have had work in hand all the while. So the driver is made a quarter
        slower, and the whole of its time can cost at most four times what that does.
        """
        if not self._accelerator.serves_each_image:
            return 1
        size = min(int(stream["images"].max()), self._accelerator.largest_batch)
        dawdle_s = _DAWDLING * stream["unseen_s"].sum() / stream["images"].sum()
        usual_s, slower_s = (seconds_of(self._run(size, 1, each))[0] for each in (0, dawdle_s))
        return float(np.clip((slower_s / usual_s - 1) / _DAWDLING, 0, 1))

    def _run(self, size: int, batches: int, dawdle_s: float = 0) -> Rows:
        count = size * batches
        rows = self._accelerator.stream(
            self._pixels[:count],
            size,
            self._on_answers,
            count=count,
            overlap=False,
            dawdle_s=dawdle_s,
        ).rows
        self.seconds += float(seconds_of(rows).sum())
        return rows
