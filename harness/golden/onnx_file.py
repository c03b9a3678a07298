"""A QONNX or ONNX file, read and turned into a model of standard operators."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import helper

from harness.errors import UsageError
from harness.golden.graph import Node
from harness.golden.lowering import LOWERINGS, REWRITES, family_of
from harness.golden.lowering.emitter import CannotLowerError, Emitter
from harness.golden.lowering.hardware import HARDWARE
from harness.golden.lowering.hardware.windows import with_joined_pools
from harness.golden.lowering.old_opsets import OLDEST_OPSET, upgraded
from harness.golden.lowering.tensors import Tensors
from harness.golden.lowering.whole_numbers import WholeNumbers
from harness.golden.runtime import IR_VERSION
from harness.golden.stored_graph import (
    STANDARD_DOMAINS,
    StoredGraph,
    read_stored_graph,
    tensors_read,
)

_RUNTIME_DOMAINS = ("ai.onnx.ml", "com.microsoft")
_EARLIER_STAGE = (
    "Use the model as exported or from an earlier step of FINN's, "
    "or give the design a `golden` function."
)


@dataclass(frozen=True)
class OnnxFile:
    nodes: tuple[Node, ...]
    """As the file has them, after the rewrites of `lowering.REWRITES`."""
    input: str
    constants: dict[str, NDArray[Any]]
    datatypes: dict[str, str]
    standard: onnx.ModelProto
    """The same computation in standard operators. Every tensor of the file keeps its name."""
    sha256: str


def read_onnx(path: Path, partition: Path | None = None) -> OnnxFile:
    """It may run parts of the model to find their shapes, and so may raise RUNTIME_ERRORS."""
    stored = read_stored_graph(path, partition)
    source = _only_input(path, stored)
    _refuse_unknown_operators(path, stored)
    opset = max([OLDEST_OPSET, *(node.opset for node in stored.nodes)])
    model = _empty_model(stored, source, opset)
    tensors = Tensors(model, stored.constants, stored.model.graph.value_info, stored.datatypes)
    whole_numbers = WholeNumbers(tensors)
    emit = Emitter(opset, tensors)
    whole_numbers.round_input(emit)
    nodes = []
    for as_stored, its_opset in with_joined_pools(stored.nodes):
        in_hardware = family_of(as_stored.domain) == HARDWARE
        try:
            for proto in _rewritten(as_stored, its_opset, emit):
                nodes.append(replace(_plain(proto), in_hardware=in_hardware))
                whole_numbers.add(emit, nodes[-1], _lowered(proto, nodes[-1], emit))
        except (CannotLowerError, LookupError, TypeError, ValueError) as error:
            name = as_stored.name or as_stored.output[0]
            raise UsageError(
                f"The golden engine cannot run the {as_stored.op_type} node {name} of {path}: "
                f"{error}.",
                _EARLIER_STAGE,
            ) from error
    sha256 = stored.digest.hexdigest()
    return OnnxFile(
        tuple(nodes), source.name, tensors.stored, stored.datatypes, tensors.whole_model(), sha256
    )


def _only_input(path: Path, stored: StoredGraph) -> onnx.ValueInfoProto:
    graph = stored.model.graph
    read = {name for node in stored.nodes for name in tensors_read(node.proto)}
    inputs = [each for each in graph.input if each.name in read - stored.constants.keys()]
    if len(inputs) != 1 or len(graph.output) != 1:
        raise UsageError(
            f"The model {path} has {len(inputs)} inputs and {len(graph.output)} outputs.",
            "Export it with one of each, or give the design a `golden` function.",
        )
    declared = inputs[0].type.tensor_type
    sizes = [axis.dim_value for axis in declared.shape.dim[1:]]
    if not sizes or min(sizes) < 1 or declared.elem_type not in helper.get_all_tensor_dtypes():
        raise UsageError(
            f"The model {path} does not fix the size of its input.",
            "Export it with a batch axis first, and with every other axis fixed.",
        )
    return inputs[0]  # type: ignore[no-any-return]


def _refuse_unknown_operators(path: Path, stored: StoredGraph) -> None:
    functions = {(function.domain, function.name) for function in stored.model.functions}

    def is_known(node: onnx.NodeProto) -> bool:
        if _key(node) in LOWERINGS or _key(node) in REWRITES:
            return True
        if node.domain in STANDARD_DOMAINS and onnx.defs.has(node.op_type):
            return True
        return node.domain in _RUNTIME_DOMAINS or (node.domain, node.op_type) in functions

    if unknown := sorted({node.op_type for node, _ in stored.nodes if not is_known(node)}):
        raise UsageError(
            f"The golden engine cannot run {', '.join(unknown)}, which the model {path} uses.",
            _EARLIER_STAGE,
        )


def _empty_model(stored: StoredGraph, source: onnx.ValueInfoProto, opset: int) -> onnx.ModelProto:
    """It imports what the nodes use, which files often list wrongly or not at all."""
    functions = [
        f for f in stored.model.functions if (family_of(f.domain), f.name) not in LOWERINGS
    ]
    used = {node.domain for node, _ in stored.nodes} & set(_RUNTIME_DOMAINS)
    used |= {each.domain for function in functions for each in (function, *function.node)}
    imported = {each.domain: each.version for each in stored.model.opset_import}
    versions = {name: imported.get(name, 1) for name in sorted(used - set(STANDARD_DOMAINS))}
    return helper.make_model(
        helper.make_graph([], "golden", [source], stored.model.graph.output),
        opset_imports=[helper.make_opsetid(*each) for each in ({"": opset} | versions).items()],
        functions=functions,
        ir_version=IR_VERSION,
    )


def _key(node: onnx.NodeProto) -> tuple[str, str]:
    return family_of(node.domain), node.op_type


def _rewritten(node: onnx.NodeProto, opset: int, emit: Emitter) -> Iterator[onnx.NodeProto]:
    if rewrite := REWRITES.get(_key(node)):
        yield from rewrite(emit.tensors, _plain(node))
    elif node.domain in STANDARD_DOMAINS:
        yield from upgraded(emit.tensors, node, opset, emit.opset)
    else:
        yield node


def _lowered(proto: onnx.NodeProto, node: Node, emit: Emitter) -> list[onnx.NodeProto]:
    if lower := LOWERINGS.get(_key(proto)):
        return emit.finish(lower(emit, node), node.outputs[0])
    # ONNX Runtime refuses two nodes of one name, and tensors' names never repeat.
    proto.name = node.outputs[0]
    if proto.domain in STANDARD_DOMAINS:
        proto.domain = ""
    return [proto]


def _plain(node: onnx.NodeProto) -> Node:
    attributes: dict[str, Any] = {}
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        attributes[attribute.name] = value.decode() if isinstance(value, bytes) else value
    inputs, outputs = (tuple(filter(None, names)) for names in (node.input, node.output))
    return Node(node.op_type, node.name or outputs[0], inputs, outputs, attributes)
