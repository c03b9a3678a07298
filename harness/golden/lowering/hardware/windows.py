"""The hardware layers that cut windows from a feature map, pad it or pool it."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import helper

from harness.golden.graph import Node
from harness.golden.lowering.emitter import CannotLowerError, Emitter
from harness.golden.lowering.hardware.layer import HARDWARE, Layer
from harness.golden.lowering.hardware.streams import CARRIERS
from harness.golden.stored_graph import StoredNode

GENERATORS = ("ConvolutionInputGenerator", "ConvolutionInputGenerator1D")

_FIRST_OPSET_WITH_AXES_AS_INPUT = {"ReduceSum": 13, "ReduceMax": 18}


def generator(layer: Layer) -> str:
    """A depthwise one reorders its values for the next layer's folding, which undoes that."""
    return layer.move(
        "Im2Col",
        layer.read(),
        kernel_size=_pair(layer.attributes["ConvKernelDim"]),
        stride=_pair(layer.attributes["Stride"]),
        dilations=_pair(layer.attributes.get("Dilation", 1)),
    )


def down_sampler(layer: Layer) -> str:
    stride = _pair(layer.attributes["Stride"])
    return layer.move("Im2Col", layer.read(), kernel_size=[1, 1], stride=stride)


def padding(layer: Layer) -> str:
    values, amounts = layer.read(), layer.attributes["Padding"]
    bounds = layer.bounds(values)
    bounds = bounds and (min(bounds[0], 0), max(bounds[1], 0))
    return layer.add(
        "Im2Col", values, bounds=bounds, kernel_size=[1, 1], stride=[1, 1], pad_amount=amounts
    )


def streaming_max_pool(layer: Layer) -> str:
    given, size = layer.attributes, _pair(layer.attributes["PoolDim"])
    if 1 in size and layer.shape()[1] == 1:  # a signal's window lies along its one long axis
        size = sorted(size)
    return layer.move(
        "MaxPoolNHWC",
        layer.read(),
        kernel_shape=size,
        strides=_pair(given.get("Stride", size)),
        pads=[0, 0, 0, 0],
        ceil_mode=given.get("CeilMode", 0),
    )


def pool(layer: Layer) -> str:
    """Its input is the windows that a generator has cut."""
    given, function = layer.attributes, layer.attributes["Function"]
    area, output = math.prod(_pair(given["KernelSize"])), layer.declared("OutputDataType")
    values = layer.reshaped(layer.read(), (*layer.shape()[1:3], area, given["Channels"]))
    if function == "MaxPool":
        largest = layer.move("ReduceAxis", values, reduction="ReduceMax", axis=3)
        return layer.held_in(largest, output, "output")
    sums = _sums(layer, values, area, axis=3)
    if function == "AccPool":
        return layer.held_in(sums, output, "accumulator")
    if function not in ("AvgPool", "QuantAvgPool"):
        raise CannotLowerError(f"its function {function} is unknown")
    if bits := given.get("AccumBits"):
        kind = "INT" if given["InputDataType"].startswith("INT") else "UINT"
        sums = layer.held_in(sums, f"{kind}{bits}", "accumulator")
    divisor = area if function == "AvgPool" else 2 ** given.get("Size", 1)
    result = layer.add("Div", sums, np.array(divisor, np.float32))
    if (bounds := layer.bounds(sums)) is None:
        return result
    if function == "QuantAvgPool":
        bounds = (bounds[0] // divisor, bounds[1] // divisor)
        return layer.held_in(layer.add("Floor", result, bounds=bounds), output, "output")
    # C++ drops a quotient's fraction, where FINN's Python keeps it.
    magnitude = layer.add("Floor", layer.add("Abs", result))
    bounds = (int(bounds[0] / divisor), int(bounds[1] / divisor))
    whole = layer.add("Mul", layer.add("Sign", result), magnitude, bounds=bounds)
    return layer.held_in(whole, output, "output")


def global_sum(layer: Layer) -> str:
    """FINN derives its output's type from the largest sum, so it never overflows."""
    _, height, width, channels = layer.shape()
    values = layer.reshaped(layer.read(), (1, 1, height * width, channels))
    return _sums(layer, values, height * width, axis=3)


def reduce_axis(emit: Emitter, node: Node) -> str:
    op, axes = node.attributes["reduction"], [node.attributes["axis"]]
    if emit.opset >= _FIRST_OPSET_WITH_AXES_AS_INPUT[op]:
        return emit(op, node.inputs[0], np.array(axes, np.int64), keepdims=0)
    return emit(op, node.inputs[0], axes=axes, keepdims=0)


def with_joined_pools(nodes: list[StoredNode]) -> list[StoredNode]:
    """FINN builds a MaxPool from a window generator and a Pool. As one node it is recognised."""
    joined = list(nodes)
    producers = {name: at for at, node in enumerate(nodes) for name in node.proto.output}
    for at, (node, opset) in enumerate(nodes):
        if _kind(node) != "Pool" or _attributes(node).get("Function") != b"MaxPool":
            continue
        source = producers.get(node.input[0])
        while source is not None and _kind(nodes[source].proto) in CARRIERS:
            source = producers.get(nodes[source].proto.input[0])
        if source is not None and (whole := _as_max_pool(nodes[source].proto, node.name)):
            rest = helper.make_node(
                "StreamingFIFO", node.input, node.output, node.name, None, HARDWARE
            )
            datatype = _attributes(node).get("OutputDataType", "")
            rest.attribute.append(helper.make_attribute("dataType", datatype))
            joined[source], joined[at] = StoredNode(whole, opset), StoredNode(rest, opset)
    return joined


def _as_max_pool(node: onnx.NodeProto, name: str) -> onnx.NodeProto | None:
    given = _attributes(node)
    if _kind(node) not in GENERATORS or _pair(given.get("Dilation", 1)) != [1, 1]:
        return None
    if "ConvKernelDim" not in given or "Stride" not in given:
        return None
    whole = helper.make_node(
        "StreamingMaxPool", node.input, node.output, name, PoolDim=given["ConvKernelDim"]
    )
    whole.domain = HARDWARE
    whole.attribute.extend(node.attribute)
    return whole


def _kind(node: onnx.NodeProto) -> str:
    """The operator of a hardware layer, whichever form it is in."""
    return node.op_type.partition("_")[0] if node.domain.startswith(HARDWARE) else ""


def _attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _sums(layer: Layer, values: str, count: int, axis: int) -> str:
    bounds = layer.bounds(values)
    bounds = bounds and (bounds[0] * count, bounds[1] * count)
    return layer.add("ReduceAxis", values, bounds=bounds, reduction="ReduceSum", axis=axis)


def _pair(size: Any) -> list[int]:
    """Early versions of FINN knew only squares, and stored one side."""
    return list(size) if isinstance(size, list) else [size, size]
