"""Choosing a FINN folding, and writing it as FINN's builder reads it."""

import math
from collections.abc import Sequence
from typing import Any

from harness.errors import UsageError
from harness.xnor.network.cycles import LayerCycles, has_window, layer_cycles, legal_lanes
from harness.xnor.network.layers import Layer

_Lanes = tuple[int, int]


def fewest_lanes(layers: Sequence[Layer], most_cycles: float) -> list[_Lanes]:
    """The folding with the least sum of PE x SIMD whose estimate, stalls included, is that fast.

    A layer's stall depends on the layer before it alone, so the best chain ending in each choice
    is all that has to be kept.
    """
    chains: list[list[_Lanes]] = [[]]
    for count, layer in enumerate(layers, 1):
        longer = []
        for choice in _choices(layer):
            tried = ([*chain, choice] for chain in chains)
            fast = [c for c in tried if layer_cycles(layers[:count], c)[-1].interval <= most_cycles]
            longer += [min(fast, key=_lanes)] if fast else []
        if not (chains := longer):
            widest = layer_cycles(layers, [(each.filters, each.fan_in) for each in layers])
            raise UsageError(
                f"No folding takes only {most_cycles:,.0f} cycles an image: with every lane it is "
                f"{max(each.interval for each in widest):,}.",
                "Lower --target-fps, or raise --clock-mhz.",
            )
    return min(chains, key=_lanes)


def _lanes(folding: Sequence[_Lanes]) -> int:
    return sum(map(math.prod, folding))


def _choices(layer: Layer) -> list[_Lanes]:
    """Of pairs with equal lanes, the one with the widest SIMD: each PE costs an accumulator."""
    pes, simds = legal_lanes(layer)
    return list({pe * simd: (pe, simd) for simd in simds for pe in pes}.values())


def finn_config(layers: Sequence[Layer], cycles: Sequence[LayerCycles]) -> dict[str, Any]:
    """Nodes that it leaves out keep FINN's default, which takes all channels at once."""
    config: dict[str, Any] = {"Defaults": {}}
    bound, windows = max(each.busy for each in cycles), 0
    for number, (layer, each) in enumerate(zip(layers, cycles, strict=True)):
        if has_window(layer):
            if _serial_window_cycles(layer) > bound:
                config[f"ConvolutionInputGenerator_rtl_{windows}"] = {"parallel_window": 1}
            windows += 1
        config[f"MVAU_hls_{number}"] = {"PE": each.pe, "SIMD": each.simd}
        windows += len(layer.pools)
    return config


def _serial_window_cycles(layer: Layer) -> int:
    """FINN's sliding window gives one pixel of the kernel per cycle, unless it is parallel."""
    (rows, columns), width, (out_rows, out_columns, _) = (
        layer.kernel,
        layer.input_shape[1],
        layer.sums_shape,
    )
    per_row = max(out_columns * rows * columns, layer.stride[1] * width)
    return (rows - 1) * width + columns + out_rows * per_row
