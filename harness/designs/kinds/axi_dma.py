"""The kind "axi-dma": any accelerator whose two streams pass through one Xilinx AXI DMA."""

import math
from typing import Any

from harness.config.design import StreamConfig
from harness.designs.handoff import Handoff, Ip
from harness.designs.kinds.base import DmaInterface, Formats, Kind
from harness.designs.packing import DataType, StreamFormat
from harness.errors import Problems, UsageError


class AxiDmaInterface(DmaInterface):
    @property
    def dma(self) -> Ip:
        return self.dmas[0]

    @property
    def largest_transfer(self) -> int:
        parameters = self.dma.parameters
        if parameters.get("c_micro_dma") == "1":  # one burst is all that it can do
            return min(
                int(parameters[f"c_m_axi_{way}_data_width"])
                // 8
                * int(parameters[f"c_{way}_burst_size"])
                for way in ("mm2s", "s2mm")
            )
        return (1 << int(parameters.get("c_sg_length_width", 14))) - 1


class AxiDma(Kind[AxiDmaInterface]):
    agent_driver = "axi_dma:AxiDmaDriver"

    @property
    def is_generated(self) -> bool:
        return self.build_path is None

    def find_interface(self, handoff: Handoff, problems: Problems) -> AxiDmaInterface:
        stream = self.config.stream
        dmas = two_way_dmas(handoff)
        if stream.dma:
            dmas = [dma for dma in dmas if dma is handoff.ip(stream.dma, "`stream.dma`")]
        if len(dmas) != 1:
            usable = ", ".join(dma.name for dma in two_way_dmas(handoff))
            raise UsageError(
                f"`stream.dma` is {stream.dma or 'not set'}; the AXI DMAs with a send and a "
                f"receive channel in {handoff.label} are: {usable or 'none'}.",
                'Name one of them, or drive the design with a class of your own: kind = "python".',
            )
        if dmas[0].parameters.get("c_include_sg") == "1":
            raise UsageError(
                f"{dmas[0].name} is built for scatter-gather, and the `axi-dma` kind uses "
                "simple mode.",
                'Build it without the scatter-gather engine, or use kind = "python".',
            )
        return AxiDmaInterface((dmas[0],))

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
            "window": interface.dma.window,
            "largest_transfer": interface.largest_transfer,
            "tlast": self.config.stream.tlast,
        }


def two_way_dmas(handoff: Handoff) -> list[Ip]:
    dmas = [ip for ip in handoff.ips.values() if ip.type == "axi_dma"]
    return [dma for dma in dmas if {"in", "out"} <= dma.stream_bits.keys()]


def beat_format(
    interface: AxiDmaInterface, stream: StreamConfig, side: str, shape: tuple[int, ...]
) -> StreamFormat:
    """How the values of the "input" or the "output" lie in the beats of the DMA's stream."""
    data_type = DataType.named(getattr(stream, side))
    beat = interface.dma.stream_bits["out" if side == "input" else "in"]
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
            f"The {side} stream of {interface.dma.name} is {beat} bits wide, and an image's "
            f"{values} values of {data_type.name} ({bits} bits each) do not fill whole "
            "beats of it.",
            f"Check the stream's `{side}` and `{side}_per_beat`{padding}.",
        )
    if found.frame_bytes > interface.largest_transfer:
        raise UsageError(
            f"One image's {side} has {found.frame_bytes:,} bytes, and {interface.dma.name} can "
            f"transfer {interface.largest_transfer:,}.",
            "In Vivado, raise the DMA's width of the buffer length register.",
        )
    return found
