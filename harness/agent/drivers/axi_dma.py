"""An accelerator between a send and a receive channel, of one AXI DMA or of two.

The registers are driven directly, because pynq's driver spins with no deadline in `start`, `wait`
and `stop`, flushes the whole buffer again for each image's transfer, and with scatter-gather
writes its descriptors one by one inside the time that is being measured.
"""

from __future__ import annotations

import time
from typing import Any

from ..protocol import AgentError
from ..schedule import Batch
from .axi_dma_channels import ANY_ERROR, RECEIVE, SEND, Channel, open_channel
from .base import BufferedDriver, Progress
from .descriptors import WIDEST_BUS_BYTES, Packets


class AxiDmaDriver(BufferedDriver):
    """A batch is one packet in each direction, or with `tlast = "image"` one for each image."""

    def __init__(self, spec: dict[str, Any], _folder: object, _overlay: Any) -> None:
        self._send = open_channel(spec["send"], SEND)
        self._receive = open_channel(spec["receive"], RECEIVE)
        sides = [(self._send, spec["input_bytes"]), (self._receive, spec["output_bytes"])]
        fitting = min(channel.most_bytes() // size for channel, size in sides)
        if not fitting:
            raise AgentError(
                "design",
                "One image needs more of the DMA's descriptors than a batch can have.",
                "In Vivado, raise the DMA's width of the buffer length register.",
            )
        # Where a packet holds only one image, either kind of TLAST comes after each image.
        self._per_image = spec["tlast"] == "image" or fitting == 1
        if self._per_image:
            limits = (channel.most_packets(size) for channel, size in sides)
            super().__init__(spec, WIDEST_BUS_BYTES, min(filter(None, limits), default=None))
        else:
            super().__init__(spec, 1, fitting)
        self.runs_alone = not self._per_image or all(each.has_scatter_gather for each, _ in sides)
        is_one_dma = spec["send"]["window"] == spec["receive"]["window"]
        self._one_of_each_dma = [self._send] if is_one_dma else [self._send, self._receive]
        self._is_running = self._awaits_answers = self._is_resetting = False

    def prepare(self, batch: Batch) -> None:
        super().prepare(batch)
        source, target = self.inputs[batch.slot], self.outputs[batch.side]
        self._send.stage(self._packets(source, batch, self.input_bytes, self.input_row))
        self._receive.stage(self._packets(target, batch, self.output_bytes, self.output_row))

    def start(self, _batch: Batch, /) -> None:
        self._is_running = self._awaits_answers = True
        self._receive.start()
        self._send.start()

    def poll(self) -> Progress:
        send, receive = self._send, self._receive
        # In this order, a batch that is seen to have been received is also seen to have been sent.
        receiving, sending = receive.status(), send.status()
        if (sending | receiving) & ANY_ERROR:
            raise AgentError(
                "design",
                f"The DMA stopped: {self.state()}.",
                "An internal error in receiving means more output than expected before TLAST: "
                "check the stream's `output`, `outputs` and `tlast`. After a slave or decode "
                "error, check that each of the DMA's memory ports is mapped to the DDR.",
            )
        if not self._is_running:
            return Progress.RUNNING
        progress = Progress.RUNNING
        all_sent = send.is_idle(sending) and not send.has_more_to_start()
        if send.is_idle(sending) and not all_sent:
            progress = self._serve(send)
        if self._awaits_answers and receive.is_idle(receiving) and receive.has_received():
            # To read a long chain takes time, so that is left to `collect` where all looks well.
            if not (all_sent and receive.has_scatter_gather):
                self._require_whole_answers()
            if receive.has_more_to_start():
                return self._serve(receive)
            self._awaits_answers = False
        if self._awaits_answers or not all_sent:
            return progress
        self._is_running = False
        return Progress.FINISHED

    def collect(self, batch: Batch) -> bytes:
        self._require_whole_answers()
        return super().collect(batch)

    def is_moving_data(self) -> bool:
        """A soft reset lets the bursts under way end, and its bit clears when they have."""
        if not self._is_resetting:
            if all(channel.is_idle(channel.status()) for channel in (self._send, self._receive)):
                return False
            for channel in self._one_of_each_dma:
                channel.reset()
            self._is_resetting = True
        return any(channel.is_resetting() for channel in self._one_of_each_dma)

    def state(self) -> str:
        send, receive = self._send.describe(), self._receive.describe()
        return f"the send channel is {send}, the receive channel {receive}"

    def _packets(self, buffer: Any, batch: Batch, image_bytes: int, row: int) -> Packets:
        if self._per_image:
            return Packets(int(buffer.device_address), batch.images, image_bytes, row)
        return Packets(int(buffer.device_address), 1, batch.images * image_bytes, 0)

    def _serve(self, channel: Channel) -> Progress:
        if self.dawdle_s:
            until = time.monotonic() + self.dawdle_s
            while time.monotonic() < until:  # a sleep would be far too long
                pass
        channel.start_next()
        return Progress.SERVED

    def _require_whole_answers(self) -> None:
        wrong = self._receive.wrong_packet()
        if wrong is None:
            return
        expected, received = wrong
        if received is None:
            cause = f"No TLAST came with the last of the {expected} bytes that were expected."
        else:
            cause = f"TLAST ended the accelerator's output after {received} bytes, not {expected}."
        raise AgentError(
            "design",
            cause,
            'It comes after each image: set the stream\'s `tlast = "image"`.'
            if received == self.output_bytes
            else "Check the stream's `output` type and the number of scores.",
        )
