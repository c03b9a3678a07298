"""A trained network as a QONNX file, with thresholds that float rounding cannot decide."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from torch import Tensor, nn

from harness.xnor.train.model import CLASSES, IMAGE_SIDE, Block, XnorNet

INPUT_RANGES = {"c": (-1.0, 1.0), "f": (0.0, 1.0)}

_QONNX = "qonnx.custom_op.general"


class _Chain:
    """A graph in which each node reads the one before. Every shape is declared, as qonnx needs."""

    def __init__(self, shape: list[int]) -> None:
        self.shape = shape
        self.tensors = [_float_tensor("image", shape)]
        self.weights: list[onnx.ValueInfoProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def binary_weights(self, signs: NDArray[np.float64]) -> str:
        name = f"weights{len(self.weights) + 1}"
        inputs = [self.constant(signs), self.constant([1])]
        self.nodes.append(helper.make_node("BipolarQuant", inputs, [name], name, domain=_QONNX))
        self.weights.append(_float_tensor(name, list(signs.shape)))
        return name

    def add(self, op: str, *inputs: str, shape: list[int] | None = None, **attributes: Any) -> None:
        name = f"{op}{len(self.tensors)}"
        sources = [self.tensors[-1].name, *inputs]
        self.nodes.append(helper.make_node(op, sources, [name], name, **attributes))
        self.shape = shape or self.shape
        self.tensors.append(_float_tensor(name, self.shape))

    def add_norm(self, norm: nn.BatchNorm1d | nn.BatchNorm2d, **replaced: Any) -> None:
        names = ("weight", "bias", "running_mean", "running_var")
        values = {name: _numbers(getattr(norm, name)) for name in names} | replaced
        self.add("BatchNormalization", *map(self.constant, values.values()), epsilon=norm.eps)

    def add_pooling(self) -> None:
        shape = [*self.shape[:2], self.shape[2] // 2, self.shape[3] // 2]
        self.add("MaxPool", shape=shape, kernel_shape=[2, 2], strides=[2, 2], pads=[0] * 4)

    def add_dense(self, signs: NDArray[np.float64]) -> None:
        matrix = signs.reshape(len(signs), -1).T
        if len(self.shape) > 2:
            self.add("Reshape", self.constant([1, -1], np.int64), shape=[1, len(matrix)])
        self.add("MatMul", self.binary_weights(matrix), shape=[1, len(signs)])

    def add_convolution(self, signs: NDArray[np.float64]) -> None:
        filters, _, kernel, _ = signs.shape
        side = self.shape[2] - kernel + 1
        geometry = {"strides": [1, 1], "pads": [0] * 4, "dilations": [1, 1], "group": 1}
        weights, shape = self.binary_weights(signs), [1, filters, side, side]
        self.add("Conv", weights, shape=shape, kernel_shape=[kernel, kernel], **geometry)


def to_qonnx(model: XnorNet, notes: dict[str, str]) -> onnx.ModelProto:
    """Table 1's or Table 2's graph. `notes` become the file's metadata."""
    for_finn = model.name == "f"
    chain = _Chain([1, 3, IMAGE_SIDE, IMAGE_SIDE])
    for block in model.blocks:
        if block.pooled or for_finn:
            chain.add_convolution(_signs(block.weight))
        else:
            chain.add_dense(_signs(block.weight))
        if block.pooled and not for_finn:
            chain.add_pooling()
        pixel_range = INPUT_RANGES[model.name] if block is model.blocks[0] else None
        midway = _midway_threshold(block, pixel_range)
        chain.add_norm(block.norm, running_mean=midway, bias=np.zeros_like(midway))
        chain.add("BipolarQuant", chain.constant([1]), domain=_QONNX)
        if block.pooled and for_finn:  # FINN pools bits, not sums
            chain.add_pooling()

    chain.add_dense(_signs(model.weight))
    scale = np.exp(_numbers(model.log_scale))
    if model.norm is None:
        chain.add("Mul", chain.constant([scale]))
    else:
        gain, bias = _numbers(model.norm.weight) * scale, _numbers(model.norm.bias) * scale
        chain.add_norm(model.norm, weight=gain, bias=bias)

    chain.nodes[-1].output[0] = "scores"
    graph = helper.make_graph(
        chain.nodes,
        f"xnor-{model.name}",
        chain.tensors[:1],
        [_float_tensor("scores", [1, CLASSES])],
        chain.constants,
        value_info=chain.tensors[1:-1] + chain.weights,
    )
    opsets = [helper.make_opsetid("", 13), helper.make_opsetid(_QONNX, 1)]
    exported = helper.make_model(graph, opset_imports=opsets, ir_version=7, producer_name="harness")
    helper.set_model_props(exported, notes)
    return exported


def _midway_threshold(block: Block, pixel_range: tuple[float, float] | None) -> NDArray[np.float64]:
    """The sum at which each channel's bit flips, moved midway between two sums that can occur.

    Sums lie on a grid, so the move changes no bit, and leaves half a step for rounding errors.
    """
    norm = block.norm
    deviation = np.sqrt(_numbers(norm.running_var) + norm.eps)
    flips_at = _numbers(norm.running_mean) - _numbers(norm.bias) * deviation / _numbers(norm.weight)
    signs = _signs(block.weight).reshape(len(flips_at), -1)
    # In training every input spans -1 to 1: a pixel in 255 steps, a bit in one.
    steps, (low, high) = (255, pixel_range) if pixel_range else (1, (-1, 1))
    first_step_at_or_above = np.ceil((flips_at + signs.sum(1)) * steps / 2)
    return np.asarray((first_step_at_or_above - 0.5) * (high - low) / steps + low * signs.sum(1))


def _numbers(tensor: Tensor | None) -> NDArray[np.float64]:
    assert tensor is not None
    return tensor.detach().double().numpy()


def _signs(weights: Tensor) -> NDArray[np.float64]:
    return np.asarray(np.copysign(1.0, _numbers(weights)))


def _float_tensor(name: str, shape: list[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
