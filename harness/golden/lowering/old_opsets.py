"""Standard nodes from a file whose opset is older than the model's."""

import onnx
from onnx import helper, numpy_helper, version_converter

from harness.golden.lowering.emitter import CannotLowerError
from harness.golden.lowering.tensors import Tensors, declaration
from harness.golden.stored_graph import renamed

OLDEST_OPSET = 9
"""The lowerings need it."""


def upgraded(
    tensors: Tensors, node: onnx.NodeProto, opset: int, wanted: int
) -> list[onnx.NodeProto]:
    """ONNX's converter gets one node at a time, because it needs shapes and knows no QONNX."""
    if not onnx.defs.has(node.op_type, opset):
        return [node]
    if onnx.defs.get_schema(node.op_type, wanted).since_version <= opset:
        return [node]
    inputs = [declaration(name, tensors.sample(name)) for name in dict.fromkeys(node.input) if name]
    outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
    alone = helper.make_model(
        helper.make_graph([node], "alone", inputs, outputs),
        opset_imports=[helper.make_opsetid("", opset)],
    )
    try:
        graph = version_converter.convert_version(alone, wanted).graph
    except (RuntimeError, version_converter.ConvertError) as error:
        raise CannotLowerError(f"it cannot be converted from opset {opset}: {error}") from error

    def rename(name: str) -> str:
        return name if name in (*node.input, *node.output) else f"{node.output[0]}/{name}"

    for tensor in graph.initializer:
        tensors.stored[rename(tensor.name)] = numpy_helper.to_array(tensor)
    return [renamed(each, rename) for each in graph.node]
