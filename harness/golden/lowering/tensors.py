"""The standard model as it grows, and what is known of its tensors so far."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from harness.golden.runtime import open_session
from harness.golden.stored_graph import tensors_read

INNER = "lowered/"
"""The start of the name of each tensor that is only a step of a lowering."""


class Tensors:
    """What the file does not declare is found by running the nodes so far on an input of zeros."""

    def __init__(
        self,
        empty: onnx.ModelProto,
        stored: dict[str, NDArray[Any]],
        declared: Iterable[onnx.ValueInfoProto],
        datatypes: dict[str, str],
    ) -> None:
        self.stored, self.datatypes = dict(stored), datatypes
        self.bounds: dict[str, tuple[float, float] | None] = {}
        """The lowest and highest integer that can come from each part of a hardware layer."""
        self.opset: int = next(each.version for each in empty.opset_import if not each.domain)
        self.input = empty.graph.input[0]
        self._empty = empty
        self._declared = {each.name: each.type.tensor_type for each in (*declared, self.input)}
        self._nodes: list[onnx.NodeProto] = []
        self._not_run: list[onnx.NodeProto] = []
        self._varying = {self.input.name}
        kind = self.input.type.tensor_type
        shape = [max(axis.dim_value, 1) for axis in kind.shape.dim]
        self._zeros = np.broadcast_to(np.zeros((), self.dtype(self.input.name)), shape)
        self._computed: dict[str, NDArray[Any]] = {}

    def add(self, nodes: Sequence[onnx.NodeProto]) -> None:
        self._nodes += nodes
        self._not_run += nodes
        for node in nodes:
            if not self._varying.isdisjoint(tensors_read(node)):
                self._varying.update(node.output)

    def rename_input(self, name: str) -> None:
        """Frees the input's name for a tensor that is computed from it."""
        self._declared[name] = self._declared[self.input.name]
        self._varying.add(name)
        self.input.name = name

    def is_constant(self, name: str) -> bool:
        return name not in self._varying

    def dtype(self, name: str) -> np.dtype[Any]:
        if name not in self.stored and (kind := self._declared.get(name)) and kind.elem_type:
            return np.dtype(helper.tensor_dtype_to_np_dtype(kind.elem_type))
        return self.sample(name).dtype

    def shape(self, name: str) -> tuple[int, ...]:
        """For the batch size that the file declares, or 1. Declared shapes are often stale."""
        return self.sample(name).shape

    def sample(self, name: str) -> NDArray[Any]:
        if name == self.input.name:
            return self._zeros
        if name not in self.stored and name not in self._computed and self._not_run:
            self._run()
        return self.stored[name] if name in self.stored else self._computed[name]

    def whole_model(self) -> onnx.ModelProto:
        return self._model(self._nodes)

    def _model(self, nodes: list[onnx.NodeProto]) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._empty)
        model.graph.node.extend(nodes)
        read = {name for node in nodes for name in tensors_read(node)}
        for name in sorted(read & self.stored.keys()):
            model.graph.initializer.append(numpy_helper.from_array(self.stored[name], name))
        return model

    def _run(self) -> None:
        model, known = self._model(self._not_run), {self.input.name: self._zeros, **self._computed}
        read = {name for node in self._not_run for name in tensors_read(node)}
        fed = {name: np.array(known[name], order="C") for name in read & known.keys()}
        names = [name for node in self._not_run for name in node.output if name]
        # The steps inside one lowering can be many and large, and nothing asks about them.
        names = [name for name in names if not name.startswith(INNER)]
        del model.graph.input[:], model.graph.output[:]
        model.graph.input.extend(declaration(name, values) for name, values in fed.items())
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        self._computed |= zip(names, open_session(model).run(names, fed), strict=True)
        self._not_run = []


def declaration(name: str, values: NDArray[Any]) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    return helper.make_tensor_value_info(name, kind, values.shape)
