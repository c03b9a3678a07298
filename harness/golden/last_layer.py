"""How a model's float scores follow from the integers that an accelerator emits.

Hardware stops at the last layer's sums. The scale and shift after them are read from the model's
own nodes and never fitted to a board's answers, because a fit would absorb real faults.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.golden.answers import ScoreForm
from harness.golden.graph import RESHAPING_OPS, Affine, Graph, Node, affine
from harness.golden.grids import residual_grid, signed_codes, sums_grid, tensor_grid

_ORDER_KEEPING_OPS = RESHAPING_OPS | {"Softmax", "LogSoftmax", "Cast"}
_CLASS_OPS = ("TopK", "ArgMax")


@dataclass(frozen=True)
class LastLayer:
    sums: str
    """The tensor that the layer computes."""
    dot_to_sums: Affine
    """From the integer dot products to that tensor."""
    sums_to_scores: Affine
    inputs: int
    binary: bool
    """Its weights and inputs are all -1 or +1, so a popcount says as much as the dot product."""
    is_bipolar_quantiser: bool = False
    """The model ends in a quantiser whose codes are -1 and +1."""

    @property
    def dot_to_scores(self) -> Affine:
        return self.dot_to_sums.then(self.sums_to_scores)

    def to_sums(self, form: ScoreForm) -> Affine:
        to_dot = affine(2, -self.inputs) if form == "popcount" else affine()
        return to_dot.then(self.dot_to_sums)


def score_tensor(graph: Graph) -> str:
    """The model's output, or the scores behind it where it ends by picking a class."""
    tensor = graph.output
    while (node := graph.producer(tensor)) and node.op in _ORDER_KEEPING_OPS:
        tensor = node.inputs[0]
    return node.inputs[0] if node and node.op in _CLASS_OPS else graph.output


def find_last_layer(graph: Graph) -> LastLayer | None:
    """None unless the model ends in a quantised layer, followed only by scales and shifts."""
    tensor, tail = score_tensor(graph), affine()
    while node := graph.producer(tensor):
        if (step := graph.affine_of(node)) is not None and not signed_codes(graph, node):
            flat = (np.broadcast_to(part, graph.shapes[tensor])[0].ravel() for part in step)
            tail = Affine(*flat).then(tail)
        elif node.op not in _ORDER_KEEPING_OPS and not _is_trivial_transpose(graph, node):
            return _describe(graph, node, tail)
        tensor = graph.data_input(node)
    return None


def _is_trivial_transpose(graph: Graph, node: Node) -> bool:
    return node.op == "Transpose" and sum(n > 1 for n in graph.shapes[node.inputs[0]][1:]) <= 1


def _describe(graph: Graph, node: Node, tail: Affine) -> LastLayer | None:
    # FINN's streamlining turns a convolution into a product that is followed by a Transpose.
    linear = (node.op == "Transpose" and graph.producer(node.inputs[0])) or node
    tensor, layer = node.outputs[0], graph.linear_of(linear)
    if layer is None:  # a model that ends in a quantiser has that one's codes as its integers
        grid = tensor_grid(graph, tensor) or residual_grid(graph, node)
        return grid and LastLayer(
            tensor, grid.value, tail, 0, binary=False, is_bipolar_quantiser=grid.bipolar
        )
    if (grid := sums_grid(graph, linear)) is None:
        return None

    def for_each_score(per_channel: NDArray[np.float64]) -> NDArray[np.float64]:
        shape = graph.shapes[linear.outputs[0]]
        later_axes = len(shape) - 2 if linear.op == "Conv" else 0
        values = np.broadcast_to(per_channel.reshape(-1, *[1] * later_axes), shape)
        if linear is not node:
            values = values.transpose(node.attributes.get("perm"))
        return np.ravel(values[0])

    value = grid.value
    if len(layer.weights) != np.prod(graph.shapes[tensor][1:]):  # It gives a feature map.
        value = Affine(*map(for_each_score, value))
    return LastLayer(tensor, value, tail, layer.weights[0].size, grid.bipolar)
