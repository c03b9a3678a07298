"""FINN's accelerators: an input and an output DMA, each with Vitis HLS's control register."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..buffers import allocate
from ..protocol import AgentError
from ..schedule import Batch
from .base import BufferedDriver, Progress, write_address

_CONTROL, _ADDRESS, _REPETITIONS = 0x00, 0x10, 0x1C
_START, _DONE, _IDLE = 1, 2, 4


class IodmaDriver(BufferedDriver):
    def __init__(self, spec: dict[str, Any], folder: Path, _overlay: Any) -> None:
        from pynq import MMIO

        for weights in spec["runtime_weights"]:
            _write_runtime_weights(MMIO(*weights["window"]), folder / weights["file"])
        self._weight_streams = []
        for weights in spec["external_weights"]:
            content = np.fromfile(folder / weights["file"], np.uint8)
            buffer = allocate(len(content), spec["reach"])
            buffer[:] = content
            buffer.flush()
            self._weight_streams.append((MMIO(*weights["window"]), buffer, weights["repeats"]))
        super().__init__(spec)
        self._in, self._out = MMIO(*spec["input_window"]), MMIO(*spec["output_window"])

    def start(self, batch: Batch) -> None:
        if not self._out.read(_CONTROL) & _IDLE:
            raise AgentError(
                "design",
                f"The output DMA is not idle before a batch: {self.state()}.",
                "Check the design's clock and reset.",
            )
        for registers, buffer, repeats in self._weight_streams:
            _launch(registers, buffer, batch.images * repeats)
        _launch(self._out, self.outputs[batch.side], batch.images)
        _launch(self._in, self.inputs[batch.slot], batch.images)

    def poll(self) -> Progress:
        is_done = self._out.read(_CONTROL) & _DONE  # reading clears the bit
        return Progress.FINISHED if is_done else Progress.RUNNING

    def is_moving_data(self) -> bool:
        """These DMAs have no reset, so they can only be waited for."""
        dmas = [self._out, self._in, *(registers for registers, *_ in self._weight_streams)]
        return not all(registers.read(_CONTROL) & _IDLE for registers in dmas)

    def state(self) -> str:
        def describe(registers: Any) -> str:
            control = registers.read(_CONTROL)
            return f"{'idle' if control & _IDLE else 'busy'} (control {control:#x})"

        return f"the input DMA is {describe(self._in)}, the output DMA {describe(self._out)}"


def _launch(registers: Any, buffer: Any, repetitions: int) -> None:
    write_address(registers, _ADDRESS, buffer.device_address)
    registers.write(_REPETITIONS, repetitions)
    registers.write(_CONTROL, _START)


def _write_runtime_weights(registers: Any, file: Path) -> None:
    registers.write(0, file.read_bytes())
    for index, word in enumerate(np.fromfile(file, "<u4").tolist()):
        actual = registers.read(4 * index)
        if actual != word:
            raise AgentError(
                "design",
                f"Word {index} of the weights {file.stem} reads back as {actual:#x}, "
                f"not {word:#x}.",
                "Check that runtime_weights/ comes from the same build as the bitstream.",
            )
