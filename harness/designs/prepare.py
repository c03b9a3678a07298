"""From a design's table to a `Design`, or to a list of all that is wrong with it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from harness.cache import files_key
from harness.config.design import DesignConfig
from harness.data.dataset import Dataset
from harness.data.layout import arrange, image_shape_of
from harness.designs import stand_in
from harness.designs.bitstream import Bitstream, parse_bitstream
from harness.designs.build import BuildFiles, check_build
from harness.designs.comparison import declared_comparison
from harness.designs.design import Design
from harness.designs.handoff import NO_HARDWARE, Handoff, parse_handoff
from harness.designs.hook_files import read_hook_files
from harness.designs.host_side import HostSide, open_host_side
from harness.designs.kinds import kind_of
from harness.designs.kinds.base import DmaInterface, Formats, Kind
from harness.designs.metrics import Metrics
from harness.designs.network_file import network_file
from harness.designs.packing import DataType, StreamFormat
from harness.designs.reports import check_part, read_reports
from harness.errors import Problems, UsageError
from harness.record.build import BuildReports
from harness.record.estimates import resources_of
from harness.timing import Timing
from harness.xnor.binary import BinaryNetwork, folded_timing
from harness.xnor.generated import blueprint_of, pipeline_of, read_rtl, sources_of


def prepare_design(
    name: str,
    config: DesignConfig,
    dataset: Dataset,
    check_bitstream: Callable[[Bitstream, Problems], None] = lambda _bitstream, _problems: None,
) -> Design:
    """`check_bitstream` adds what the caller knows against it, such as its boards' parts."""
    problems, kind, build = Problems(), kind_of(config), BuildFiles()
    golden = reports = interface = formats = metrics = None
    if kind.build_path:
        build = kind.read_build(kind.build_path, problems)
        check_build(config, build, problems)
    elif config.sha256 or config.max_age:
        problems.add(
            "`sha256` and `max_age` pin a bitstream, and the design names none.",
            "Give it a `package` or `bitstream`.",
        )
    with problems.gathering():
        hooks = read_hook_files(config)
    with problems.gathering():
        rtl = read_rtl(config)
    with problems.gathering():
        reports = read_reports(config.reports, build.bitstream, build.handoff)
    with problems.gathering():
        # One thread, because the answers are computed while a board is being timed.
        golden = open_host_side(kind, dataset, threads=1)
    if not config.fpga:
        build = BuildFiles(None, NO_HARDWARE)
    elif golden and not kind.build_path:
        build = _stand_in(name, kind, golden)

    if build.bitstream:
        check_bitstream(build.bitstream, problems)
        if reports:
            check_part(reports, build.bitstream, problems)
    if build.handoff:
        with problems.gathering():
            _check_id_register(config, build.handoff)
        with problems.gathering():
            interface = kind.find_interface(build.handoff, problems)
    if golden:
        with problems.gathering():
            formats = _formats(kind, golden, interface, problems)
            comparison = declared_comparison(config, golden, formats.output)
            if config.metrics:
                metrics = Metrics(config, golden, comparison, dataset)
    if golden and reports:
        with problems.gathering():
            timing = _declared_timing(config, golden, reports)
    if golden and formats and not problems:
        with problems.gathering():
            timing = timing or _generated_timing(kind, golden, formats)
            if config.network_file:
                content = network_file(golden, formats.input)
                hooks = hooks.with_file_beside_driver(config.network_file, content)
    problems.raise_any(f"Design {name}: ")
    assert golden and reports and formats and build.handoff
    design = Design(
        name, config, kind, golden, comparison, build.bitstream, build.handoff, hooks, interface,
        *formats, reports, timing, rtl, metrics,
    )  # fmt: skip
    return _tied_to_its_verilog(design) if config.style else design


def _tied_to_its_verilog(design: Design) -> Design:
    """It gets the hash of its Verilog, and the resources that were estimated for that."""
    blueprint = blueprint_of(design)  # a simulated board must not run what could not be generated
    # Without its `rtl` folder, nothing says which Verilog a bitstream was built from.
    if not design.rtl and (design.kind.build_path or design.config.rtl):
        return design
    sha256 = files_key(sources_of(design, blueprint))
    reports = design.reports.model_copy(update={"rtl_sha256": sha256})
    return replace(design, reports=reports.model_copy(update={"resources": resources_of(reports)}))


def _stream_shapes(config: DesignConfig, golden: HostSide) -> tuple[tuple[int, ...], tuple[int]]:
    shape = image_shape_of(golden.image_shape)
    if config.stream.layout == "chw" and len(shape) == 3:
        shape = (shape[2], shape[0], shape[1])
    scores = golden.probe.scores
    answers = config.compare.top_k or (1 if scores is None else scores.shape[1])
    if config.stream.answer == "class":
        return shape, (config.stream.skip_outputs + (config.compare.top_k or 1),)
    return shape, (config.stream.skip_outputs + (config.stream.outputs or answers),)


def _formats(
    kind: Kind[Any], golden: HostSide, interface: DmaInterface | None, problems: Problems
) -> Formats:
    input_shape, output_shape = _stream_shapes(kind.config, golden)
    formats = kind.declared_formats() or Formats(
        StreamFormat.tight(golden.input_type.widened, input_shape, 1),
        StreamFormat.tight(DataType.named(kind.config.stream.output).widened, output_shape, 1),
    )
    if interface:
        formats = kind.stream_formats(interface, formats, problems)
    if arrange(np.empty((1, *golden.image_shape)), formats.input.shape) is None:
        problems.add(
            f"The accelerator takes inputs of {formats.input.shape}, "
            f"and the preprocessed images are {golden.image_shape}.",
            "Name the model and dataset that it was built for. A `preprocess` function returns "
            "height x width x channels.",
        )
    return formats


def _stand_in(name: str, kind: Kind[Any], golden: HostSide) -> BuildFiles:
    """A design that names no build gets one that only a simulated board takes."""
    config = kind.config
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
    blocks = kind.stand_in_dmas(*widths)
    others = {*config.simulation.blocks, *([config.id_register.ip] if config.id_register else [])}
    blocks += map(stand_in.Block, sorted(others - {block.name for block in blocks}))
    # Only the name goes in, so a served board keeps running the design that it was started with.
    content = stand_in.stand_in_bitstream(name.encode())
    handoff = parse_handoff("the stand-in .hwh", stand_in.stand_in_handoff(blocks))
    return BuildFiles(parse_bitstream("The bitstream", content), handoff)


def _check_id_register(config: DesignConfig, handoff: Handoff) -> None:
    """Reading an address that nothing answers can hang the whole board."""
    if register := config.id_register:
        ip = handoff.ip(register.ip, "`id_register`")
        if register.offset >= ip.window.size:
            raise UsageError(
                f"`id_register` is at {register.offset:#x}, and {ip.name} has "
                f"{ip.window.size:#x} bytes.",
                "Correct its `offset`.",
            )


def _declared_timing(
    config: DesignConfig, golden: HostSide, reports: BuildReports
) -> Timing | None:
    if config.cycles_per_image:
        return Timing(config.cycles_per_image, config.cycles_per_image)
    if cycles := reports.cycles:
        return Timing(max(1, cycles.interval), max(1, cycles.interval, cycles.latency))
    return folded_timing(golden.network, config.folding) if config.folding else None


def _generated_timing(kind: Kind[Any], golden: HostSide, formats: Formats) -> Timing | None:
    if kind.config.style or (kind.is_generated and isinstance(golden.network, BinaryNetwork)):
        return pipeline_of(kind.config, golden, formats).timing
    return None
