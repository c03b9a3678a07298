"""How far a board has come, for progress displays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.board.batches import Rows
from harness.measure.meter import Meter


class Progress(NamedTuple):
    stage: str
    images: int = 0
    total: int | None = None
    fps: float | None = None
    watts: float | None = None
    waits_for_a_lock: bool = False


OnProgress = Callable[[Progress], None]


class StreamProgress:
    """Of a stream that runs at least `images`, for at least `seconds`."""

    def __init__(
        self,
        stage: str,
        images: int,
        on_progress: OnProgress,
        seconds: float = 0,
        meters: Sequence[Meter] = (),
    ) -> None:
        self._stage, self.images, self._seconds = stage, images, seconds
        self._meters, self._on_status = meters, on_progress
        self._done, self._spent_s = 0, 0.0

    def add(self, rows: Rows) -> None:
        self._done += int(rows["images"].sum())
        self._spent_s += float((rows["ended"] - rows["since"]).sum())
        fps = self._done / self._spent_s
        total = max(self.images, self._done, round(self._seconds * fps))
        watts = self._meters[0].latest_w if self._meters else None
        shown_fps = fps if self._seconds else None  # only a timed stream says what the rate is
        self._on_status(Progress(self._stage, self._done, total, shown_fps, watts))
