"""A model's graph as plain Python and numpy, for the code that reads its structure."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

RESHAPING_OPS = frozenset({"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Dropout"})
LEVEL_KEEPING_OPS = RESHAPING_OPS | {"Transpose", "MaxPool", "MaxPoolNHWC", "Im2Col"}
_ARITHMETIC_OPS = frozenset({"Add", "Sub", "Mul", "Div"})


@dataclass(frozen=True)
class Node:
    op: str
    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    in_hardware: bool = False
    """It is a part of one of FINN's hardware layers, whose name it has."""


def integer_range(bits: float, *, signed: bool, narrow: bool) -> tuple[float, float]:
    if signed:
        return -(2 ** (bits - 1)) + narrow, 2 ** (bits - 1) - 1
    return 0.0, 2**bits - 1 - narrow


def datatype_range(datatype: str | None) -> tuple[float, float] | None:
    """The lowest and the highest value of one of FINN's types. None unless they are integers."""
    if match := re.fullmatch(r"(U?)INT([1-9]\d?)", datatype or ""):
        return integer_range(int(match[2]), signed=not match[1], narrow=False)
    return {"BINARY": (0, 1), "BIPOLAR": (-1, 1), "TERNARY": (-1, 1)}.get(datatype or "")


def threshold_axis(node: Node, rank: int) -> int:
    """The axis of a MultiThreshold's input that holds the channels."""
    if layout := node.attributes.get("data_layout"):
        return int(layout.index("C")) if "C" in layout else 1
    return 2 if rank == 3 else 1


class Affine(NamedTuple):
    """y = scale * x + shift, element by element."""

    scale: NDArray[np.float64]
    shift: NDArray[np.float64]

    def then(self, outer: "Affine") -> "Affine":
        return Affine(outer.scale * self.scale, outer.scale * self.shift + outer.shift)

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(self.scale * values + self.shift)

    def undo(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray((values - self.shift) / self.scale)


def affine(scale: Any = 1.0, shift: Any = 0.0) -> Affine:
    return Affine(np.asarray(scale, np.float64), np.asarray(shift, np.float64))


class Linear(NamedTuple):
    weights: NDArray[np.float64]
    """Outputs x inputs, or outputs x channels x height x width for a convolution."""
    bias: NDArray[np.float64]


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    """In the order of execution."""
    input: str
    output: str
    constants: dict[str, NDArray[Any]]
    """Every tensor that does not depend on the input, quantised weights included."""
    shapes: dict[str, tuple[int, ...]]
    """Of every tensor, for the batch size that the file declares (1 where that is free)."""
    datatypes: dict[str, str] = field(default_factory=dict)
    """FINN's annotations, such as UINT8, for the tensors that have one."""

    def producer(self, tensor: str) -> Node | None:
        return next((node for node in self.nodes if tensor in node.outputs), None)

    def data_input(self, node: Node) -> str:
        """The input through which the image flows."""
        return next(name for name in node.inputs if name not in self.constants)

    def affine_of(self, node: Node) -> Affine | None:
        """What the node does, if that is a fixed scale and shift. They broadcast on its input."""
        fixed = [self.constants[n].astype(np.float64) for n in node.inputs if n in self.constants]
        if len(fixed) != len(node.inputs) - 1:
            return None
        if node.op == "BatchNormalization":
            per_channel = (-1, *[1] * (len(self.shapes[node.inputs[0]]) - 2))
            gain, bias, mean, variance = (values.reshape(per_channel) for values in fixed)
            scale = gain / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
            return affine(scale, bias - mean * scale)
        if node.op not in _ARITHMETIC_OPS:
            return None
        (operand,), data_first = fixed, node.inputs[0] not in self.constants
        if node.op == "Sub":
            return affine(1, -operand) if data_first else affine(-1, operand)
        if node.op == "Div":
            return affine(1 / operand) if data_first else None
        return affine(operand) if node.op == "Mul" else affine(1, operand)

    def linear_of(self, node: Node) -> Linear | None:
        """The node's weights, if it is a convolution or a matrix product with fixed ones."""
        if node.op not in ("Conv", "Gemm", "MatMul", "XnorPopcountMatMul"):
            return None
        if node.attributes.get("transA") or any(n not in self.constants for n in node.inputs[1:]):
            return None
        weights, *bias = (self.constants[name].astype(np.float64) for name in node.inputs[1:])
        if node.op != "Conv" and not node.attributes.get("transB"):
            weights = weights.T
        return Linear(
            weights * node.attributes.get("alpha", 1),
            bias[0].ravel() * node.attributes.get("beta", 1) if bias else np.zeros(1),
        )

    def layer_names(self) -> dict[str, str]:
        """Such as Conv-2 or FC-1, by the tensor of the layer's sums. Each kind counts from 1."""
        names, counts = dict[str, str](), Counter[str]()
        for node in self.nodes:
            if node.outputs[0] not in self.constants and self.linear_of(node):
                is_convolution = node.op == "Conv" or len(self.shapes[node.inputs[0]]) == 4
                kind = "Conv" if is_convolution else "FC"
                counts[kind] += 1
                names[node.outputs[0]] = f"{kind}-{counts[kind]}"
        return names

    def is_bipolar_quantiser(self, node: Node) -> bool:
        if node.op in ("Quant", "IntQuant"):
            one_bit = np.all(self.constants[node.inputs[3]] == 1)
            return bool(one_bit and node.attributes.get("signed", 1))
        return node.op == "BipolarQuant"
