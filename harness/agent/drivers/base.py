"""What the streaming loop needs of a driver, and the buffers that the DMA drivers share."""

from __future__ import annotations

import enum
from contextlib import suppress
from typing import Any, Protocol

import numpy as np

from ..buffers import OutOfCmaError, allocate
from ..protocol import AgentError
from ..schedule import Batch
from ..system import memory_bytes

_LARGEST_BUFFER = 32 << 20
_MOST_INPUT_BYTES = 64 << 20
_UNWRITTEN = 0xA5


class Progress(enum.Enum):
    RUNNING = enum.auto()
    SERVED = enum.auto()
    """The accelerator had come to need the driver, and goes on now."""
    FINISHED = enum.auto()


class Driver(Protocol):
    """A batch is loaded once. Then, each time that it runs: prepare, start, poll and collect."""

    input_bytes: int
    largest_batch: int
    runs_alone: bool
    """A batch that has been started needs nothing more, so the agent may sleep or do its chores."""
    blocks: bool
    """`start` returns only when the batch has ended, if ever."""
    dawdle_s: float
    """A wait before each further transfer of a batch, by which the host learns what they cost."""

    def reserve(self, batch: int, slots: int) -> int:
        """Makes room for that many batches, or for fewer but at least two. Returns how many."""

    def load(self, slot: int, images: bytes) -> None: ...

    def prepare(self, batch: Batch) -> None: ...

    def start(self, batch: Batch) -> None: ...

    def poll(self) -> Progress:
        """Never blocks. With nothing started, it reads the hardware as it would during a batch."""

    def collect(self, batch: Batch) -> bytes: ...

    def is_moving_data(self) -> bool:
        """Whether a DMA may still read or write memory. Where it can be told to stop, it is."""

    def state(self) -> str:
        """For the message about a hang."""


class BufferedDriver:
    """An input buffer for each slot and two output buffers, with a row for each image."""

    runs_alone, blocks, dawdle_s = True, False, 0.0

    def __init__(
        self, spec: dict[str, Any], row_alignment: int = 1, most_images: int | None = None
    ) -> None:
        """`most_images` is the DMA's own limit on a batch."""
        self.input_bytes, self.output_bytes = spec["input_bytes"], spec["output_bytes"]
        self.input_row, self.output_row = (
            -(-size // row_alignment) * row_alignment
            for size in (self.input_bytes, self.output_bytes)
        )
        self._input_reach = spec["reach"]
        self._output_reach = spec.get("output_reach", self._input_reach)
        # CmaFree says little, since the page cache borrows from the pool and gives back on demand.
        # The pool may be in pieces, so the inputs take a quarter of it at most, as do the outputs.
        pool = memory_bytes("CmaTotal") or 4 * _MOST_INPUT_BYTES
        self._room = min(_MOST_INPUT_BYTES, pool // 4)
        largest_buffer = min(_LARGEST_BUFFER, self._room // 2)
        fitting = max(1, largest_buffer // max(self.input_row, self.output_row))
        # The host plans by the largest batch, so its buffers are kept until the next flash.
        self.largest_batch, self._kept = self._try_and_halve(min(fitting, most_images or fitting))
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self._reserved = 0

    def reserve(self, batch: int, slots: int) -> int:
        size = batch * self.input_row
        if batch != self._reserved:
            self.inputs, self.outputs = map(list, self._kept)
            self._reserved = batch
            # pynq may flush all of a buffer for any part of it, so a small batch gets small ones.
            if batch <= self.largest_batch // 2:
                with suppress(OutOfCmaError):
                    self.inputs, self.outputs = self._allocate_pairs(batch)
        with suppress(AgentError):  # with fewer slots, the loops just have fewer images
            while len(self.inputs) < min(slots, self._room // size):
                self.inputs.append(allocate(size, self._input_reach))
        return min(slots, len(self.inputs))

    def load(self, slot: int, images: bytes) -> None:
        rows = np.frombuffer(images, np.uint8).reshape(-1, self.input_bytes)
        _rows(self.inputs[slot], self.input_row)[: len(rows), : self.input_bytes] = rows
        self.inputs[slot][: len(rows) * self.input_row].flush()

    def prepare(self, batch: Batch) -> None:
        """Else a DMA that writes nothing would pass with the answers of an earlier loop."""
        answers = self._answers(batch)
        np.asarray(answers)[:] = _UNWRITTEN
        answers.flush()

    def collect(self, batch: Batch) -> bytes:
        answers = self._answers(batch)
        answers.invalidate()
        return bytes(_rows(answers, self.output_row)[:, : self.output_bytes].tobytes())

    def _try_and_halve(self, batch: int) -> tuple[int, tuple[list[Any], list[Any]]]:
        """Only an attempt shows how much of the pool other programs have left."""
        while batch > 1:
            with suppress(OutOfCmaError):
                return batch, self._allocate_pairs(batch)
            batch //= 2
        return 1, self._allocate_pairs(1)

    def _allocate_pairs(self, batch: int) -> tuple[list[Any], list[Any]]:
        inputs = [allocate(batch * self.input_row, self._input_reach) for _ in range(2)]
        return inputs, [allocate(batch * self.output_row, self._output_reach) for _ in range(2)]

    def _answers(self, batch: Batch) -> Any:
        return self.outputs[batch.side][: batch.images * self.output_row]


def write_address(registers: Any, offset: int, address: int) -> None:
    """Both halves, always: a stale high word would send the DMA astray."""
    registers.write(offset, int(address) & 0xFFFFFFFF)
    registers.write(offset + 4, int(address) >> 32)


def _rows(buffer: Any, width: int) -> Any:
    return np.asarray(buffer).reshape(-1, width)
