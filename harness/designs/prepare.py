"""From a design's table to a `Design`, or to a list of all that is wrong with it."""

from collections.abc import Callable

import numpy as np

from harness.config.design import DesignConfig
from harness.data.dataset import Dataset
from harness.data.layout import arrange, image_shape_of
from harness.designs import stand_in
from harness.designs.bitstream import Bitstream, parse_bitstream
from harness.designs.build import Delivered, read_build
from harness.designs.comparison import declared_comparison
from harness.designs.design import Design
from harness.designs.finn_package import FinnWeights
from harness.designs.golden_side import GoldenSide, open_golden_side
from harness.designs.handoff import Handoff, parse_handoff
from harness.designs.hook_files import read_hook_files
from harness.designs.io_shapes import IoShapes
from harness.designs.packing import DataType, StreamFormat
from harness.designs.reports import check_part, read_reports
from harness.designs.wiring import (
    AxiDmaWiring,
    FinnWiring,
    axi_dma_wiring,
    axi_stream_format,
    finn_wiring,
    require_ip,
    two_way_dmas,
)
from harness.errors import Problems, UsageError
from harness.golden.model import OnnxModel
from harness.record.build import BuildReports
from harness.xnor.generated import blueprint_of, pipeline_of
from harness.xnor.network.cycles import Timing, finn_timing
from harness.xnor.network.layers import BinaryNetwork


def prepare_design(
    name: str,
    config: DesignConfig,
    dataset: Dataset,
    check_bitstream: Callable[[Bitstream, Problems], None] = lambda _bitstream, _problems: None,
) -> Design:
    """`check_bitstream` adds what the caller knows against it, such as its boards' parts."""
    problems = Problems()
    golden = reports = wiring = formats = None
    build = read_build(config, problems)
    with problems.gathering():
        hooks = read_hook_files(config)
    with problems.gathering():
        reports = read_reports(config.reports, build.bitstream, build.handoff)
    if build.shapes or not config.package:
        with problems.gathering():
            # One thread, because the answers are computed while a board is being timed.
            golden = open_golden_side(config, dataset, build.shapes, threads=1)
    elif config.model:
        with problems.gathering():
            OnnxModel(config.model)
    if golden and not (config.package or config.bitstream):
        build = _stand_in(name, config, golden)

    if build.bitstream:
        check_bitstream(build.bitstream, problems)
        if reports:
            check_part(reports, build.bitstream, problems)
    if build.handoff:
        with problems.gathering():
            _check_id_register(config, build.handoff)
        with problems.gathering():
            wiring = _wiring(config, build, build.handoff, problems)
    if golden and (wiring or build.shapes or config.kind == "python"):
        with problems.gathering():
            formats = _formats(config, golden, build.shapes, wiring, problems)
            comparison = declared_comparison(config, golden, formats[1])
    if golden and reports:
        with problems.gathering():
            timing = _declared_timing(config, golden, reports)
    if golden and formats and not problems:
        with problems.gathering():
            timing = timing or _generated_timing(config, golden, formats)
    problems.raise_any(f"Design {name}: ")
    assert golden and reports and formats and build.bitstream and build.handoff
    design = Design(
        name, config, golden, comparison, build.bitstream, build.handoff, hooks, wiring,
        *formats, reports, timing,
    )  # fmt: skip
    if config.style:
        blueprint_of(design)  # a simulated board must not run what could not be generated
    return design


def _wiring(
    config: DesignConfig, build: Delivered, handoff: Handoff, problems: Problems
) -> FinnWiring | AxiDmaWiring | None:
    if config.kind == "finn":
        if build.shapes is None or build.weights is None:
            return None
        return finn_wiring(handoff, build.shapes, build.weights, problems)
    if config.kind == "axi-dma":
        return axi_dma_wiring(handoff, config.stream)
    # The user's driver needs no wiring, but a simulated board must know where its streams go.
    dmas = [dma for dma in two_way_dmas(handoff) if config.stream.dma in (None, dma.name)]
    return AxiDmaWiring(dmas[0]) if len(dmas) == 1 else None


def _stream_shapes(config: DesignConfig, golden: GoldenSide) -> tuple[tuple[int, ...], tuple[int]]:
    shape = image_shape_of(golden.image_shape)
    if config.stream.layout == "chw" and len(shape) == 3:
        shape = (shape[2], shape[0], shape[1])
    scores = golden.probe.scores
    if config.stream.answer == "class":
        return shape, (1,)
    return shape, (config.stream.outputs or (1 if scores is None else scores.shape[1]),)


def _formats(
    config: DesignConfig,
    golden: GoldenSide,
    shapes: IoShapes | None,
    wiring: FinnWiring | AxiDmaWiring | None,
    problems: Problems,
) -> tuple[StreamFormat, StreamFormat]:
    if shapes:
        formats = [shapes.input, shapes.output]
    else:
        formats = []
        for side, shape in zip(("input", "output"), _stream_shapes(config, golden), strict=True):
            data_type = DataType.named(getattr(config.stream, side))
            # The user's driver gets and gives plain arrays.
            formats.append(StreamFormat.tight(data_type.widened, shape, 1))
            if config.kind == "axi-dma" and isinstance(wiring, AxiDmaWiring):
                with problems.gathering():
                    formats[-1] = axi_stream_format(wiring, config.stream, side, shape)
    if arrange(np.empty((1, *golden.image_shape)), formats[0].shape) is None:
        problems.add(
            f"The accelerator takes inputs of {formats[0].shape}, "
            f"and the preprocessed images are {golden.image_shape}.",
            "Name the model and dataset that it was built for. A `preprocess` function returns "
            "height x width x channels.",
        )
    return formats[0], formats[1]


def _stand_in(name: str, config: DesignConfig, golden: GoldenSide) -> Delivered:
    """A design that names no build gets one that only a simulated board takes."""
    input_shape, output_shape = _stream_shapes(config, golden)
    formats = [
        StreamFormat.tight(golden.input_type, input_shape, config.stream.input_per_beat or 1),
        StreamFormat.tight(
            DataType.named(config.stream.output), output_shape, config.stream.output_per_beat or 1
        ),
    ]
    widths = [8 * stream.word_bytes for stream in formats]
    if config.style:  # as the Vivado script sets up the DMA, whose streams have no other widths
        widths = [1 << (width - 1).bit_length() for width in widths]
    build = Delivered()
    if config.kind == "finn":
        blocks = stand_in.finn_dmas(*widths)
        build.shapes = IoShapes(formats[0], formats[1], "idma0", "odma0", 0, {}, False)
        build.weights = FinnWeights({}, {})
    else:
        blocks = [stand_in.axi_dma(*widths, name=config.stream.dma or "axi_dma_0")]
    others = {*config.simulation.blocks, *([config.id_register.ip] if config.id_register else [])}
    blocks += map(stand_in.Block, sorted(others - {block.name for block in blocks}))
    # By name alone: a served board then runs what it was started with, as a built design would.
    content = stand_in.stand_in_bitstream(name.encode())
    build.bitstream = parse_bitstream("The bitstream", content)
    build.handoff = parse_handoff("the stand-in .hwh", stand_in.stand_in_handoff(blocks))
    return build


def _check_id_register(config: DesignConfig, handoff: Handoff) -> None:
    """Reading an address that nothing answers can hang the whole board."""
    if register := config.id_register:
        ip = require_ip(handoff, register.ip, "`id_register`")
        if register.offset >= ip.window.size:
            raise UsageError(
                f"`id_register` is at {register.offset:#x}, and {ip.name} has "
                f"{ip.window.size:#x} bytes.",
                "Correct its `offset`.",
            )


def _declared_timing(
    config: DesignConfig, golden: GoldenSide, reports: BuildReports
) -> Timing | None:
    if config.cycles_per_image:
        return Timing(config.cycles_per_image, config.cycles_per_image)
    if cycles := reports.cycles:
        return Timing(max(1, cycles.interval), max(1, cycles.interval, cycles.latency))
    if not config.folding:
        return None
    if not isinstance(network := golden.network, BinaryNetwork):
        raise UsageError(
            f"`folding` gives cycles for a chain of binary layers only, and {network}.",
            "Name the build's `reports`, or set `cycles_per_image`.",
        )
    return finn_timing(network, config.folding)


def _generated_timing(
    config: DesignConfig, golden: GoldenSide, formats: tuple[StreamFormat, StreamFormat]
) -> Timing | None:
    """A binary network behind an AXI DMA is taken for the paper's, if no build says otherwise."""
    is_unbuilt = config.kind == "axi-dma" and config.bitstream is None
    if config.style or (is_unbuilt and isinstance(golden.network, BinaryNetwork)):
        return pipeline_of(config, golden, formats).timing
    return None
