"""How a model's float scores follow from the integers that an accelerator emits.

Hardware stops at the last layer's sums. The scale and shift after them are read from the model's
own nodes and never fitted to a board's answers, because a fit would absorb real faults.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from harness.golden.answers import ScoreForm
from harness.golden.graph import RESHAPING_OPS, Affine, Graph, Node, affine, datatype_range
from harness.golden.grids import sums_grid, tensor_grid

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
    levels_to_dot: Affine
    """From the dot products with levels that count from 0, which no step of FINN's changes."""
    sums_to_sent: Affine | None = None
    """The integer scales and shifts after it that FINN has made hardware layers of."""
    is_bipolar_quantiser: bool = False
    """The model ends in a quantiser whose codes are -1 and +1."""

    @property
    def dot_to_scores(self) -> Affine:
        return self.dot_to_sums.then(self.sums_to_scores)

    def to_sums(self, form: ScoreForm) -> Affine:
        if self.sums_to_sent:
            return affine(1 / self.sums_to_sent.scale, self.sums_to_sent.undo(np.zeros(1)))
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
    built: Affine | None = None
    while node := graph.producer(tensor):
        if (step := graph.affine_of(node)) is not None:
            flat = Affine(*(np.broadcast_to(p, graph.shapes[tensor])[0].ravel() for p in step))
            tail = flat.then(tail)
            if built or (node.in_hardware and datatype_range(graph.datatypes.get(tensor))):
                built = flat.then(built or affine())
        elif node.op not in _ORDER_KEEPING_OPS and not _is_trivial_transpose(graph, node):
            last = _describe(graph, node, tail)
            return last and replace(last, sums_to_sent=built)
        tensor = graph.data_input(node)
    return None


def _is_trivial_transpose(graph: Graph, node: Node) -> bool:
    return node.op == "Transpose" and sum(n > 1 for n in graph.shapes[node.inputs[0]][1:]) <= 1


def _describe(graph: Graph, node: Node, tail: Affine) -> LastLayer | None:
    # FINN's streamlining turns a convolution into a product that is followed by a Transpose.
    linear = (node.op == "Transpose" and graph.producer(node.inputs[0])) or node
    is_transposed = linear is not node
    if linear.op == "Wrap":  # The sums are what an accumulator that is too narrow keeps of them.
        linear = graph.producer(linear.inputs[0]) or linear
    tensor, layer = node.outputs[0], graph.linear_of(linear)
    if layer is None:  # a model that ends in a quantiser has that one's codes as its integers
        grid = tensor_grid(graph, tensor)
        return grid and LastLayer(
            tensor, grid.value, tail, 0, False, grid.levels, is_bipolar_quantiser=grid.bipolar
        )
    if (grid := sums_grid(graph, linear)) is None:
        return None

    def for_each_score(per_channel: NDArray[np.float64]) -> NDArray[np.float64]:
        shape = graph.shapes[linear.outputs[0]]
        later_axes = len(shape) - 2 if linear.op == "Conv" else 0
        values = np.broadcast_to(per_channel.reshape(-1, *[1] * later_axes), shape)
        if is_transposed:
            values = values.transpose(node.attributes.get("perm"))
        return np.ravel(values[0])

    value, levels = grid.value, grid.levels
    if len(layer.weights) != np.prod(graph.shapes[tensor][1:]):  # It gives a feature map.
        value, levels = (Affine(*map(for_each_score, each)) for each in (value, levels))
    return LastLayer(tensor, value, tail, layer.weights[0].size, grid.bipolar, levels)
