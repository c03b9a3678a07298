"""The golden engine: a QONNX or ONNX file, run in batches by ONNX Runtime."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from harness.cache import content_key
from harness.errors import UsageError
from harness.golden.graph import Graph
from harness.golden.integer_layers import use_integers
from harness.golden.onnx_file import OnnxFile, read_onnx
from harness.golden.qcdq import with_quant_nodes
from harness.golden.runtime import RUNTIME_ERRORS, open_session
from harness.golden.stored_graph import tensors_read

Run = Callable[[NDArray[Any]], list[NDArray[Any]]]

Offsets = Mapping[str, NDArray[np.float32]]
"""Added to the tensors of these names. They are read anew at each run, so they may be changed."""
NO_OFFSETS: Offsets = {}

ENGINE_VERSION = f"2, onnxruntime {onnxruntime.__version__}"
"""Part of each cache key. Raise the number when a change here could alter an answer."""

_BATCH = 16  # small enough for a layer's activations to stay in the processor's cache
_PROBES = 4


class OnnxModel:
    def __init__(self, path: Path, partition: Path | None = None) -> None:
        """`partition` takes the place of the one that the model at `path` names."""
        self.path = path
        try:
            self._load(read_onnx(path, partition))
        except RUNTIME_ERRORS as error:
            raise UsageError(
                f"ONNX Runtime cannot run the model {path}: {error}",
                "Export it again, or give the design a `golden` function.",
            ) from error

    def _load(self, file: OnnxFile) -> None:
        self.sha256 = file.sha256
        self._standard = file.standard
        declared = file.standard.graph.input[0]
        batch, *self.input_shape = [d.dim_value for d in declared.type.tensor_type.shape.dim]
        self._file_batch = max(batch, 1)
        self._input_type = helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)

        # One run that keeps every tensor gives the quantised weights and all shapes.
        names = [file.input, *(name for node in file.nodes for name in node.outputs)]
        self._run_as_stored = _open(file.standard, names)
        tensors = dict(zip(names, self._run_as_stored(self._probes()[0]), strict=True))
        self._traced = names
        constants = dict(file.constants)
        for node in file.nodes:
            if not node.op.startswith("Random") and all(name in constants for name in node.inputs):
                constants |= {name: tensors[name] for name in node.outputs}
        shapes = {name: values.shape for name, values in (constants | tensors).items()}
        output = file.standard.graph.output[0].name
        graph = Graph(file.nodes, file.input, output, constants, shapes, file.datatypes)
        self.graph = with_quant_nodes(
            graph, {name: values.dtype for name, values in tensors.items()}
        )

    def runner(
        self, tensors: Sequence[str], *, threads: int = 0, offsets: Offsets = NO_OFFSETS
    ) -> Run:
        """A function from any number of inputs to those tensors, one flat row per input.

        With `threads` 0 it uses every core.
        """
        threads = threads or os.cpu_count() or 1
        try:
            run = _open(self._with_free_batch(), tensors, offsets)
            if self._keeps_inputs_apart(run, tensors):
                return self._in_batches(run, _BATCH, threads, pad=False)
        except RUNTIME_ERRORS:
            pass  # the graph has its batch size built in, in some way other than a Reshape
        run = _open(self._standard, tensors, offsets)
        return self._in_batches(run, self._file_batch, threads, pad=True)

    def computation_key(self, tensors: Sequence[str]) -> str:
        """Two models that have the same key compute those tensors alike, whatever their names."""
        graph = self._standard.graph
        keys = {graph.input[0].name: content_key(repr((self.input_shape, self._input_type)))}
        keys |= {each.name: content_key(numpy_helper.to_array(each)) for each in graph.initializer}
        functions = [function.SerializeToString() for function in self._standard.functions]
        opsets = [each.SerializeToString() for each in self._standard.opset_import]
        for node in graph.node:
            inputs = [keys.get(name, name) for name in (*node.input, *tensors_read(node))]
            attributes = sorted(attribute.SerializeToString() for attribute in node.attribute)
            for at, name in enumerate(node.output):
                key = content_key(f"{node.domain} {node.op_type} {at}", *inputs, *attributes)
                keys[name] = inputs[0] if node.op_type == "Identity" else key
        return content_key(*opsets, *functions, *(keys[name] for name in tensors))

    def _probes(self) -> NDArray[Any]:
        """Batches as the file declares them, from faint to bright to suit any input range."""
        noise = np.random.RandomState(0).rand(_PROBES, self._file_batch, *self.input_shape).T
        return np.ascontiguousarray((noise * np.geomspace(1, 255, _PROBES)).T, self._input_type)

    def _keeps_inputs_apart(self, run: Run, tensors: Sequence[str]) -> bool:
        probes = self._probes()
        together = run(np.concatenate(probes))
        apart = [self._run_as_stored(probe) for probe in probes]
        for name, actual in zip(tensors, together, strict=True):
            expected = np.concatenate([np.atleast_1d(a[self._traced.index(name)]) for a in apart])
            if actual.shape != expected.shape or not np.allclose(actual, expected, 1e-4, 1e-5):
                return False
        return True

    def _with_free_batch(self) -> onnx.ModelProto:
        """Exporters write flattening as a Reshape to [1, -1], which would merge a batch."""
        model = onnx.ModelProto()
        model.CopyFrom(self._standard)
        model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
        constants, shapes = self.graph.constants, self.graph.shapes
        for node in model.graph.node:
            if node.op_type != "Reshape" or node.output[0] not in shapes:
                continue
            if node.input[0] not in constants and shapes[node.output[0]][:1] == (self._file_batch,):
                shape = np.array([-1, *shapes[node.output[0]][1:]], np.int64)
                node.input[1] = f"free-batch/{node.output[0]}"
                model.graph.initializer.append(numpy_helper.from_array(shape, node.input[1]))
        use_integers(model, self.graph)
        return model

    def _in_batches(self, run: Run, size: int, threads: int, *, pad: bool) -> Run:
        def run_batch(batch: NDArray[Any]) -> list[NDArray[Any]]:
            fed = np.resize(batch, (size, *batch.shape[1:])) if pad else batch
            outputs = run(np.ascontiguousarray(fed, self._input_type))
            return [output.reshape(len(fed), -1)[: len(batch)] for output in outputs]

        def run_all(inputs: NDArray[Any]) -> list[NDArray[Any]]:
            # A batch to each thread, which scales better than sharing out each small operator.
            batches = [inputs[at : at + size] for at in range(0, len(inputs), size)]
            with ThreadPoolExecutor(threads) as pool:
                parts = list((pool.map if threads > 1 else map)(run_batch, batches))
            return [np.concatenate(tensor) for tensor in zip(*parts, strict=True)]

        return run_all


def _open(model: onnx.ModelProto, tensors: Sequence[str], offsets: Offsets = NO_OFFSETS) -> Run:
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    for tensor, offset in offsets.items():
        _add_offset(exposed.graph, tensor, offset.shape)
    del exposed.graph.output[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(tensors))
    session = open_session(exposed)
    input_name = model.graph.input[0].name
    fed = {f"offset/{tensor}": offset for tensor, offset in offsets.items()}
    return lambda batch: list(session.run(list(tensors), {input_name: batch, **fed}))


def _add_offset(graph: onnx.GraphProto, tensor: str, shape: Sequence[int]) -> None:
    at, node = next((at, node) for at, node in enumerate(graph.node) if tensor in node.output)
    before, offset = f"before-offset/{tensor}", f"offset/{tensor}"
    node.output[list(node.output).index(tensor)] = before
    graph.node.insert(at + 1, helper.make_node("Add", [before, offset], [tensor]))
    graph.input.append(helper.make_tensor_value_info(offset, onnx.TensorProto.FLOAT, shape))
