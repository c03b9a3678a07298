"""The integer grids on which a quantised layer's weights, inputs and sums lie."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.data.layout import InputScale
from harness.golden.graph import LEVEL_KEEPING_OPS, Affine, Graph, Node, affine, integer_range

QUANTISERS = ("BipolarQuant", "Quant", "IntQuant", "MultiThreshold")
_UNCHANGED = affine()


class Grid(NamedTuple):
    value: Affine
    """Of the integer that hardware holds."""
    largest: float
    """That integer's magnitude."""
    bipolar: bool
    """It is -1 or +1, or a sum of products of such."""
    levels: Affine = _UNCHANGED
    """To that integer, from the one that results if each quantiser counts its levels from 0."""


def tensor_grid(graph: Graph, tensor: str, inputs: InputScale | None = None) -> Grid | None:
    """Back to the quantiser that made the tensor, or to the board's input. One grid for it all."""
    after = affine()
    while node := graph.producer(tensor):
        step = graph.affine_of(node)
        if step is not None and not any(map(np.ptp, step)):
            after = affine(step.scale.flat[0], step.shift.flat[0]).then(after)
        elif node.op in QUANTISERS:
            grid = _quantiser_grid(graph, node)
            return grid and grid._replace(value=grid.value.then(after))
        elif node.op not in LEVEL_KEEPING_OPS:
            return None
        tensor = graph.data_input(node)
    if inputs is None or not np.isfinite(inputs.board).all():
        return None
    return Grid(affine(inputs.scale, inputs.shift).then(after), max(map(abs, inputs.board)), False)


def sums_grid(graph: Graph, node: Node, inputs: InputScale | None = None) -> Grid | None:
    """Per output, from the integer dot product to what the linear node computes."""
    if (layer := graph.linear_of(node)) is None:
        return None
    weights = layer.weights.reshape(len(layer.weights), -1)
    fan_in = weights.shape[1]
    if node.op == "XnorPopcountMatMul":
        return Grid(affine(0.5, fan_in / 2), fan_in, True, affine(2, fan_in - 2 * weights.sum(1)))
    step, source = _weight_step(graph, node, weights), tensor_grid(graph, node.inputs[0], inputs)
    if step is None or source is None:
        return None
    signed = (weights / step[:, None]).round()
    codes, levels = np.abs(signed), affine(source.levels.scale, signed.sum(1) * source.levels.shift)
    value = affine(step * source.value.scale, layer.bias + weights.sum(1) * source.value.shift)
    bipolar = source.bipolar and bool((codes == 1).all())
    return Grid(value, codes.sum(1).max() * source.largest, bipolar, levels)


def quantiser_range(graph: Graph, node: Node) -> tuple[float, float]:
    if "codes" in node.attributes:  # a QCDQ quantiser may clip to any range
        lowest, highest = node.attributes["codes"]
        return lowest, highest
    signed, narrow = (bool(node.attributes.get(name, 1)) for name in ("signed", "narrow"))
    return integer_range(
        float(graph.constants[node.inputs[3]].flat[0]), signed=signed, narrow=narrow
    )


def _quantiser_grid(graph: Graph, node: Node) -> Grid | None:
    if any(name not in graph.constants for name in node.inputs[1:]):
        return None
    first, *others = (graph.constants[name] for name in node.inputs[1:])
    if node.op == "MultiThreshold":
        scale, bias = node.attributes.get("out_scale", 1), node.attributes.get("out_bias", 0)
        largest = max(abs(bias), abs(bias + scale * first.shape[1]))
        if scale % 1 or bias % 1:
            return Grid(affine(scale, bias), first.shape[1], bipolar=False)
        return Grid(
            affine(), largest, (scale, bias, first.shape[1]) == (2, -1, 1), affine(scale, bias)
        )
    zero_point = others[0] if others else np.zeros(1)
    if np.ptp(first) or np.ptp(zero_point):
        return None
    value = affine(first.flat[0], -zero_point.flat[0] * first.flat[0])
    if node.attributes.get("gives_codes"):
        value = affine()
    if graph.is_bipolar_quantiser(node):
        return Grid(value, 1, True, affine(2, -1))
    codes = quantiser_range(graph, node)
    return Grid(value, max(map(abs, codes)), False, affine(1, codes[0]))


def _weight_step(
    graph: Graph, layer: Node, weights: NDArray[np.float64]
) -> NDArray[np.float64] | None:
    """Per output, the value of one integer step of its weights."""
    tensor = layer.inputs[1]
    while (node := graph.producer(tensor)) and node.op in LEVEL_KEEPING_OPS:
        tensor = node.inputs[0]
    quantised = node and node.op in ("Quant", "IntQuant", "BipolarQuant", "DequantizeLinear")
    scale = graph.constants[node.inputs[1]].ravel() if node and quantised else np.ones(1)
    if len(scale) not in (1, len(weights)):
        return None
    step = np.broadcast_to(scale, len(weights)).astype(np.float64)
    codes = weights / step[:, None]
    return step if np.abs(codes - codes.round()).max() < 1e-3 else None
