"""What a bitstream does. The simulator cannot read that from the bits, so it is told."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.data.layout import InputScale
from harness.designs.handoff import Handoff
from harness.designs.kinds.base import DmaInterface
from harness.designs.packing import StreamFormat
from harness.golden.answers import Answers, Comparison, Units
from harness.golden.graph import Affine
from harness.timing import Timing
from harness.xnor.binary import BinaryNetwork
from harness.xnor.generated import CompiledRtl


@dataclass(frozen=True)
class XnorLogic:
    network: BinaryNetwork
    model_order: NDArray[np.intp]
    """For each value of the model's flattened input, its place in the stream."""
    dot_to_output: Affine
    dot_to_model: Affine
    units: Units


@dataclass(frozen=True)
class GoldenLogic:
    """For any model that the XNOR engine does not take. Agreement then tests only the transport."""

    reason: str
    inputs: InputScale
    units: Units
    reference_sha256: str
    known_inputs: bytes
    known_answers: Answers


@dataclass(frozen=True)
class FabricSpec:
    bitstream_sha256: str
    config: DesignConfig
    handoff: Handoff
    interface: DmaInterface | None
    input: StreamFormat
    output: StreamFormat
    image_order: NDArray[np.intp]
    """For each value of a preprocessed image, its place in the stream; shaped like the image."""
    comparison: Comparison
    logic: XnorLogic | GoldenLogic | CompiledRtl | Literal["user"]
    timing: Timing | None
    clock: tuple[int, float]
    """Which of the processor's clocks drives the accelerator, and by what factor."""

    @property
    def has_register_model(self) -> bool:
        return self.interface is not None or self.config.simulation.on_write is not None

    @property
    def keeps_its_timing(self) -> bool:
        """False for Verilator, which is far slower, and for `on_write`, which answers at once."""
        return self.interface is not None and not isinstance(self.logic, CompiledRtl)
