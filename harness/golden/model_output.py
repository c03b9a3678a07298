"""What a model's graph says about its output: a class, the best few classes, or a feature map."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from harness.data.layout import long_axes
from harness.golden.graph import RESHAPING_OPS, Graph, Node
from harness.golden.last_layer import score_tensor

_CHANNELS_FIRST_OPS = ("Conv", "ConvTranspose", "MaxPool", "AveragePool", "DepthToSpace")
_CLASSIFIER_OPS = ("TopK", "ArgMax", "Softmax", "LogSoftmax")


class OutputForm(NamedTuple):
    shape: tuple[int, ...] = ()
    """Of one input's scores."""
    unflattened: tuple[int, ...] = ()
    """Their shape before the model flattens them, if it does."""
    is_channels_first: bool = False
    """It is known that the first axis of `unflattened` holds the channels."""
    top_k: int | None = None
    """How many of the best classes the model names, where it ends in TopK."""
    picks_a_class: bool = False

    @property
    def is_feature_map(self) -> bool:
        return len(long_axes(self.shape)) > 1


def describe_output(graph: Graph) -> OutputForm:
    scores = score_tensor(graph)
    shape = unflattened = graph.shapes[scores][1:]
    for node in _upstream(graph, scores):
        before = graph.shapes[graph.data_input(node)][1:]
        keeps_order = node.op in RESHAPING_OPS or graph.affine_of(node) is not None
        if len(long_axes(unflattened)) > 1 or not keeps_order:
            break
        if math.prod(before) == math.prod(shape):
            unflattened = before
    moving = RESHAPING_OPS | {"Cast"}
    last = next((node for node in _upstream(graph, graph.output) if node.op not in moving), None)
    top_k = None
    if last and last.op == "TopK" and last.attributes.get("largest", 1):
        top_k = math.prod(graph.shapes[graph.output][1:])
    picks_a_class = last is not None and last.op in _CLASSIFIER_OPS
    return OutputForm(shape, unflattened, _is_channels_first(graph, scores), top_k, picks_a_class)


def _is_channels_first(graph: Graph, tensor: str) -> bool:
    for node in _upstream(graph, tensor):
        if node.op == "Transpose":
            order = list(node.attributes.get("perm", ()))
            return order[1:2] == [len(order) - 1]
        if node.op in _CHANNELS_FIRST_OPS or graph.linear_of(node):
            return node.op in _CHANNELS_FIRST_OPS
    return False


def _upstream(graph: Graph, tensor: str) -> Iterator[Node]:
    """The nodes that lead to the tensor, the nearest first."""
    while (node := graph.producer(tensor)) and set(node.inputs) - graph.constants.keys():
        yield node
        tensor = graph.data_input(node)
