"""The kind "finn": a deploy folder from FINN, driven through its own input and output DMAs."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from harness.designs.bitstream import parse_bitstream
from harness.designs.build import BuildFiles
from harness.designs.finn_package import FinnPackage, FinnWeights
from harness.designs.handoff import Handoff, Ip, parse_handoff
from harness.designs.io_shapes import IoShapes
from harness.designs.kinds.base import DmaInterface, Formats, Kind, RuntimeWeights, weights_file
from harness.designs.stand_in import Block, finn_dmas
from harness.errors import Problems, UsageError

_SAME_BUILD = "Take the driver, the weights, the .bit and the .hwh from one build."


class WeightStream(NamedTuple):
    dma: Ip
    content: bytes
    repeats: int
    """Per image."""


@dataclass(frozen=True)
class FinnInterface(DmaInterface):
    """Its DMAs are the input's, the output's, and then one for each stream of weights."""

    weight_streams: tuple[WeightStream, ...] = ()

    @property
    def weights(self) -> dict[str, bytes]:
        return super().weights | {each.dma.name: each.content for each in self.weight_streams}


class Finn(Kind[FinnInterface]):
    agent_driver = "iodma:IodmaDriver"
    binary_scores = "popcount"

    @property
    def build_path(self) -> Path | None:
        return self.config.package

    @cached_property
    def _package(self) -> FinnPackage:
        assert self.config.package is not None
        return FinnPackage(self.config.package, self.config.bitstream)

    def read_build(self, path: Path, problems: Problems) -> BuildFiles:
        build = BuildFiles()
        with problems.gathering():
            _ = self._package.weights  # so that damaged weights are listed even without a .hwh
        with problems.gathering():
            bitstream, handoff = self._package.bitstream_and_handoff()
            with problems.gathering():
                build.bitstream = parse_bitstream(str(bitstream), bitstream.read())
            build.handoff = parse_handoff(str(handoff), handoff.read())
        return build

    def declared_formats(self) -> Formats | None:
        if self.build_path is None:
            return None
        return Formats(self._package.shapes.input, self._package.shapes.output)

    def stand_in_dmas(self, input_bits: int, output_bits: int) -> list[Block]:
        return finn_dmas(input_bits, output_bits)

    def find_interface(self, handoff: Handoff, problems: Problems) -> FinnInterface:
        if self.build_path is None:
            return FinnInterface((handoff.ip("idma0"), handoff.ip("odma0")))
        return _checked_interface(handoff, self._package.shapes, self._package.weights, problems)

    def driver_plan(self, interface: FinnInterface, formats: Formats) -> dict[str, Any]:
        return {
            "input_window": interface.dmas[0].window,
            "output_window": interface.dmas[1].window,
            "runtime_weights": [
                {"window": window, "file": weights_file(name)}
                for name, window, _ in interface.runtime_weights
            ],
            "external_weights": [
                {"window": dma.window, "file": weights_file(dma.name), "repeats": repeats}
                for dma, _, repeats in interface.weight_streams
            ],
        }


def _checked_interface(
    handoff: Handoff, shapes: IoShapes, weights: FinnWeights, problems: Problems
) -> FinnInterface:
    dmas = [handoff.ip(name, "The driver") for name in (shapes.input_dma, shapes.output_dma)]
    sides = (("input", shapes.input, dmas[0], "out"), ("output", shapes.output, dmas[1], "in"))
    for side, stream, dma, port in sides:
        bits = dma.stream_bits.get(port)
        if bits is not None and bits != 8 * stream.word_bytes:
            problems.add(
                f"The {side} stream of {dma.name} is {bits} bits wide in {handoff.label}, and the "
                f"driver packs words of {8 * stream.word_bytes} bits ({stream.word_bytes} bytes: "
                f"{stream.per_word} x {stream.type.name}).",
                f"{_SAME_BUILD} If they are, FINN's driver missed the real folding: rebuild it.",
            )
    if shapes.has_runtime_weights and not weights.runtime:
        problems.add(
            "The design needs runtime weights, and runtime_weights/ has no .dat.", _SAME_BUILD
        )
    if shapes.external_weights not in (None, len(weights.external)):
        problems.add(
            f"The design streams {shapes.external_weights} sets of external weights, "
            f"and runtime_weights/ has {len(weights.external)} .npy files.",
            _SAME_BUILD,
        )
    runtime, streams = [], []
    for (partition, layer), content in weights.runtime.items():
        with problems.gathering():
            runtime.append(_runtime_weights(handoff, partition, layer, content))
    for name, content in weights.external.items():
        with problems.gathering():
            dma = handoff.ip(name, f"runtime_weights/{name}.npy")
            # A convolution reads its weights again for each output pixel.
            shape = shapes.external_weight_shapes.get(name, [])
            streams.append(
                WeightStream(dma, content, math.prod(shape[1:3]) if len(shape) == 4 else 1)
            )
    for ip in handoff.ips.values():  # FINN's own driver passes over these, and computes rubbish
        filled = {each.window for each in runtime} | {each.dma.window for each in streams}
        is_finns = ip.name.startswith(("StreamingDataflowPartition_", "idma"))
        if is_finns and ip not in dmas and not filled & set(ip.windows.values()):
            problems.add(
                f"{ip.name} takes weights, and runtime_weights/ has none for it.", _SAME_BUILD
            )
    return FinnInterface((*dmas, *(each.dma for each in streams)), tuple(runtime), tuple(streams))


def _runtime_weights(
    handoff: Handoff, partition: int, layer: int, content: bytes
) -> RuntimeWeights:
    name = f"{partition}_{layer}"
    ip = handoff.ip(f"StreamingDataflowPartition_{partition}", f"The weight file {name}")
    # Up to v0.9 each layer has an interface of its own; later the partition has one.
    window = ip.windows.get(f"s_axilite_{layer}") or (ip.window if len(ip.windows) == 1 else None)
    if window is None or len(content) > window.size:
        raise UsageError(
            f"{ip.name} has no window for the {len(content):,} bytes of the weight file {name}.",
            _SAME_BUILD,
        )
    return RuntimeWeights(name, window, content)
