"""A design on a board, as scripts and tests get it."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from harness.board.agent_link import IntruderError
from harness.board.batch_time import BatchTime
from harness.board.flashed import FlashedDesign
from harness.config.values import require_seconds
from harness.errors import SetupError, UsageError
from harness.measure.progress import StreamProgress
from harness.record.result import Settings
from harness.record.target import Target
from harness.session.board_session import BoardSession
from harness.session.golden import Golden
from harness.session.measurement import Measurement
from harness.session.measuring import measure_and_report

_T = TypeVar("_T")
_WORTH_SHOWING_S = 5


class Accelerator:
    """`Board.flash` and the fixture `accelerator` give one.

    It stays valid while its board is locked. After trouble with the rig, or after another design
    has been flashed, it is flashed again when it is next used.
    """

    def __init__(self, session: BoardSession, golden: Golden, settings: Settings) -> None:
        self._session, self._golden, self._settings = session, golden, settings
        self.design = golden.design
        self.design.check_settings(settings)
        self._target = Target(session.name, self.design.name)
        self.clock_mhz = self._use(lambda flashed: flashed.clock_mhz)
        """The clock that was read back from the board."""

    def __repr__(self) -> str:
        clock = f" at {self.clock_mhz:.5g} MHz" if self.clock_mhz else ""
        mark = ", simulated" if self._session.identity.simulated else ""
        return f"<Accelerator {self._target}{clock}{mark}>"

    def infer(self, images: NDArray[Any], *, batch: int | None = None) -> NDArray[Any]:
        """The board's own outputs for preprocessed images: a row of scores, or the class, each."""
        count, batch = len(np.atleast_1d(images)), settings_for(self._settings, batch=batch).batch

        def work(flashed: FlashedDesign) -> NDArray[Any]:
            if flashed.batch_time.of(count) < _WORTH_SHOWING_S:
                return flashed.infer(images, batch=batch)
            progress = StreamProgress("inferring", count, self._session.show)
            return flashed.infer(images, batch=batch, on_rows=progress.add)

        return self._use(work)

    def classify(self, images: NDArray[Any]) -> NDArray[np.int64]:
        """The class of each preprocessed image."""
        return self.design.comparison.classes(self.infer(images))

    def measure(self, *, seconds: float | None = None, batch: int | None = None) -> Measurement:
        """Streams the lab's dataset, holds every figure to its limit and baseline, and stores it.

        `seconds` is the least measuring time, and by default the lab's. `batch` takes the place of
        the design's own, or of the calibrated one. A missed limit shows in `passed`; a hang or
        trouble with the rig is stored too, and then raised.
        """
        seconds = self._session.lab.seconds if seconds is None else seconds
        require_seconds("`seconds`", seconds)
        settings = settings_for(self._settings, batch=batch)
        # A batch that is too large, or a closed board, is refused before it can become a red run.
        self._use(lambda flashed: flashed.require_room_for(settings.batch))
        return measure_and_report(self._session, self._golden, settings, float(seconds))

    def reflash(self) -> None:
        """Loads the design again, which clears all of its state."""
        self._session.forget_flash()
        self._use(lambda _flashed: None)

    @property
    def batch_time(self) -> BatchTime:
        """How long a batch takes, as trial batches have shown."""
        return self._use(lambda flashed: flashed.batch_time)

    @property
    def largest_batch(self) -> int:
        """As many images as take half a second, if the buffers and the DMA hold them."""
        return self._use(lambda flashed: flashed.largest_batch)

    def _use(self, work: Callable[[FlashedDesign], _T]) -> _T:
        def attempt() -> _T:
            flashed = self._session.flashed(self._golden, self._settings)
            try:
                return work(flashed)
            except IntruderError as error:
                # The change may be the caller's own, and another try would undo it in silence.
                # The flash comes now, so that the next test's change is not undone either.
                self._session.forget_flash()
                self._session.flashed(self._golden, self._settings)
                raise SetupError(
                    error.cause,
                    "To run at another clock, set the design's `clock_mhz`, or call "
                    f"`board.flash(NAME, clock_mhz=...)`. If the change was not yours: {error.fix}",
                ) from None

        return self._session.attempt(self._target, attempt)


def settings_for(usual: Settings, **given: float | None) -> Settings:
    try:
        return Settings.model_validate(
            usual.model_dump() | {k: v for k, v in given.items() if v is not None}
        )
    except ValidationError as error:
        wrong = error.errors()[0]
        raise UsageError(
            f"`{wrong['loc'][0]}` cannot be {wrong['input']!r}.", f"{wrong['msg']}."
        ) from None
