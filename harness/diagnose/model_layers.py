"""A model's layers as hardware holds them: a matrix of whole numbers, and an accumulator."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.data.layout import InputScale
from harness.golden.graph import RESHAPING_OPS, Affine, Graph, Node, affine
from harness.golden.grids import QUANTISERS, Grid, sums_grid, tensor_grid
from harness.golden.rounding import Margins, threshold_margins
from harness.record.result import Location


@dataclass(frozen=True, eq=False)
class ModelLayer:
    name: str
    """Such as Conv-2 or FC-1."""
    graph: Graph
    node: Node
    inputs: InputScale
    margins: Margins | None
    """None unless thresholds follow the layer."""

    @property
    def sums(self) -> str:
        return self.node.outputs[0]

    @cached_property
    def sums_grid(self) -> Grid | None:
        """None unless weights and inputs are quantised."""
        return sums_grid(self.graph, self.node, self.inputs)

    @cached_property
    def input_grid(self) -> Grid | None:
        if self.node.op == "XnorPopcountMatMul":
            return Grid(affine(0.5, 0.5), 1, bipolar=True)
        return tensor_grid(self.graph, self.node.inputs[0], self.inputs)

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """A row for each channel, in the model's own order and units."""
        linear = self.graph.linear_of(self.node)
        assert linear is not None
        return np.ascontiguousarray(linear.weights).reshape(len(linear.weights), -1)

    @cached_property
    def weight_value(self) -> Affine:
        """From `codes` to `weights`."""
        if self.node.op == "XnorPopcountMatMul":
            return affine(0.5, 0.5)
        magnitudes = np.abs(self.weights)
        if magnitudes.all() and not np.ptp(magnitudes, axis=1).any():
            return affine(magnitudes[:, :1])
        if self.sums_grid and self.input_grid:
            return affine(np.abs(self.sums_grid.value.scale / self.input_grid.value.scale)[:, None])
        return affine()

    @cached_property
    def codes(self) -> NDArray[np.float32]:
        """The weights without their scale, with the columns in the hardware's order."""
        return self.weight_value.undo(self.weights).astype(np.float32).take(self.columns, axis=1)

    @cached_property
    def has_binary_weights(self) -> bool:
        return bool((np.abs(self.codes) == 1).all())

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        """The columns of `weights` in the order of a stream, which has the channels last."""
        shape = self._channels_first_shape()
        places = np.arange(self.weights.shape[1])
        return np.moveaxis(places.reshape(shape), 0, -1).ravel() if shape else places

    def _channels_first_shape(self) -> tuple[int, ...] | None:
        if self.node.op == "Conv":
            return self.graph.shapes[self.node.inputs[1]][1:]
        tensor, fan_in = self.node.inputs[0], self.weights.shape[1]
        while (node := self.graph.producer(tensor)) and node.op != "Transpose":
            shape = self.graph.shapes[tensor][1:]
            if math.prod(shape) != fan_in:
                break
            if node.op in ("Conv", "MaxPool", "AveragePool"):
                return shape
            if self.graph.linear_of(node):
                break
            tensor = self.graph.data_input(node)
        return None

    @property
    def falling(self) -> NDArray[np.bool_]:
        """The channels that a negative scale follows. FINN and the generator store them negated."""
        return self.margins.falling if self.margins else np.zeros(len(self.weights), bool)

    def location(self, **details: Any) -> Location:
        usual = {"layer": self.name, "tensor": self._stored[0], "node": self.node.name or None}
        return Location.model_validate(usual | details)

    def weight_index(self, channel: int, column: int) -> list[int]:
        """From a place in `weights` to the index in the model file's initializer."""
        tensor, places = self._stored
        return list(map(int, np.unravel_index(places[channel, column], self.graph.shapes[tensor])))

    @cached_property
    def _stored(self) -> tuple[str, NDArray[np.intp]]:
        """The tensor that the weights come from, and for each of them its flat place in that."""
        tensor, shapes, steps = self.node.inputs[1], self.graph.shapes, list[Node]()
        while (node := self.graph.producer(tensor)) and node.inputs:
            if math.prod(shapes[node.inputs[0]]) != math.prod(shapes[tensor]):
                break
            tensor = node.inputs[0]
            steps.insert(0, node)
        places = np.arange(math.prod(shapes[tensor])).reshape(shapes[tensor])
        for step in steps:
            if step.op == "Transpose":
                places = places.transpose(step.attributes.get("perm"))
            places = places.reshape(shapes[step.outputs[0]])
        if self.node.op != "Conv" and not self.node.attributes.get("transB"):
            places = places.T
        return tensor, places.reshape(self.weights.shape)

    def thresholds_tensor(self) -> str | None:
        """The last initializer with a value for each channel that decides the layer's bits."""
        graph, tensor, found = self.graph, self.margins and self.margins.tensor, None
        quantisers = (node for node in graph.nodes if node.op in QUANTISERS)
        node = next((node for node in quantisers if node.inputs[0] == tensor), None)
        while node and node is not self.node and not found:
            if node.op == "BatchNormalization":
                found = node.inputs[2]
            elif node.op not in RESHAPING_OPS:
                fixed = (name for name in node.inputs if name in graph.constants)
                found = next((n for n in fixed if graph.constants[n].size == len(self.codes)), None)
            node = graph.producer(graph.data_input(node))
        return found


def layers_of(graph: Graph, inputs: InputScale) -> list[ModelLayer]:
    margins = {each.sums: each for each in threshold_margins(graph, inputs)}
    nodes = {node.outputs[0]: node for node in graph.nodes}
    return [
        ModelLayer(name, graph, nodes[sums], inputs, margins.get(sums))
        for sums, name in graph.layer_names().items()
    ]
