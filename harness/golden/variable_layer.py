"""A layer of a model whose weights and accumulator can be changed from one run to the next.

Opening a model takes far longer than running an image, so hundreds of hypotheses share one.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from harness.golden.graph import Graph, Node
from harness.golden.lowering.emitter import NodeWriter

_PREFIX = "variable/"
_WEIGHTS, _OFFSET, _START, _PERIOD = (
    _PREFIX + name for name in ("weights", "offset", "start", "period")
)
_BEYOND_ANY_SUM = 1e30


class VariableLayer:
    """It starts as the model has it. `OnnxModel.with_variable_layer` runs it."""

    def __init__(self, graph: Graph, node: Node) -> None:
        self.weights, self._sums = node.inputs[1], node.outputs[0]
        self._node, self._stored = node, graph.constants[self.weights]
        shape = graph.shapes[self._sums]
        self._per_channel = (shape[1], *[1] * (len(shape) - 2)) if node.op == "Conv" else shape[-1:]
        self.settings: dict[str, NDArray[Any]] = {}
        """What each run is fed beside the images."""
        self.set()

    def set(
        self,
        *,
        weights: NDArray[Any] | None = None,
        offset: NDArray[Any] | float = 0,
        start: NDArray[Any] | float = -_BEYOND_ANY_SUM,
        period: NDArray[Any] | float = 2 * _BEYOND_ANY_SUM,
    ) -> None:
        """`weights` has a row for each channel, as `Graph.linear_of` gives them.

        The sums are wrapped into one `period` from `start`, and then `offset` is added to them.
        """
        self.settings[_WEIGHTS] = self._stored if weights is None else self._as_stored(weights)
        for name, values in ((_OFFSET, offset), (_START, start), (_PERIOD, period)):
            filled = np.full(self._per_channel[0], values, self._stored.dtype)
            self.settings[name] = filled.reshape(self._per_channel)

    def _as_stored(self, weights: NDArray[Any]) -> NDArray[Any]:
        given = self._node.attributes
        if self._node.op != "Conv" and not given.get("transB"):
            weights = weights.T
        if "alpha" in given:
            weights = weights / given["alpha"]
        return np.ascontiguousarray(weights, self._stored.dtype).reshape(self._stored.shape)

    def built_into(self, standard: onnx.ModelProto) -> onnx.ModelProto:
        """A copy of the model in standard operators, with an input for each of the settings."""
        model, emit = onnx.ModelProto(), NodeWriter(_PREFIX, {})
        model.CopyFrom(standard)
        nodes = model.graph.node
        for node in nodes:
            node.input[:] = [_WEIGHTS if name == self.weights else name for name in node.input]
        at = next(at for at, node in enumerate(nodes) if self._sums in node.output)
        nodes[at].output[0] = sums = f"{_PREFIX}sums"
        turns = emit("Floor", emit("Div", emit("Sub", sums, _START), _PERIOD))
        wrapped = emit("Sub", sums, emit("Mul", turns, _PERIOD))
        emit.nodes.append(helper.make_node("Add", [wrapped, _OFFSET], [self._sums]))
        for place, node in enumerate(emit.nodes, at + 1):
            nodes.insert(place, node)
        element = helper.np_dtype_to_tensor_dtype(self._stored.dtype)
        for name, values in self.settings.items():
            model.graph.input.append(helper.make_tensor_value_info(name, element, values.shape))
        return model
