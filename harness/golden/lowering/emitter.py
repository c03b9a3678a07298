"""The means by which a lowering writes standard nodes."""

import copy
import itertools
from typing import Any, Self

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper

from harness.golden.lowering.tensors import INNER, Tensors

Operand = str | float | NDArray[Any]


class CannotLowerError(Exception):
    """The node's operator is known, but not in this form."""


class NodeWriter:
    """Collects standard nodes. Numbers among the operands become constants of type `dtype`."""

    def __init__(self, prefix: str, constants: dict[str, NDArray[Any]]) -> None:
        self.dtype: np.dtype[Any] = np.dtype(np.float32)
        self.nodes: list[onnx.NodeProto] = []
        self.constants = constants
        self._names = (f"{prefix}{number}" for number in itertools.count())

    def __call__(self, op: str, *operands: Operand, **attributes: Any) -> str:
        inputs = [self._tensor(operand) for operand in operands]
        output = next(self._names)
        self.nodes.append(helper.make_node(op, inputs, [output], **attributes))
        return output

    def in_type(self, dtype: DTypeLike) -> Self:
        """A writer to the same nodes, which computes in another type."""
        other = copy.copy(self)
        other.dtype = np.dtype(dtype)
        return other

    def cast(self, values: str) -> str:
        """To this writer's type. ONNX Runtime drops a cast that changes nothing."""
        return self("Cast", values, to=helper.np_dtype_to_tensor_dtype(self.dtype))

    def _tensor(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = next(self._names)
        is_array = isinstance(operand, np.ndarray)
        self.constants[name] = np.asarray(operand, None if is_array else self.dtype)
        return name


class Emitter(NodeWriter):
    """Lowerings use only operators that mean the same from opset 9 on, or they ask `opset`."""

    def __init__(self, opset: int, tensors: Tensors) -> None:
        super().__init__(INNER, tensors.stored)
        self.opset, self.tensors = opset, tensors

    def constant(self, name: str) -> NDArray[Any]:
        if not self.tensors.is_constant(name):
            raise CannotLowerError(f"its input {name} depends on the model's input")
        return self.tensors.sample(name)

    def in_type_of(self, *names: str) -> Self:
        """In the float type that numpy, and so qonnx, gives arithmetic on those tensors."""
        dtype = np.result_type(*map(self.tensors.dtype, names))
        return self.in_type(dtype if dtype.kind == "f" else np.float64)

    def carrying(self, name: str) -> Self:
        """In the tensor's own type, or in float32 where that is not a float."""
        dtype = self.tensors.dtype(name)
        return self.in_type(dtype if dtype.kind == "f" else np.float32)

    def is_below(self, values: str, limit: Operand) -> str:
        return self.cast(self("Less", values, limit))

    def finish(self, result: str, name: str) -> list[onnx.NodeProto]:
        """Hands over the nodes so far, with their result under that name."""
        nodes = [*self.nodes, helper.make_node("Identity", [result], [name])]
        self.nodes.clear()
        return nodes
