"""What tests get for a board and its accelerator. They stay valid when the rig reconnects."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.board.flashed import FlashedDesign
from harness.measure.progress import StreamProgress
from harness.session.rig import Rig

_WORTH_SHOWING_S = 5


class BoardHandle:
    """Has everything that `harness.board.connection.Board` has."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self._description = rig, repr(rig.board())

    def __repr__(self) -> str:
        return self._description

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._rig.board(), name)


class AcceleratorHandle:
    """Has everything that `harness.board.flashed.Accelerator` has."""

    def __init__(
        self, rig: Rig, design: str, showing: Callable[[], AbstractContextManager[object]]
    ) -> None:
        """Within `showing`, the rig's progress can be seen."""
        self._rig, self._design, self._showing = rig, design, showing
        self._description = repr(rig.accelerator(design))

    def __repr__(self) -> str:
        return self._description

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._rig.use(self._design, attrgetter(name))

    def infer(self, images: NDArray[Any], *, batch: int | None = None) -> NDArray[Any]:
        count = len(np.atleast_1d(images))

        def work(flashed: FlashedDesign) -> NDArray[Any]:
            if flashed.batch_time.of(count) < _WORTH_SHOWING_S:
                return flashed.infer(images, batch=batch)
            with self._showing():
                progress = StreamProgress("inferring", count, self._rig.on_status)
                return flashed.infer(images, batch=batch, on_rows=progress.add)

        return self._rig.use(self._design, work)

    def classify(self, images: NDArray[Any]) -> NDArray[Any]:
        return self._rig.accelerator(self._design).design.comparison.classes(self.infer(images))

    def reflash(self) -> None:
        self._rig.accelerator(self._design, reflash=True)
