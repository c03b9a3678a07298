"""Tensors that FINN's annotations call integers, rounded as qonnx's executor rounds them.

Floats carry those integers, and a scale that is applied and undone can leave 2.9999998 for 3.
qonnx stops at a value that is further than 0.01 from an integer. Here such a value stays as it is.
"""

import numpy as np
import onnx

from harness.golden.graph import LEVEL_KEEPING_OPS, Node, datatype_range
from harness.golden.lowering.emitter import Emitter
from harness.golden.lowering.quantisers import round_half_even
from harness.golden.lowering.tensors import Tensors
from harness.golden.stored_graph import renamed

_LARGEST_ERROR = 0.01
_WHOLE_FROM_WHOLE = LEVEL_KEEPING_OPS | {"Add", "Sub", "Mul", "MatMul", "Conv", "Relu", "Concat"}
_ALWAYS_WHOLE = ("QuantAvgPool2d", "XnorPopcountMatMul", "Wrap")


class WholeNumbers:
    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self._marked = {name for name, kind in tensors.datatypes.items() if datatype_range(kind)}
        self._exact: set[str] = set()
        for name in self._marked & tensors.stored.keys():
            if (values := tensors.stored[name]).dtype.kind == "f":
                is_near = np.abs(values - values.round()) <= _LARGEST_ERROR
                tensors.stored[name] = np.where(is_near, values.round(), values)

    def round_input(self, emit: Emitter) -> None:
        if (name := self._tensors.input.name) in self._marked:
            self._tensors.rename_input(f"unrounded/{name}")
            self._round(emit, name)

    def add(self, emit: Emitter, node: Node, lowered: list[onnx.NodeProto]) -> None:
        """Adds the node's standard nodes to the model, and rounds what they may leave inexact."""
        if node.in_hardware and self._is_exact(node):
            self._exact.update(node.outputs)  # the steps inside a layer have no annotations
        inexact = [n for n in node.outputs if n in self._marked and not self._is_exact(node)]
        self._tensors.add(
            [renamed(each, lambda n: f"unrounded/{n}" if n in inexact else n) for each in lowered]
        )
        for name in inexact:
            self._round(emit, name)

    def _is_exact(self, node: Node) -> bool:
        if node.op == "MultiThreshold":
            return not any(node.attributes.get(name, 0) % 1 for name in ("out_scale", "out_bias"))
        if node.op in ("Quant", "IntQuant", "BipolarQuant"):
            return all(map(self._is_whole, node.inputs[1:]))
        if node.op in _WHOLE_FROM_WHOLE:
            return all(map(self._is_whole, node.inputs))
        return node.op in _ALWAYS_WHOLE

    def _is_whole(self, name: str) -> bool:
        if name in self._marked or name in self._exact:
            return True
        stored = self._tensors.stored.get(name)
        return stored is not None and not (stored % 1).any()

    def _round(self, emit: Emitter, name: str) -> None:
        result = values = f"unrounded/{name}"
        if self._tensors.dtype(values).kind == "f":
            emit = emit.carrying(values)
            nearest = round_half_even(emit, values)
            is_far = emit("Greater", emit("Abs", emit("Sub", values, nearest)), _LARGEST_ERROR)
            result = emit("Where", is_far, values, nearest)
        self._tensors.add(emit.finish(result, name))
