"""The contents of an accelerator's ROMs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.record.result import MemoryPlace
from harness.xnor.rtl.blueprint import Blueprint
from harness.xnor.rtl.folding import FoldedLayer
from harness.xnor.rtl.memories import Table, rom_place
from harness.xnor.rtl.pipeline import Levels


def address_bits(depth: int) -> int:
    return max(1, (depth - 1).bit_length())


def table_of(rows: NDArray[Any], field_bits: int) -> Table:
    """A word for each row, with the row's first field in the lowest bits."""
    fields = np.asarray(rows, np.int64).reshape(len(rows), -1, 1)
    return (fields >> np.arange(field_bits) & 1).astype(np.uint8).reshape(len(rows), -1)


def levels_table(blueprint: Blueprint) -> Table:
    network, levels = blueprint.pipeline.network, blueprint.pipeline.levels
    # TERNARY has a pattern that stands for no value.
    seen = network.levels.take(blueprint.input_values - network.lowest_input, mode="clip")
    return table_of((seen.astype(np.int64) - levels.lowest) // levels.step, levels.bits)


def weights_table(folded: FoldedLayer) -> Table:
    """A word for each pass and step, which holds neuron after neuron. A 1 stands for +1."""
    signs = _by_pass(folded, folded.layer.weights.reshape(-1, folded.steps, folded.lanes) > 0)
    return table_of(signs.swapaxes(1, 2).reshape(folded.passes * folded.steps, -1), 1)


def weight_place(layer: str, folded: FoldedLayer, channel: int, column: int) -> MemoryPlace:
    """Of that weight of a filter, in the files of `weights_table`."""
    (turn, neuron), (step, lane) = divmod(channel, folded.neurons), divmod(column, folded.lanes)
    size = folded.passes * folded.steps, folded.neurons * folded.lanes
    word, bit = turn * folded.steps + step, neuron * folded.lanes + lane
    return rom_place(f"{layer}_weights.mem", *size, word, bit)


def threshold_place(layer: str, folded: FoldedLayer, channel: int) -> MemoryPlace:
    """Of that filter's threshold, in the files of `thresholds_table`."""
    turn, neuron = divmod(channel, folded.neurons)
    size = folded.passes, folded.neurons * folded.sum_bits
    return rom_place(f"{layer}_thresholds.mem", *size, turn, neuron * folded.sum_bits)


def thresholds_table(folded: FoldedLayer, levels: Levels) -> Table:
    """A neuron adds the largest code less the code, where a dot product would subtract."""
    assert folded.layer.thresholds is not None
    weights = folded.layer.weights.reshape(folded.layer.filters, -1).astype(np.int64)
    inverted = (weights < 0).sum(1) * (2**levels.bits - 1)
    dot_at_zero_sum = levels.lowest * weights.sum(1) - levels.step * inverted
    least_sums = -((dot_at_zero_sum - folded.layer.thresholds) // levels.step)
    return table_of(_by_pass(folded, least_sums.clip(0, folded.largest_sum + 1)), folded.sum_bits)


def needs_all_table(folded: FoldedLayer, pool: int) -> Table:
    return table_of(_by_pass(folded, folded.layer.pools[pool].needs_all), 1)


def _by_pass(folded: FoldedLayer, by_filter: NDArray[Any]) -> NDArray[Any]:
    spare = folded.passes * folded.neurons - len(by_filter)
    padded = np.pad(by_filter, [(0, spare)] + [(0, 0)] * (by_filter.ndim - 1))
    return padded.reshape(folded.passes, folded.neurons, *by_filter.shape[1:])
