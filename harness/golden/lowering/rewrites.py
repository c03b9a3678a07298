"""Operators that other nodes can stand for."""

import onnx
from onnx import helper

from harness.golden.graph import Node
from harness.golden.lowering.tensors import Tensors


def identity(tensors: Tensors, node: Node) -> list[onnx.NodeProto]:
    return [helper.make_node("Identity", node.inputs[:1], node.outputs[:1], node.name)]


def channels_last(tensors: Tensors, node: Node) -> list[onnx.NodeProto]:
    """The standard operator between transposes. A convolution's weights are channels-last too."""
    rank, result = len(tensors.shape(node.inputs[0])), node.outputs[0]
    to_first, to_last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
    inputs, nodes = list(node.inputs), []
    for at in range(2 if node.op == "Conv" else 1):
        inputs[at] = f"{result}/channels-first-{at}"
        nodes.append(helper.make_node("Transpose", [node.inputs[at]], [inputs[at]], perm=to_first))
    attributes = node.attributes
    if node.op == "BatchNormalization":  # its other attributes come and go with the opset
        attributes = {"epsilon": attributes.get("epsilon")}
    computed = f"{result}/channels-first"
    return [
        *nodes,
        helper.make_node(node.op, inputs, [computed], node.name, **attributes),
        helper.make_node("Transpose", [computed], [result], perm=to_last),
    ]
