"""A model as FINN would build it, in plain numpy, with room for faults. It uses no harness code.

It takes chains in which each layer has a batch norm and a quantiser, and then perhaps a 2 x 2 pool.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper


@dataclass
class Layer:
    weights: np.ndarray
    """Channels x inputs, which have their channels last."""
    kernel: int | None
    counts_bits: bool
    thresholds: np.ndarray | None = None
    pools: bool = False
    reaches = staticmethod(np.greater_equal)
    accumulator_bits: int | None = None

    def __call__(self, x):
        if self.kernel:
            windows = np.lib.stride_tricks.sliding_window_view(x, (self.kernel,) * 2, (1, 2))
            x = np.moveaxis(windows, 3, -1).reshape(*windows.shape[:3], -1)
        else:
            x = x.reshape(len(x), 1, 1, -1)
        sums = np.tensordot(x.astype(np.float32), self.weights.astype(np.float32), (3, 1))
        sums = sums.astype(np.int32)
        if self.counts_bits:
            sums = (sums + x.shape[-1]) // 2
        if self.accumulator_bits:
            spare = 32 - self.accumulator_bits
            sums = sums << spare >> spare
        if self.thresholds is None:
            return sums.reshape(len(x), -1)
        reached = sum(self.reaches(sums, step).astype(np.int8) for step in self.thresholds)
        x = 2 * reached - 1 if len(self.thresholds) == 1 else reached - 1
        if self.pools:
            x = x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1).max((2, 4))
        return x


def build(path, *, ternary=False, input_scale=1.0, input_zero=0.0):
    """The model's input is (pixel - input_zero) x input_scale, and all other scales are 1."""
    graph = onnx.load(path).graph
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    layers = []
    for node in graph.node:
        given = [values.get(name) for name in node.input]
        if node.op_type in ("Quant", "BipolarQuant") and given[0] is not None:
            codes = given[0].clip(-1, 1).round() if ternary else np.where(given[0] < 0, -1, 1)
            values[node.output[0]] = codes
        elif node.op_type == "Transpose":
            values[node.output[0]] = given[0].T
        elif node.op_type in ("Conv", "MatMul"):
            counts_bits = bool(layers) and not ternary
            if node.op_type == "Conv":
                rows = np.moveaxis(given[1], 1, -1).reshape(len(given[1]), -1)
                layers.append(Layer(rows, given[1].shape[-1], counts_bits))
            else:
                channels = len(layers[-1].weights) if layers else 1
                rows = given[1].T.reshape(given[1].shape[1], channels, -1).swapaxes(1, 2)
                layers.append(Layer(rows.reshape(len(rows), -1), None, counts_bits))
        elif node.op_type == "BatchNormalization":
            layer, (gain, bias, mean, variance) = layers[-1], np.float64(given[1:])
            steps = np.array([[-0.5], [0.5]] if ternary else [[0]])
            sums = (steps - bias) * np.sqrt(variance + 1e-5) / gain + mean
            if len(layers) == 1:
                sums = sums / input_scale + input_zero * layer.weights.sum(1)
            sums, layer.weights = sums * np.sign(gain), layer.weights * np.sign(gain)[:, None]
            fan_in = layer.weights.shape[1]
            layer.thresholds = np.ceil((sums + fan_in) / 2 if layer.counts_bits else sums)
        elif node.op_type == "MaxPool":
            layers[-1].pools = True
    return layers


def run(layers, images):
    parts = []
    for at in range(0, len(images), 64):
        x = images[at : at + 64]
        for layer in layers:
            x = layer(x)
        parts.append(x)
    return np.concatenate(parts)
