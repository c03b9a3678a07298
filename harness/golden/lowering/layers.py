"""The layers of FINN-ONNX: thresholds, windows, pools and the binary matrix product."""

import numpy as np

from harness.golden.graph import Node, threshold_axis
from harness.golden.lowering.emitter import Emitter, Operand
from harness.golden.lowering.quantisers import round_half_even

_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = [0, 3, 1, 2], [0, 2, 3, 1]
_FIRST_OPSET_WITH_CEIL_MODE = 10


def multi_threshold(emit: Emitter, node: Node) -> str:
    emit = emit.carrying(node.inputs[0])
    values, exact = emit.cast(node.inputs[0]), emit.constant(node.inputs[1])
    # A threshold of a wider type is rounded up, so that the same values lie below it.
    nearest = exact.astype(emit.dtype)
    thresholds = np.where(nearest < exact, np.nextafter(nearest, np.inf), nearest)
    by_channel: tuple[int, ...] = ()
    if len(thresholds) > 1:
        rank = len(emit.tensors.shape(node.inputs[0]))
        by_channel = (-1, *[1] * (rank - 1 - threshold_axis(node, rank)))
    count: Operand = float(thresholds.shape[1])
    for step in thresholds.T:
        count = emit("Sub", count, emit.is_below(values, step.reshape(by_channel).copy()))
    scaled = emit("Mul", count, node.attributes.get("out_scale", 1.0))
    return emit("Add", scaled, node.attributes.get("out_bias", 0.0))


def im2col(emit: Emitter, node: Node) -> str:
    """A Gather, whose indices are the windows cut from an image of its pixels' own indices."""
    attributes = node.attributes
    _, height, width, channels = emit.tensors.shape(node.inputs[0])
    top, left, bottom, right = attributes.get("pad_amount", (0, 0, 0, 0))
    (step_y, step_x), (gap_y, gap_x) = attributes["stride"], attributes.get("dilations", (1, 1))
    kernel_y, kernel_x = attributes["kernel_size"]
    indices = np.arange(height * width, dtype=np.int64).reshape(height, width)
    padded = np.pad(indices, ((top, bottom), (left, right)), constant_values=-1)
    span = ((kernel_y - 1) * gap_y + 1, (kernel_x - 1) * gap_x + 1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, span)
    windows = windows[::step_y, ::step_x, ::gap_y, ::gap_x]
    pixels = emit("Reshape", node.inputs[0], np.array([0, -1, channels], np.int64))
    gathered = emit("Gather", pixels, windows.ravel().clip(0), axis=1)
    if windows.min() < 0:
        padding = np.array(attributes.get("pad_value", 0), emit.tensors.dtype(node.inputs[0]))
        gathered = emit("Where", windows.reshape(-1, 1) < 0, padding, gathered)
    return emit("Reshape", gathered, np.array([0, *windows.shape[:2], -1], np.int64))


def xnor_popcount_matmul(emit: Emitter, node: Node) -> str:
    emit = emit.carrying(node.inputs[0])
    left, right = (emit("Sub", emit("Mul", emit.cast(bits), 2.0), 1.0) for bits in node.inputs)
    length = emit("Gather", emit("Shape", right), np.array(0, np.int64))
    return emit("Mul", emit("Add", emit("MatMul", left, right), emit.cast(length)), 0.5)


def max_pool_nhwc(emit: Emitter, node: Node) -> str:
    geometry = {name: value for name, value in node.attributes.items() if value}
    images = emit("Transpose", node.inputs[0], perm=_TO_CHANNELS_FIRST)
    if emit.opset < _FIRST_OPSET_WITH_CEIL_MODE and geometry.pop("ceil_mode", 0):
        geometry["pads"] = _pads_for_ceil_mode(node, emit.tensors.shape(node.inputs[0])[1:3])
    return emit("Transpose", emit("MaxPool", images, **geometry), perm=_TO_CHANNELS_LAST)


def _pads_for_ceil_mode(node: Node, size: tuple[int, ...]) -> list[int]:
    """Padding never wins a maximum, so more of it at the ends completes the last windows."""
    before, after = np.reshape(node.attributes["pads"], (2, 2))
    span = before + size + after - node.attributes["kernel_shape"]
    return [*before.tolist(), *(after + -span % node.attributes["strides"]).tolist()]


def quant_avg_pool(emit: Emitter, node: Node) -> str:
    """Each window's sum, less as many low bits as the sum has more than the output."""
    given, images = node.attributes, node.inputs[0]
    area, is_last = given["kernel"] ** 2, given.get("data_layout") == "NHWC"
    shift = max(0, ((2 ** given["ibits"] - 1) * area).bit_length() - given["obits"])
    if is_last:
        images = emit("Transpose", images, perm=_TO_CHANNELS_FIRST)
    means = emit(
        "AveragePool", images, kernel_shape=[given["kernel"]] * 2, strides=[given["stride"]] * 2
    )
    sums = round_half_even(emit, emit("Mul", means, float(area)))
    pooled = emit("Floor", emit("Mul", sums, 2.0**-shift))
    return emit("Transpose", pooled, perm=_TO_CHANNELS_LAST) if is_last else pooled
