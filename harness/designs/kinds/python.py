"""The kind "python": the user's own driver class gets and returns plain arrays."""

from typing import Any

from harness.designs.handoff import Handoff
from harness.designs.kinds.axi_dma import AxiDmaInterface, beat_format, two_way_dmas
from harness.designs.kinds.base import Formats, Kind
from harness.errors import Problems


class Python(Kind[AxiDmaInterface | None]):
    agent_driver = "user:UserDriver"
    runs_user_code = True

    def find_interface(self, handoff: Handoff, problems: Problems) -> AxiDmaInterface | None:
        """The user's driver needs no DMA, but a simulated board must know where the streams go."""
        dmas = [dma for dma in two_way_dmas(handoff) if self.config.stream.dma in (None, dma.name)]
        return AxiDmaInterface((dmas[0],)) if len(dmas) == 1 else None

    def dma_formats(self, interface: AxiDmaInterface | None, formats: Formats) -> Formats:
        if interface is None:
            return formats
        return Formats(
            beat_format(interface, self.config.stream, "input", formats.input.shape),
            beat_format(interface, self.config.stream, "output", formats.output.shape),
        )

    def driver_plan(self, interface: AxiDmaInterface | None, formats: Formats) -> dict[str, Any]:
        return {
            "input_type": formats.input.type.container.str,
            "input_shape": formats.input.shape,
            "output_type": formats.output.type.container.str,
            "outputs": formats.output.values,
        }
