"""An accelerator's stages and their exact cycle counts. No Verilog is needed for those."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from harness.config.design import Style
from harness.errors import UsageError
from harness.timing import Timing
from harness.xnor.network.layers import BinaryNetwork, Layer
from harness.xnor.rtl.folding import FoldedLayer, as_one_row, foldings, serial_folding

CLOCK_MHZ = 100

# What each of these modules needs beside one cycle for each value.
_RECEIVER_CYCLES, _REORDER_CYCLES, _SENDER_CYCLES = 4, 5, 3


@dataclass(frozen=True, eq=False)
class Levels:
    """The hardware adds codes that start from 0. A code stands for lowest + step x code."""

    lowest: int
    step: int
    bits: int

    @classmethod
    def of(cls, levels: NDArray[np.int16]) -> "Levels":
        lowest = int(levels.min())
        above = levels.astype(np.int64) - lowest
        step = max(1, int(np.gcd.reduce(above)))
        return cls(lowest, step, max(1, (int(above.max()) // step).bit_length()))


BIPOLAR = Levels(lowest=-1, step=2, bits=1)


@dataclass(frozen=True, eq=False)
class Pipeline:
    style: Style
    network: BinaryNetwork
    levels: Levels
    stream_places: NDArray[np.intp] | None
    """For each value of the first layer's input, its place in the stream. None: the same."""
    layers: tuple[FoldedLayer, ...]
    outputs: int

    @property
    def inputs(self) -> int:
        return len(self.network.input_order)

    @property
    def layers_overlap(self) -> bool:
        return self.style == "fast"

    @property
    def stage_cycles(self) -> list[int]:
        return [
            self.inputs + _RECEIVER_CYCLES,
            *[self.inputs + _REORDER_CYCLES] * (self.stream_places is not None),
            *(layer.cycles for layer in self.layers),
            self.outputs + _SENDER_CYCLES,
        ]

    @property
    def timing(self) -> Timing:
        stages, in_turn = self.stage_cycles, sum(layer.cycles for layer in self.layers)
        if self.layers_overlap:
            return Timing(max(stages), sum(stages))
        # Neighbours share one bank, so they take turns. Images still come and go beside the layers.
        return Timing(max(in_turn, *map(sum, itertools.pairwise(stages))), sum(stages))


def fps_at_clock(cycles_per_image: int) -> float:
    return CLOCK_MHZ * 1e6 / cycles_per_image


def plan_pipeline(
    network: BinaryNetwork,
    model_places: NDArray[np.intp],
    outputs: int,
    style: Style,
    target_fps: float | None,
) -> Pipeline:
    """`model_places` has, for each value of the model's flat input, its place in the stream."""
    first, *others = network.layers
    places = model_places[network.input_order]
    if first.input_shape[:2] == (1, 1):  # dense: its weights can be put in the stream's order
        first = replace(first, weights=first.weights[..., places.argsort()])
        first, places = as_one_row(first, 1), np.sort(places)
    levels = Levels.of(network.levels)
    layers = [(first, levels.bits), *((layer, BIPOLAR.bits) for layer in others)]
    if style == "paper":
        folded = [serial_folding(*each) for each in layers]
    else:
        assert target_fps is not None
        folded = [_cheapest(*each, CLOCK_MHZ * 1e6 / target_fps) for each in layers]
    if folded[0].layer.kernel == folded[0].layer.input_shape[:2]:
        # Its reads never overlap, so no value need be stored twice.
        folded[0] = replace(folded[0], layer=as_one_row(first, folded[0].lanes))
    in_order = np.array_equal(places, np.arange(len(places)))
    pipeline = Pipeline(
        style, network, levels, None if in_order else places, tuple(folded), outputs
    )
    best_fps = fps_at_clock(pipeline.timing.interval)
    if target_fps and best_fps < target_fps:
        raise UsageError(
            f"`target_fps` is {target_fps:,.0f}, and the generator reaches {int(best_fps):,} fps "
            f"with this network at {CLOCK_MHZ} MHz. In one cycle, a stream carries one value and "
            "a layer reads at most one row of its kernel.",
            f"Set `target_fps` to {int(best_fps)} or less.",
        )
    return pipeline


def _cheapest(layer: Layer, value_bits: int, most_cycles: float) -> FoldedLayer:
    """Or the quickest, if none is quick enough."""
    return min(
        foldings(layer, value_bits), key=lambda each: (max(each.cycles, most_cycles), each.cost)
    )
