"""From a design to what the simulator has to know of it."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from numpy.typing import NDArray

from harness.config.board import BoardConfig
from harness.data.layout import arrange
from harness.designs.design import Design
from harness.designs.packing import StreamFormat
from harness.errors import UsageError
from harness.golden.answers import Answers
from harness.golden.graph import affine
from harness.golden.last_layer import find_last_layer
from harness.sim.spec import FabricSpec, GoldenLogic, XnorLogic
from harness.usercode import UserFunction
from harness.xnor.binary import BinaryNetwork, with_flipped_weight
from harness.xnor.generated import CompiledRtl, blueprint_of, compile_rtl

KnownAnswers = Callable[[], tuple[NDArray[Any], Answers]]
"""The dataset's pixels and golden answers. It may have to wait for them."""


def require_simulable(design: Design, boards: Iterable[BoardConfig] = ()) -> None:
    if not design.config.fpga:
        return
    simulation = design.config.simulation
    for hook in filter(None, (simulation.compute, simulation.on_write)):
        UserFunction(hook)
    for board in boards:
        if board.fabric == "rtl":
            _rtl_logic(design, board)  # compiled before the run starts, and then in the cache


def describe(design: Design, known: KnownAnswers, board: BoardConfig | None = None) -> FabricSpec:
    assert design.bitstream is not None, "a design with no FPGA needs nothing of the fabric"
    interface = None if design.config.simulation.on_write else design.interface
    formats = design.kind.dma_formats(interface, design.formats)
    source, factor = design.clock_source or ("fclk0", 1.0)
    logic: XnorLogic | GoldenLogic | CompiledRtl | Literal["user"] = "user"
    if board and board.fabric == "rtl":
        logic = _rtl_logic(design, board)
    elif not design.config.simulation.compute:
        logic = _logic(design, formats.input, known)
    return FabricSpec(
        bitstream_sha256=design.bitstream.sha256,
        config=design.config,
        handoff=design.handoff,
        interface=interface,
        input=formats.input,
        output=formats.output,
        image_order=design.golden.image_places(design.input.shape),
        comparison=design.comparison,
        logic=logic,
        timing=design.timing,
        clock=(int(source[-1]), factor),
    )


def _logic(design: Design, stream: StreamFormat, known: KnownAnswers) -> XnorLogic | GoldenLogic:
    golden, reference = design.golden, design.golden.reference
    if isinstance(golden.network, BinaryNetwork):
        assert golden.model is not None
        last = find_last_layer(golden.model.graph)
        assert last is not None
        to_model = last.dot_to_scores
        if design.output.type.is_float:
            to_output = to_model
        elif reference.units.fraction_bits is not None:
            to_output = to_model.then(affine(2.0**reference.units.fraction_bits))
        elif last.sums_to_sent:
            to_output = last.dot_to_sums.then(last.sums_to_sent)
        else:
            is_popcount = reference.units.form(is_binary=last.binary) == "popcount"
            to_output = affine(0.5, last.inputs / 2) if is_popcount else affine()
        # Float scores carry the rounding of the model's own nodes, which only the model has.
        if not (design.output.type.is_float and design.comparison.is_exact):
            model_order = golden.model_places(design.input.shape)
            return XnorLogic(golden.network, model_order, to_output, to_model, reference.units)
    pixels, answers = known()
    arranged = arrange(pixels, stream.shape)
    assert arranged is not None
    reason = (
        "its scores are floats" if isinstance(golden.network, BinaryNetwork) else golden.network
    )
    return GoldenLogic(
        str(reason),
        reference.inputs,
        reference.units,
        reference.sha256,
        stream.pack(arranged),
        answers,
    )


def _rtl_logic(design: Design, board: BoardConfig) -> CompiledRtl:
    config, network = design.config, blueprint_of(design).pipeline.network
    if config.simulation.compute or config.simulation.on_write:
        raise UsageError(
            f'Design {design.name} has `simulation` hooks, and `fabric = "rtl"` runs its Verilog.',
            "Remove the hooks, or the board's `fabric`.",
        )
    if "weight-bit-flip" in board.faults:
        if config.rtl:
            raise UsageError(
                f"The fault weight-bit-flip cannot change design {design.name}'s `rtl` folder.",
                "Remove `rtl`, or change a bit in one of the folder's weights files yourself.",
            )
        network = with_flipped_weight(network)
    logic = compile_rtl(design, network)
    logic.start().close()  # A folder that does not fit is refused here, before any board starts.
    return logic
