"""From a QONNX graph to a binary network: batch norm and every other scale become thresholds.

The graph is walked once from input to output. At each point the tensor is `value(integers)`, where
the integers are input levels, bits or a layer's sums, and `value` is a scale and shift per channel.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.layout import InputScale, long_axes
from harness.golden.graph import RESHAPING_OPS, Affine, Graph, Node, affine, threshold_axis
from harness.golden.grids import QUANTISERS, quantiser_range
from harness.golden.last_layer import find_last_layer
from harness.xnor.network.layers import (
    BinaryNetwork,
    Layer,
    NotBinaryError,
    OverflowsError,
    Pool,
    Shape,
)

_MOST_INPUT_VALUES = 4096
_BEYOND_ANY_SUM = 2**30


def binary_network(graph: Graph, inputs: InputScale) -> BinaryNetwork:
    last = find_last_layer(graph)
    if last is None or not last.binary:
        raise NotBinaryError("its last layer is not binary")
    if len(long_axes(graph.shapes[last.sums][1:])) > 1:
        raise NotBinaryError("its output is a feature map")
    if inputs.board[1] - inputs.board[0] >= _MOST_INPUT_VALUES:
        raise NotBinaryError("its input is wider than 12 bits")
    walk = _Walk(graph, inputs)
    for node in _chain(graph, last.sums):
        walk.visit(node)
    if walk.input_order is None or len(walk.layers) < 2:
        raise NotBinaryError("it has fewer than two layers")
    if narrow := walk.overflowing:
        raise OverflowsError(f"its node {narrow.name} may overflow", tuple(walk.layers))
    return BinaryNetwork(int(inputs.board[0]), walk.levels, walk.input_order, tuple(walk.layers))


def _chain(graph: Graph, end: str) -> list[Node]:
    nodes = []
    while node := graph.producer(end):
        nodes.append(node)
        end = graph.data_input(node)
    return nodes[::-1]


class _Walk:
    def __init__(self, graph: Graph, inputs: InputScale) -> None:
        self.graph = graph
        self.layers: list[Layer] = []
        self.input_order: NDArray[np.intp] | None = None
        self.levels = np.arange(inputs.board[0], inputs.board[1] + 1).astype(np.int16)
        # Up to the first layer the model's float32 arithmetic is followed for each input value.
        self.level_values = inputs(self.levels).astype(np.float32)
        self.value = affine(inputs.scale, inputs.shift)
        shape = (1, *graph.shapes[graph.input][1:])
        # Shaped like the graph's tensor; holds each element's index in height x width x channels.
        self.places = np.arange(math.prod(shape)).reshape(shape)
        self.window: Node | None = None  # an Im2Col that waits for its matrix product
        self.overflowing: Node | None = None

    @property
    def holds_sums(self) -> bool:
        return bool(self.layers) and self.layers[-1].thresholds is None

    def visit(self, node: Node) -> None:
        if node.op == "Wrap":
            self.overflowing = self.overflowing or node
        if node.op in ("Identity", "Wrap"):
            return
        if self.window and node.op not in ("MatMul", "XnorPopcountMatMul"):
            raise _unsupported(node, "follows an Im2Col")
        if node.op in RESHAPING_OPS:
            self.places = self.places.reshape(1, *self.graph.shapes[node.outputs[0]][1:])
        elif node.op == "Transpose":
            self.places = self.places.transpose(node.attributes.get("perm"))
        elif node.op == "Im2Col":
            self.window = node
        elif node.op in ("MaxPool", "MaxPoolNHWC"):
            self._pool(node)
        elif node.op in QUANTISERS:
            self._quantise(node)
        elif (step := self.graph.affine_of(node)) is not None:
            self._rescale(node, step)
        else:
            self._add_layer(node)

    def _per_channel(self, node: Node, values: NDArray[Any]) -> NDArray[np.float64]:
        """Before the first layer there is one table of levels, and so one channel."""
        channels = self.layers[-1].filters if self.layers else 1
        spread = np.empty((self.places.size // channels, channels))
        spread.reshape(-1)[self.places] = values
        if (spread != spread[0]).any():
            raise _unsupported(node, "treats the values of one channel unalike")
        return np.asarray(spread[0])

    def _rescale(self, node: Node, step: Affine) -> None:
        step = Affine(*(self._per_channel(node, part) for part in step))
        self.value = self.value.then(step)
        if not self.layers:
            self.level_values = step(self.level_values).astype(np.float32)

    def _quantise(self, node: Node) -> None:
        if node.op != "MultiThreshold" and not self.graph.is_bipolar_quantiser(node):
            self._quantise_input(node)
            return
        limit, bit_value = self._comparison(node)
        if not self.layers:
            self.levels = np.where(self.level_values >= limit, 1, -1).astype(np.int16)
            self.level_values = bit_value(self.levels).astype(np.float32)
        elif self.holds_sums:
            self.layers[-1] = self._thresholded(self.layers[-1], limit)
        else:
            raise _unsupported(node, "quantises bits again")
        self.value = bit_value

    def _comparison(self, node: Node) -> tuple[NDArray[np.float64], Affine]:
        """The least input that sets the bit, and the output's value for a bit of -1 or +1."""
        constants = [self.graph.constants.get(name) for name in node.inputs[1:]]
        first, *others = (values for values in constants if values is not None)
        if node.op == "MultiThreshold":
            if first.shape[1] != 1:
                raise _unsupported(node, "has more than one step")
            rank = self.places.ndim
            limit = first.reshape(-1, *[1] * (rank - 1 - threshold_axis(node, rank)))
            half = node.attributes.get("out_scale", 1) / 2
            bit_value = affine(half, half + node.attributes.get("out_bias", 0))
            return self._per_channel(node, limit), bit_value
        scale = self._per_channel(node, first)
        if (scale <= 0).any() or (others and others[0].any()):
            raise _unsupported(node, "has a zero point or a negative scale")
        return np.zeros(1), affine(scale)

    def _quantise_input(self, node: Node) -> None:
        scale, zero_point = (self.graph.constants[name] for name in node.inputs[1:3])
        lowest, highest = quantiser_range(self.graph, node)
        rounding = node.attributes.get("rounding_mode", "ROUND").upper()
        if self.layers or rounding not in ("ROUND", "HALF_EVEN") or highest >= _MOST_INPUT_VALUES:
            raise _unsupported(node, "is not a sign")
        step, zero = (self._per_channel(node, v).astype(np.float32) for v in (scale, zero_point))
        codes = (self.level_values / step + zero).clip(lowest, highest).round()
        self.levels, self.level_values = codes.astype(np.int16), (codes - zero) * step
        self.value = affine(step, -zero * step)

    def _thresholded(self, layer: Layer, limit: NDArray[np.float64]) -> Layer:
        scale, shift = (np.broadcast_to(part, layer.filters) for part in self.value)
        # Under a negative scale the bit is set below the threshold: negate weights and threshold.
        falling = scale < 0
        with np.errstate(divide="ignore", invalid="ignore"):
            exact = np.nan_to_num((limit - shift) / np.abs(scale), nan=-_BEYOND_ANY_SUM)
        exact = exact.clip(-_BEYOND_ANY_SUM, _BEYOND_ANY_SUM)
        return replace(
            layer,
            weights=np.where(falling[:, None, None, None], -layer.weights, layer.weights),
            thresholds=np.ceil(exact).astype(np.int32),
            pools=tuple(replace(pool, needs_all=pool.needs_all ^ falling) for pool in layer.pools),
        )

    def _pool(self, node: Node) -> None:
        channels_first = node.op == "MaxPool"
        size, stride = _geometry(node, "kernel_shape", "strides", "pads")
        if not self.layers:
            raise _unsupported(node, "comes before the first layer")
        self._image_shape(node, channels_first=channels_first)
        layer = self.layers[-1]
        # The largest value belongs to the smallest integer where the scale so far is negative.
        pool = Pool(size, stride, np.broadcast_to(self.value.scale < 0, layer.filters))
        if self.holds_sums and any((p.needs_all != pool.needs_all).any() for p in layer.pools):
            raise _unsupported(node, "pools sums that another node pooled the other way")
        self.layers[-1] = replace(layer, pools=(*layer.pools, pool))
        self._take_output(node, channels_first=channels_first)

    def _add_layer(self, node: Node) -> None:
        linear = self.graph.linear_of(node)
        if linear is None or self.holds_sums:
            raise _unsupported(node, "is no part of a chain of binary layers")
        real, after = linear.weights, affine(1, linear.bias)
        if node.op == "XnorPopcountMatMul":
            real, after = 2 * real - 1, affine(0.5, real.shape[1] / 2)
            self.value = self.value.then(affine(2, -1))
        shape, real, stride = self._as_convolution(node, real)
        scaled = real * self.value.scale
        magnitudes = np.abs(scaled).reshape(len(real), -1)
        if not magnitudes.all() or (np.ptp(magnitudes, axis=1) > 1e-6 * magnitudes[:, 0]).any():
            raise _unsupported(node, "has weights that are not binary")
        self.layers.append(Layer(shape, np.sign(scaled).astype(np.int8), stride))
        self.value = affine(magnitudes[:, 0], (real * self.value.shift).sum((1, 2, 3))).then(after)
        self._take_output(node, channels_first=node.op == "Conv")

    def _as_convolution(
        self, node: Node, weights: NDArray[np.float64]
    ) -> tuple[Shape, NDArray[np.float64], tuple[int, int]]:
        if node.op == "Conv":
            if weights.ndim != 4 or node.attributes.get("group", 1) != 1:
                raise _unsupported(node, "is grouped or not two-dimensional")
            _, stride = _geometry(node, "kernel_shape", "strides", "pads")
            shape = self._image_shape(node, channels_first=True)
            return shape, weights.transpose(0, 2, 3, 1), stride
        if self.places.ndim == 4:
            kernel, stride = _geometry(self.window or node, "kernel_size", "stride", "pad_amount")
            self.window = None
            shape = self._image_shape(node, channels_first=False)
            return shape, weights.reshape(len(weights), *kernel, shape[2]), stride
        if self.places.size != weights.shape[1]:
            raise _unsupported(node, "is applied to several rows")
        if not self.layers:
            self.input_order = self.places.ravel()
            return (1, 1, weights.shape[1]), weights[:, None, None], (1, 1)
        shape = self.layers[-1].output_shape
        return shape, weights[:, self.places.ravel().argsort()].reshape(-1, *shape), (1, 1)

    def _image_shape(self, node: Node, *, channels_first: bool) -> Shape:
        if self.places.ndim != 4:
            raise _unsupported(node, "is not two-dimensional")
        places = self.places[0].transpose(1, 2, 0) if channels_first else self.places[0]
        if not self.layers:
            self.input_order = places.ravel()
        elif places.shape != self.layers[-1].output_shape or (np.diff(places.ravel()) != 1).any():
            raise _unsupported(node, "reads a rearranged feature map")
        return places.shape[0], places.shape[1], places.shape[2]

    def _take_output(self, node: Node, *, channels_first: bool) -> None:
        shape = self.layers[-1].output_shape
        places = np.arange(math.prod(shape)).reshape(shape)
        in_graph = self.graph.shapes[node.outputs[0]][1:]
        if places.size != math.prod(in_graph):
            raise _unsupported(node, "pads its input")
        self.places = (places.transpose(2, 0, 1) if channels_first else places).reshape(
            1, *in_graph
        )


def _geometry(
    node: Node, size: str, stride: str, pads: str
) -> tuple[tuple[int, int], tuple[int, int]]:
    attributes = node.attributes
    if any(attributes.get(pads, ())) or any(gap != 1 for gap in attributes.get("dilations", ())):
        raise _unsupported(node, "is padded or dilated")
    window, step = attributes.get(size, (1, 1)), attributes.get(stride, (1, 1))
    if len(window) != 2:
        raise _unsupported(node, "is not two-dimensional")
    return (window[0], window[1]), (step[0], step[1])


def _unsupported(node: Node, trouble: str) -> NotBinaryError:
    return NotBinaryError(f"its {node.op} node {node.name} {trouble}")
