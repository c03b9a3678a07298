"""The kind "python": the user's own driver class gets and returns plain arrays."""

from typing import Any

from harness.designs.dma_channels import default_dma
from harness.designs.handoff import Handoff
from harness.designs.kinds.axi_dma import AxiDmaInterface, beat_format
from harness.designs.kinds.base import Formats, Kind
from harness.errors import Problems, UsageError


class Python(Kind[AxiDmaInterface | None]):
    agent_driver = "user:UserDriver"
    runs_user_code = True

    def find_interface(self, handoff: Handoff, problems: Problems) -> AxiDmaInterface | None:
        """The user's driver needs no DMA, but a simulated board must know where the streams go."""
        for name in self.config.stream.dma:
            handoff.ip(name, "`stream.dma`")
        named = self.config.stream.dma or default_dma(handoff, has_setup=False)
        try:
            return AxiDmaInterface.find(handoff, named)
        except UsageError:
            return None

    def dma_formats(self, interface: AxiDmaInterface | None, formats: Formats) -> Formats:
        if interface is None:
            return formats
        return Formats(
            beat_format(interface, self.config.stream, "input", formats.input.shape),
            beat_format(interface, self.config.stream, "output", formats.output.shape),
        )

    def driver_plan(self, interface: AxiDmaInterface | None, formats: Formats) -> dict[str, Any]:
        return {
            "own_stem": self.build_path and self.build_path.stem,
            "input_type": formats.input.type.container.str,
            "input_shape": formats.input.shape,
            "output_type": formats.output.type.container.str,
            "outputs": formats.output.values,
        }
