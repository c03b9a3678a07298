"""The hardware layers that carry, join or combine streams value by value."""

import operator
from collections.abc import Callable

import numpy as np
from onnx import helper

from harness.golden.lowering.emitter import CannotLowerError
from harness.golden.lowering.hardware.layer import Layer

CARRIERS = ("CheckSum", "IODMA", "StreamingDataWidthConverter", "StreamingFIFO", "TLastMarker")
"""The layers that change no value."""

_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "Add": operator.add,
    "Max": max,
    "Mul": operator.mul,
    "Sub": operator.sub,
}
OPERATIONS = (*_ARITHMETIC, "AbsDiff")

_FIRST_OPSET_WITH_K_AS_INPUT = 10


def carry(layer: Layer) -> str:
    name = layer.node.inputs[0]
    # An output DMA declares bytes whatever they hold, and a label is no float.
    is_opaque = layer.node.op.startswith("IODMA") or layer.bounds(name) is None
    return name if is_opaque else layer.read()


def reshape(layer: Layer) -> str:
    return layer.reshaped(layer.read(), tuple(layer.attributes["out_shape"][1:]))


def concat(layer: Layer) -> str:
    known = [bounds for name in layer.node.inputs if (bounds := layer.bounds(name))]
    bounds = (np.min(known), np.max(known)) if len(known) == len(layer.node.inputs) else None
    return layer.add("Concat", *layer.node.inputs, bounds=bounds, axis=len(layer.shape()) - 1)


def elementwise(op: str, layer: Layer) -> str:
    result = _combined(layer, op, _operand(layer, 0, "lhs_dtype"), _operand(layer, 1, "rhs_dtype"))
    return layer.held_in(result, layer.declared("out_dtype"), "output")


def of_two_streams(op: str | None, layer: Layer) -> str:
    """FINN derives the output's type from those of the inputs, so it never overflows."""
    left, right = (layer.read(at, f"inputDataType{at}") for at in (0, 1))
    return _combined(layer, op or layer.attributes["eltwiseOp"], left, right)


def channelwise(layer: Layer) -> str:
    function = layer.attributes.get("Func", "cmp_le")
    if function not in ("add", "mul"):
        raise CannotLowerError(f"its function {function} is unknown")
    parameters = layer.constant(1).astype(np.float32).ravel()
    name = f"{layer.node.outputs[0]}/parameters"
    layer.tensors.stored[name] = parameters
    result = _combined(layer, function.title(), layer.read(), name)
    return layer.held_in(result, layer.declared("outputDataType"), "output")


def label_select(layer: Layer) -> str:
    """Of equal scores the lowest label comes first, in the hardware as in ONNX."""
    scores, count, axis = layer.read(), layer.attributes["K"], len(layer.shape()) - 1
    if count == 1:
        return layer.add("ArgMax", scores, axis=axis)
    if layer.tensors.opset < _FIRST_OPSET_WITH_K_AS_INPUT:
        raise CannotLowerError("it selects several labels, in a file of an opset before 10")
    k, best, labels = (f"{layer.node.outputs[0]}/{part}" for part in ("k", "best", "labels"))
    layer.tensors.stored[k] = np.array([count], np.int64)
    layer.add_node(
        helper.make_node("TopK", [scores, k], [best, labels], layer.node.name, axis=axis)
    )
    return labels


def _operand(layer: Layer, at: int, attribute: str) -> str:
    name = layer.node.inputs[at]
    return name if layer.tensors.is_constant(name) else layer.read(at, attribute)


def _combined(layer: Layer, op: str, left: str, right: str) -> str:
    if op == "AbsDiff":
        difference = _combined(layer, "Sub", left, right)
        bounds = layer.bounds(difference)
        return layer.add("Abs", difference, bounds=bounds and (0, max(map(abs, bounds))))
    corners = [
        _ARITHMETIC[op](a, b) for a in layer.bounds(left) or () for b in layer.bounds(right) or ()
    ]
    return layer.add(op, left, right, bounds=(min(corners), max(corners)) if corners else None)
