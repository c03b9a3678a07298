"""An accelerator behind Xilinx's AXI DMA in simple mode.

The registers are driven directly, because pynq's driver spins with no deadline in `start`, `wait`
and `stop`, and flushes the whole buffer again for each image's transfer.
"""

from __future__ import annotations

import time
from typing import Any

from ..protocol import AgentError
from ..schedule import Batch
from .base import BufferedDriver, Progress, write_address

_CONTROL, _STATUS, _ADDRESS, _LENGTH = 0x00, 0x04, 0x18, 0x28
_RUN, _RESET, _HALTED, _IDLE = 1, 4, 1, 2
_ERRORS = {0x10: "internal error", 0x20: "slave error", 0x40: "decode error"}
_WIDEST_BUS_BYTES = 128


class _Channel:
    def __init__(self, registers: Any, base: int) -> None:
        self._registers, self._base = registers, base
        self._busy = False
        self.begun = 0
        """Transfers, in this batch."""
        registers.write(base + _CONTROL, _RUN)

    def transfer(self, address: int, size: int) -> None:
        write_address(self._registers, self._base + _ADDRESS, address)
        self._registers.write(self._base + _LENGTH, size)
        self._busy = True
        self.begun += 1

    def status(self) -> int:
        return int(self._registers.read(self._base + _STATUS))

    def is_free(self, status: int) -> bool:
        """The idle bit is not set before the first transfer."""
        return not self._busy or bool(status & _IDLE)

    def transferred(self) -> int:
        return int(self._registers.read(self._base + _LENGTH))

    def describe(self) -> str:
        status = self.status()
        words = [text for bit, text in {_HALTED: "halted", **_ERRORS}.items() if status & bit]
        return f"{', '.join(words) or ('idle' if self.is_free(status) else 'busy')} ({status:#x})"


class AxiDmaDriver(BufferedDriver):
    def __init__(self, spec: dict[str, Any], _folder: object, _overlay: Any) -> None:
        from pynq import MMIO

        fitting = spec["largest_transfer"] // max(spec["input_bytes"], spec["output_bytes"])
        # Where a transfer holds only one image, either kind of TLAST comes after each image.
        per_image = spec["tlast"] == "image" or fitting == 1
        # Each transfer must start on a bus word, unless the DMA was built to realign.
        super().__init__(
            spec, _WIDEST_BUS_BYTES if per_image else 1, None if per_image else fitting
        )
        self.runs_alone = not per_image
        registers = self._registers = MMIO(*spec["window"])
        self._is_resetting = False
        self._send, self._receive = _Channel(registers, 0x00), _Channel(registers, 0x30)
        self._source = self._target = self._transfers = self._images_each = 0

    def start(self, batch: Batch) -> None:
        self._source = self.inputs[batch.slot].device_address
        self._target = self.outputs[batch.side].device_address
        self._images_each = batch.images if self.runs_alone else 1
        self._transfers = batch.images // self._images_each
        self._send.begun = self._receive.begun = 0
        self._receive_next()
        self._send_next()

    def poll(self) -> Progress:
        sending, receiving = self._send.status(), self._receive.status()
        if (sending | receiving) & sum(_ERRORS):
            raise AgentError(
                "design",
                f"The DMA stopped: {self.state()}.",
                "An internal error in receiving means more output than expected before TLAST: "
                "check the stream's `output`, `outputs` and `tlast`.",
            )
        progress = Progress.RUNNING
        all_sent = self._send.is_free(sending) and self._send.begun == self._transfers
        if self._send.is_free(sending) and not all_sent:
            self._dawdle()
            self._send_next()
            progress = Progress.SERVED
        if not (self._transfers and self._receive.is_free(receiving)):
            return progress
        self._require_whole_answer()
        if self._receive.begun < self._transfers:
            self._dawdle()
            self._receive_next()
            return Progress.SERVED
        if not all_sent:
            return progress
        self._transfers = self._send.begun = 0
        return Progress.FINISHED

    def is_moving_data(self) -> bool:
        """A soft reset lets the bursts under way end, and its bit clears when they have."""
        if not self._is_resetting:
            if all(channel.is_free(channel.status()) for channel in (self._send, self._receive)):
                return False
            self._registers.write(_CONTROL, _RESET)
            self._is_resetting = True
        return bool(self._registers.read(_CONTROL) & _RESET)

    def state(self) -> str:
        send, receive = self._send.describe(), self._receive.describe()
        return f"the send channel is {send}, the receive channel {receive}"

    def _dawdle(self) -> None:
        if self.dawdle_s:
            until = time.monotonic() + self.dawdle_s
            while time.monotonic() < until:  # a sleep would be far too long
                pass

    def _send_next(self) -> None:
        address = self._source + self._send.begun * self.input_row
        self._send.transfer(address, self._images_each * self.input_bytes)

    def _receive_next(self) -> None:
        address = self._target + self._receive.begun * self.output_row
        self._receive.transfer(address, self._images_each * self.output_bytes)

    def _require_whole_answer(self) -> None:
        received, expected = self._receive.transferred(), self._images_each * self.output_bytes
        if received != expected:
            raise AgentError(
                "design",
                f"TLAST ended the accelerator's output after {received} bytes, not {expected}.",
                'It comes after each image: set the stream\'s `tlast = "image"`.'
                if received == self.output_bytes
                else "Check the stream's `output` type and the number of scores.",
            )
