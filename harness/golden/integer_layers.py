"""Layers whose inputs and weights are small whole numbers, as 8-bit matrix products.

float32 holds their sums exactly in any order, so the results are the same, several times sooner.
"""

import copy
import math

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper

from harness.golden.graph import Graph, Node
from harness.golden.grids import tensor_grid
from harness.golden.lowering.emitter import NodeWriter

_FIRST_OPSET = 10
_LARGEST = 63  # without VNNI, the sum of two products has to fit 16 bits
_EXACT_IN_FLOAT32 = 2**24


def use_integers(model: onnx.ModelProto, graph: Graph) -> None:
    """`model` is `graph` in standard operators, and is changed in place."""
    opset = next(each.version for each in model.opset_import if not each.domain)
    emit = NodeWriter("integer/", {})
    layers = {node.outputs[0]: node for node in graph.nodes if node.op in ("Conv", "MatMul")}
    for stored in model.graph.node if opset >= _FIRST_OPSET else ():
        node = layers.get(stored.output[0])
        if node and (largest := _largest_input(graph, node)):
            shifted = emit("Cast", emit("Add", node.inputs[0], largest), to=TensorProto.UINT8)
            product = _convolution if node.op == "Conv" else _product
            sums = product(emit, graph, node, shifted, largest)
            emit.nodes.append(
                onnx.helper.make_node("Cast", [sums], stored.output, to=TensorProto.FLOAT)
            )
        else:
            emit.nodes.append(copy.deepcopy(stored))
    if emit.constants:
        del model.graph.node[:]
        model.graph.node.extend(emit.nodes)
        model.graph.initializer.extend(
            numpy_helper.from_array(values, name) for name, values in emit.constants.items()
        )


def _largest_input(graph: Graph, node: Node) -> int | None:
    """None unless the layer is of that kind."""
    weights = graph.constants.get(node.inputs[1])
    if weights is None or weights.dtype != np.float32 or node.inputs[0] in graph.constants:
        return None
    given, is_conv = node.attributes, node.op == "Conv"
    is_plain = (
        len(node.inputs) == 2
        and weights.ndim == (4 if is_conv else 2)
        and not any(given.get("pads", ()))
        and given.get("auto_pad", "NOTSET") == "NOTSET"
        and {given.get("group", 1), *given.get("dilations", ())} == {1}
    )
    grid = tensor_grid(graph, node.inputs[0]) if is_plain else None
    if (
        grid is None
        or (grid.value.scale != 1).any()
        or grid.value.shift.any()
        or (weights % 1).any()
    ):
        return None
    heaviest, fan_in = np.abs(weights).max(), weights[0].size if is_conv else len(weights)
    fits = (
        max(grid.largest, heaviest) <= _LARGEST
        and grid.largest * heaviest * fan_in < _EXACT_IN_FLOAT32
    )
    return math.ceil(grid.largest) if fits else None


def _product(emit: NodeWriter, graph: Graph, node: Node, rows: str, zero: int) -> str:
    return _times(emit, rows, graph.constants[node.inputs[1]], zero)


def _convolution(emit: NodeWriter, graph: Graph, node: Node, images: str, zero: int) -> str:
    weights, (_, channels, height, width) = (
        graph.constants[node.inputs[1]],
        graph.shapes[node.inputs[0]],
    )
    down, across = node.attributes.get("strides", (1, 1))
    pixels = np.arange(height * width).reshape(height, width)
    windows = np.lib.stride_tricks.sliding_window_view(pixels, weights.shape[2:])[::down, ::across]
    by_pixel = emit(
        "Transpose", emit("Reshape", images, np.array([0, channels, -1])), perm=[0, 2, 1]
    )
    rows = emit(
        "Reshape",
        emit("Gather", by_pixel, windows.ravel(), axis=1),
        np.array([-1, weights[0].size]),
    )
    sums = _times(emit, rows, weights.transpose(2, 3, 1, 0).reshape(-1, len(weights)), zero)
    in_place = emit("Reshape", sums, np.array([-1, *windows.shape[:2], len(weights)]))
    return emit("Transpose", in_place, perm=[0, 3, 1, 2])


def _times(emit: NodeWriter, rows: str, matrix: NDArray[np.float32], zero: int) -> str:
    return emit("MatMulInteger", rows, matrix.astype(np.int8), np.array(zero, np.uint8))
