"""What the harness uses of the Verilog generator: a design's pipeline, sources and simulation."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from harness.config.design import DesignConfig
from harness.designs.kinds.base import Formats
from harness.designs.packing import StreamFormat
from harness.errors import Problems, UsageError
from harness.xnor.network.layers import BinaryNetwork
from harness.xnor.rtl.blueprint import Blueprint, Stream
from harness.xnor.rtl.folder import read_sources
from harness.xnor.rtl.pipeline import Pipeline, plan_pipeline
from harness.xnor.rtl.simulation import Simulation
from harness.xnor.rtl.top import TOP, Sources, verilog_sources
from harness.xnor.rtl.verilator import Model, compile_model

if TYPE_CHECKING:  # a simulated board imports this module, and starts sooner without these
    from harness.designs.design import Design
    from harness.designs.host_side import HostSide

_WIDEST_BEAT_BITS = 1024  # of an AXI DMA


def pipeline_of(
    config: DesignConfig,
    golden: "HostSide",
    formats: Formats,
    other_weights: BinaryNetwork | None = None,
) -> Pipeline:
    """A design that has no `style` gets the paper's pipeline."""
    if not isinstance(golden.network, BinaryNetwork):
        raise UsageError(
            f"The generator takes a chain of binary layers only, and {golden.network}.",
            "Name such a `model`, or remove `style`.",
        )
    return plan_pipeline(
        other_weights or golden.network,
        golden.model_places(formats.input.shape),
        formats.output.values,
        config.style or "paper",
        config.target_fps,
    )


def require_style(name: str, config: DesignConfig) -> None:
    if config.style is None:
        raise UsageError(
            f"Design {name} has no `style`, so the generator makes no RTL for it.",
            'Choose a design of the kind "axi-dma" with `style = "paper"` or `style = "fast"`.',
        )


def blueprint_of(design: "Design", other_weights: BinaryNetwork | None = None) -> Blueprint:
    config, problems = design.config, Problems()
    require_style(design.name, config)
    pipeline = pipeline_of(config, design.golden, design.formats, other_weights)
    beat_bits = design.dmas[0].stream_bits
    given = _stream("input", design.input, beat_bits["out"], problems)
    sent = _stream("output", design.output, beat_bits["in"], problems)
    _check_scores(design, pipeline.layers[-1].layer.fan_in, problems)
    problems.raise_any(f"Design {design.name}: ")

    patterns = np.arange(2**given.value_bits, dtype="<u2")
    input_values = StreamFormat(design.input.type, (1,), 1, 2).unpack(patterns.tobytes())
    return Blueprint(
        pipeline,
        given,
        input_values.ravel().astype(np.int64),
        sent,
        gives_popcounts=config.scores == "popcount",
        ends_packet_at_each_image=config.stream.tlast == "image",
    )


def read_rtl(config: DesignConfig) -> Sources | None:
    return read_sources(config.rtl) if config.rtl else None


def sources_of(design: "Design", blueprint: Blueprint) -> Sources:
    if design.config.rtl and not design.rtl:
        raise UsageError(
            f"`rtl` is {design.config.rtl}, which has no {TOP}.v.",
            "Write it with `harness rtl generate`, or remove `rtl`.",
        )
    return design.rtl or verilog_sources(blueprint)


class CompiledRtl(NamedTuple):
    """A design's Verilog, compiled by Verilator."""

    model: Model
    sources: Sources
    blueprint: Blueprint

    def start(self) -> Simulation:
        return Simulation(*self)


def compile_rtl(design: "Design", other_weights: BinaryNetwork | None = None) -> CompiledRtl:
    blueprint = blueprint_of(design, other_weights)
    sources = sources_of(design, blueprint)
    return CompiledRtl(compile_model(sources), sources, blueprint)


def _stream(side: str, form: StreamFormat, beat_bits: int, problems: Problems) -> Stream:
    per_beat = beat_bits // (8 * form.word_bytes) * form.per_word
    if not per_beat or form.values % per_beat or beat_bits > _WIDEST_BEAT_BITS:
        problems.add(
            f"The generator needs whole values in whole beats of up to {_WIDEST_BEAT_BITS} bits, "
            f"and the {side} has {form.values} values of {form.type.name} in beats of {beat_bits}.",
            f"Change the stream's `{side}_per_beat`.",
        )
    return Stream(beat_bits, form.type.bits, per_beat, form.values)


def _check_scores(design: "Design", fan_in: int, problems: Problems) -> None:
    config, score_type = design.config, design.output.type
    lowest = 0 if config.scores == "popcount" else -fan_in
    if design.skipped_outputs:
        problems.add("The generator sends nothing before the scores.", "Remove `skip_outputs`.")
    if design.golden.reference.units.is_scaled or design.comparison.scores is None:
        problems.add(
            "The generator sends the last layer's integer sums: no class, floats or fixed point.",
            "Give the stream an integer `output`, and remove `answer` and `compare.fraction_bits`.",
        )
    elif lowest < score_type.lowest or fan_in > score_type.highest:
        problems.add(
            f"The scores go from {lowest} to {fan_in}, which {score_type.name} cannot hold.",
            "Give the stream a wider `output` type.",
        )
