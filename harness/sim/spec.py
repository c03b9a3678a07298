"""What a bitstream does. The simulator cannot read that from the bits, so it is told."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.data.layout import InputScale
from harness.designs.handoff import Handoff
from harness.designs.packing import StreamFormat
from harness.designs.wiring import AxiDmaWiring, FinnWiring
from harness.golden.answers import Answers
from harness.golden.graph import Affine
from harness.xnor.network.cycles import Timing
from harness.xnor.network.layers import BinaryNetwork
from harness.xnor.rtl.blueprint import Blueprint
from harness.xnor.rtl.top import Sources
from harness.xnor.rtl.verilator import Model


@dataclass(frozen=True)
class XnorLogic:
    network: BinaryNetwork
    model_order: NDArray[np.intp]
    """For each value of the model's flattened input, its place in the stream."""
    dot_to_output: Affine
    dot_to_model: Affine


@dataclass(frozen=True)
class GoldenLogic:
    """For any model that the XNOR engine does not take. Agreement then tests only the transport."""

    reason: str
    inputs: InputScale
    known_inputs: bytes
    known_answers: Answers


class RtlLogic(NamedTuple):
    """The design's own Verilog, compiled."""

    model: Model
    sources: Sources
    blueprint: Blueprint


@dataclass(frozen=True)
class FabricSpec:
    bitstream_sha256: str
    config: DesignConfig
    handoff: Handoff
    wiring: FinnWiring | AxiDmaWiring | None
    input: StreamFormat
    output: StreamFormat
    image_order: NDArray[np.intp]
    """For each value of a preprocessed image, its place in the stream; shaped like the image."""
    gives_class: bool
    logic: XnorLogic | GoldenLogic | RtlLogic | Literal["user"]
    timing: Timing | None
    clock: tuple[int, float]
    """Which of the processor's clocks drives the accelerator, and by what factor."""

    @property
    def keeps_its_timing(self) -> bool:
        """Verilator takes as long as it takes, and a model of registers answers at once."""
        return self.wiring is not None and not isinstance(self.logic, RtlLogic)
