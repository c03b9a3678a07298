"""The nodes that stand for one hardware layer, and the integers that each of them can give."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from harness.golden.graph import Node, datatype_range
from harness.golden.lowering.emitter import CannotLowerError, Emitter
from harness.golden.lowering.tensors import Tensors

HARDWARE = "finn.custom_op.fpgadataflow"

Bounds = tuple[float, float]
"""The lowest and the highest integer."""

_OWN_OPS = ("ReduceAxis", "Wrap")
_EXACT_IN_FLOAT32 = 2**23


class Layer:
    def __init__(self, tensors: Tensors, node: Node) -> None:
        self.tensors, self.node, self.attributes = tensors, node, node.attributes
        self._nodes: list[onnx.NodeProto] = []

    def add(
        self, op: str, *operands: str | NDArray[Any], bounds: Bounds | None = None, **given: Any
    ) -> str:
        """Adds a node, and returns its output."""
        output = f"{self.node.outputs[0]}/{len(self._nodes)}"
        inputs = []
        for at, operand in enumerate(operands):
            inputs.append(operand if isinstance(operand, str) else f"{output}/operand-{at}")
            if not isinstance(operand, str):
                self.tensors.stored[inputs[-1]] = operand
        domain = HARDWARE if op in _OWN_OPS else ""
        self._nodes.append(
            helper.make_node(op, inputs, [output], self.node.name, None, domain, **given)
        )
        self.tensors.bounds[output] = bounds
        return output

    def add_node(self, node: onnx.NodeProto) -> None:
        self._nodes.append(node)

    def move(self, op: str, values: str, *operands: NDArray[Any], **given: Any) -> str:
        """Adds a node whose outputs are some of its input's values."""
        return self.add(op, values, *operands, bounds=self.bounds(values), **given)

    def scaled(self, values: str, scale: float, shift: float) -> str:
        product = self.add("Mul", values, np.array(scale, np.float32))
        bounds = self.bounds(values)
        bounds = bounds and (bounds[0] * scale + shift, bounds[1] * scale + shift)
        return self.add("Add", product, np.array(shift, np.float32), bounds=bounds)

    def reshaped(self, values: str, shape: tuple[int, ...]) -> str:
        """`shape` is that of one input of the batch."""
        return self.move("Reshape", values, np.array([-1, *shape], np.int64))

    def bounds(self, name: str) -> Bounds | None:
        """None where the values are no integers, or nothing says that they are."""
        if name in self.tensors.bounds:
            return self.tensors.bounds[name]
        if (stored := self.tensors.stored.get(name)) is not None:
            return None if (stored % 1).any() else (float(stored.min()), float(stored.max()))
        return datatype_range(self.tensors.datatypes.get(name))

    def shape(self) -> tuple[int, ...]:
        """Of the first input."""
        return self.tensors.shape(self.node.inputs[0])

    def constant(self, at: int) -> NDArray[Any]:
        if not self.tensors.is_constant(name := self.node.inputs[at]):
            raise CannotLowerError(f"its input {name} depends on the model's input")
        return self.tensors.sample(name)

    def declared(self, *attributes: str) -> str | None:
        """The data type in the first of these attributes that the node has."""
        return next((self.attributes[name] for name in attributes if name in self.attributes), None)

    def read(self, at: int = 0, attribute: str = "inputDataType") -> str:
        """An input. A stream carries only bits, which the layer takes for its own input type."""
        name = self.node.inputs[at]
        datatype = self.declared(attribute, "inputDataType", "InputDataType", "dataType", "dtype")
        if self.bounds(name) is None:
            return self.add("Identity", name, bounds=datatype_range(datatype))
        return self.held_in(name, datatype, "input")

    def held_in(self, values: str, datatype: str | None, role: str) -> str:
        """What a register of that type keeps of the values: their low bits."""
        holds, bounds = datatype_range(datatype), self.bounds(values)
        if holds is None or bounds is None or datatype in ("BIPOLAR", "TERNARY"):
            return values
        if holds[0] <= bounds[0] and bounds[1] <= holds[1]:
            return values
        reach = float(max(map(abs, (*bounds, *holds))))
        return self.add("Wrap", values, bounds=holds, datatype=datatype, role=role, reach=reach)

    def finish(self, result: str) -> list[onnx.NodeProto]:
        """Each of the layer's outputs is `result`."""
        copies = list(self.node.outputs)
        self.tensors.bounds |= dict.fromkeys(copies, self.bounds(result))
        if self._nodes and self._nodes[-1].output == [result]:
            self._nodes[-1].output[0] = result = copies.pop(0)
        name = self.node.name
        return self._nodes + [helper.make_node("Identity", [result], [c], name) for c in copies]


def wrap(emit: Emitter, node: Node) -> str:
    holds = datatype_range(node.attributes["datatype"])
    assert holds is not None
    lowest, span = float(holds[0]), float(holds[1] - holds[0] + 1)
    exact = emit.in_type(
        np.float32 if node.attributes["reach"] <= _EXACT_IN_FLOAT32 else np.float64
    )
    values = exact.cast(node.inputs[0])
    turns = exact("Floor", exact("Mul", exact("Sub", values, lowest), 1 / span))
    return emit.in_type(np.float32).cast(exact("Sub", values, exact("Mul", turns, span)))
