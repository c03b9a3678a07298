"""The kind "axi-dma": any accelerator whose two streams pass through Xilinx's AXI DMA."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

from harness.config.design import StreamConfig
from harness.designs.dma_channels import DmaChannel, default_dma, find_channels
from harness.designs.handoff import Handoff
from harness.designs.kinds.base import DmaInterface, Formats, Kind
from harness.designs.packing import DataType, StreamFormat
from harness.errors import Problems, UsageError


@dataclass(frozen=True)
class AxiDmaInterface(DmaInterface):
    send: DmaChannel = field(kw_only=True)
    receive: DmaChannel = field(kw_only=True)

    @classmethod
    def find(cls, handoff: Handoff, named: tuple[str, ...]) -> Self:
        send, receive = find_channels(handoff, named)
        send.require_drivable()
        receive.require_drivable()
        dmas = (send.dma,) if send.dma is receive.dma else (send.dma, receive.dma)
        return cls(dmas, send=send, receive=receive)


class AxiDma(Kind[AxiDmaInterface]):
    agent_driver = "axi_dma:AxiDmaDriver"

    @property
    def is_generated(self) -> bool:
        return self.build_path is None

    def find_interface(self, handoff: Handoff, problems: Problems) -> AxiDmaInterface:
        named = self.config.stream.dma or default_dma(handoff, has_setup=bool(self.config.setup))
        return AxiDmaInterface.find(handoff, named)

    def stream_formats(
        self, interface: AxiDmaInterface, plain: Formats, problems: Problems
    ) -> Formats:
        formats = plain._asdict()
        for side in formats:
            with problems.gathering():
                formats[side] = beat_format(
                    interface, self.config.stream, side, formats[side].shape
                )
        return Formats(**formats)

    def driver_plan(self, interface: AxiDmaInterface, formats: Formats) -> dict[str, Any]:
        return {
            "send": interface.send.driver_plan(),
            "receive": interface.receive.driver_plan(),
            "reach": interface.send.reach,
            "output_reach": interface.receive.reach,
            "tlast": self.config.stream.tlast,
        }


def beat_format(
    interface: AxiDmaInterface, stream: StreamConfig, side: str, shape: tuple[int, ...]
) -> StreamFormat:
    """How the values of the "input" or the "output" lie in the beats of the DMA's stream."""
    data_type = DataType.named(getattr(stream, side))
    channel = interface.send if side == "input" else interface.receive
    beat = channel.stream_bits
    per_beat: int | None = getattr(stream, f"{side}_per_beat")
    values, bits = math.prod(shape), data_type.bits
    if per_beat is None and bits % 8 == 0 and (beat % bits == 0 or bits % beat == 0):
        found = StreamFormat.tight(data_type, shape, 1)
        # TKEEP can cut a packet's last beat short, but an image cannot start inside a beat.
        fits = stream.tlast == "image" or 8 * found.frame_bytes % beat == 0
    else:
        per_beat = per_beat or max(1, beat // bits)
        found = StreamFormat(data_type, shape, per_beat, beat // 8)
        fits = per_beat * bits <= beat and values % per_beat == 0
    if not fits:
        padding = ", and count padding scores in `outputs`" if side == "output" else ""
        raise UsageError(
            f"The {side} stream of {channel.dma.name} is {beat} bits wide, and an image's "
            f"{values} values of {data_type.name} ({bits} bits each) do not fill whole "
            "beats of it.",
            f"Check the stream's `{side}` and `{side}_per_beat`{padding}.",
        )
    if found.frame_bytes > channel.largest_transfer and not channel.has_scatter_gather:
        raise UsageError(
            f"One image's {side} has {found.frame_bytes:,} bytes, and {channel.dma.name} can "
            f"transfer {channel.largest_transfer:,}.",
            "In Vivado, raise the DMA's width of the buffer length register.",
        )
    return found
