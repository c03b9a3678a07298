"""The agent's reports of a stream, as answers to check and times to work out figures from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.agent.protocol import BATCH_ROW, Message
from harness.designs.design import Design
from harness.errors import RigError

Rows = NDArray[np.void]
"""Of the protocol's BATCH_ROW."""


def seconds_of(rows: Rows) -> NDArray[np.float64]:
    return np.asarray(rows["ended"] - rows["began"])


class Answered(NamedTuple):
    images: NDArray[np.intp]
    """Their places among the images that were sent."""
    outputs: NDArray[Any]
    times: int = 1
    """How often the board gave exactly these."""


class BatchReader:
    """Of one `run` request, whose pass has `count` images, of which `stored` are distinct."""

    def __init__(
        self,
        board: str,
        design: Design,
        stored: int,
        count: int,
        on_answers: Callable[[Answered], None],
    ) -> None:
        self._board, self._design, self._on_answers = board, design, on_answers
        self._output = design.output
        self._stored, self._count = stored, count
        self._rows = bytearray()
        self._first_answers: dict[tuple[int, int], Answered] = {}
        self._answered = 0

    def read(self, event: Message) -> Rows:
        rows = np.frombuffer(event.payload, BATCH_ROW, event.fields["rows"])
        with_answers, at = rows[rows["has_answers"]], rows.nbytes
        if len(event.payload) != at + with_answers["images"].sum() * self._output.frame_bytes:
            raise self._miscounted()
        for first, images in with_answers[["first", "images"]].tolist():
            if self._answered < self._count:
                if first != self._answered:
                    raise self._miscounted()
                self._answered += images
            end = at + images * self._output.frame_bytes
            places = np.arange(first, first + images) % self._stored
            answered = Answered(places, self._design.unpack_outputs(event.payload[at:end]))
            self._first_answers.setdefault((first, images), answered)
            self._on_answers(answered)
            at = end
        self._rows += rows.tobytes()
        return rows

    def finish(self) -> Rows:
        """Hands on the answers that the board found equal to a batch's first ones."""
        if self._answered != self._count:
            raise self._miscounted()
        rows = np.frombuffer(self._rows, BATCH_ROW)
        repeats = rows[["first", "images"]][~rows["has_answers"]]
        for batch, times in zip(*np.unique(repeats, return_counts=True), strict=True):
            if (answered := self._first_answers.get(batch.item())) is None:
                raise self._miscounted()
            self._on_answers(answered._replace(times=int(times)))
        return rows

    def _miscounted(self) -> RigError:
        return RigError(
            f"{self._board}'s answers lose count after {self._answered} of {self._count} images.",
            "Run again. If it repeats, report it as a fault of the harness.",
        )
