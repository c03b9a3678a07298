"""What an ONNX file holds, with its partitions read in and its nodes in the order of execution."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import numpy_helper

from harness.errors import UsageError
from harness.userfiles import read_user_file

STANDARD_DOMAINS = ("", "ai.onnx")
PARTITION_OPS = ("GenericPartition", "StreamingDataflowPartition")
_USUAL_OPSETS = (11, 9, 13, 18)  # qonnx prefers the first


class StoredNode(NamedTuple):
    proto: onnx.NodeProto
    opset: int
    """The version of the standard operators in the file that it comes from."""


@dataclass
class StoredGraph:
    model: onnx.ModelProto
    """The outermost file."""
    nodes: list[StoredNode] = field(default_factory=list)
    constants: dict[str, NDArray[Any]] = field(default_factory=dict)
    datatypes: dict[str, str] = field(default_factory=dict)
    """FINN's annotations, such as UINT8, by tensor."""
    digest: "hashlib._Hash" = field(default_factory=hashlib.sha256)


def read_stored_graph(path: Path, partition: Path | None = None) -> StoredGraph:
    """`partition` is read in place of the file that the model's partition node names."""
    stored = _read(path, (), partition)
    for node in stored.nodes:
        for name in node.proto.output:
            stored.constants.pop(name, None)  # qonnx lets a node overwrite a stored tensor
    stored.nodes = _in_order(path, stored)
    _refuse_missing_tensors(path, stored)
    return stored


def tensors_read(node: onnx.NodeProto) -> Iterator[str]:
    """Its inputs, and those of the nodes in its branches and loops."""
    for each in _with_inner_nodes(node):
        yield from filter(None, each.input)


def renamed(node: onnx.NodeProto, rename: Callable[[str], str]) -> onnx.NodeProto:
    copy = onnx.NodeProto()
    copy.CopyFrom(node)
    for names in (copy.input, copy.output):
        names[:] = [name and rename(name) for name in names]
    return copy


def _with_inner_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    yield node
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _with_inner_nodes(inner)


def _read(path: Path, parents: tuple[Path, ...], partition: Path | None = None) -> StoredGraph:
    content = read_user_file(path, f"partition of {parents[-1]}," if parents else "model")
    try:
        model = onnx.load_model_from_string(content)
        _require_text_names(model.graph)
        stored_apart = [tensor for tensor in model.graph.initializer if tensor.external_data]
        onnx.load_external_data_for_model(model, str(path.parent))
        constants = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    except (DecodeError, onnx.checker.ValidationError, KeyError, TypeError, ValueError) as error:
        raise UsageError(
            f"The model {path} is cut short or is no ONNX file: {error}", "Export or copy it again."
        ) from error
    stored = StoredGraph(model, constants=constants)
    for part in (content, *(tensor.raw_data for tensor in stored_apart)):
        stored.digest.update(part)
    for annotation in model.graph.quantization_annotation:
        for entry in annotation.quant_parameter_tensor_names:
            if entry.key == "finn_datatype":
                stored.datatypes[annotation.tensor_name] = entry.value
    opset = _standard_opset(model)
    for node in model.graph.node:
        if node.op_type in PARTITION_OPS:
            chain = (*parents, path.resolve())
            _insert(_read(partition or _partition_path(node, chain), chain), node, stored)
        else:
            stored.nodes.append(StoredNode(node, opset))
    return stored


def _require_text_names(graph: onnx.GraphProto) -> None:
    """Protobuf hands over a damaged name as bytes, which neither onnx nor its runtime expects."""
    for node in graph.node:
        attributes = (attribute.name for attribute in node.attribute)
        for name in (node.op_type, node.domain, *node.input, *node.output, *attributes):
            if not isinstance(name, str):
                raise ValueError(f"the name {name!r} is not text")


def _standard_opset(model: onnx.ModelProto) -> int:
    """The one that the file imports, or else the first usual one that its nodes fit."""
    imported = {opset.domain: opset.version for opset in model.opset_import}
    if version := imported.get("") or imported.get("ai.onnx"):
        return int(version)

    def fits(node: onnx.NodeProto, version: int) -> bool:
        if not onnx.defs.has(node.op_type, version):
            return False
        schema = onnx.defs.get_schema(node.op_type, version)
        known = all(attribute.name in schema.attributes for attribute in node.attribute)
        return known and schema.min_input <= len(node.input) <= schema.max_input

    nodes = [n for n in model.graph.node if not n.domain and onnx.defs.has(n.op_type)]
    return max(_USUAL_OPSETS, key=lambda version: sum(fits(node, version) for node in nodes))


def _partition_path(node: onnx.NodeProto, chain: tuple[Path, ...]) -> Path:
    """The node names a path on the build machine, so a copy near the model comes first."""
    named = next((a.s.decode(errors="replace") for a in node.attribute if a.name == "model"), "")
    folder, parts = chain[-1].parent, PureWindowsPath(named).parts
    # FINN has a partition_0.onnx in each of two folders, so the folder's name has to count.
    places = (folder.joinpath(*parts[-2:]), folder.joinpath(*parts[-1:]), folder / named)
    # Unlike Path.is_file, this takes a folder that only its owner may enter for an absent one.
    candidates = [path for path in places if os.path.isfile(path)]
    if found := [path for path in candidates if path.resolve() not in chain]:
        return found[0]
    raise UsageError(
        f"The model {chain[-1]} keeps a partition in {named!r}, and there is no such other file.",
        "Copy that file beside the model, or use the model from before it was partitioned.",
    )


def _insert(partition: StoredGraph, node: onnx.NodeProto, parent: StoredGraph) -> None:
    graph = partition.model.graph
    inputs = [tensor.name for tensor in graph.input if tensor.name not in partition.constants]
    outer = dict(zip(inputs, node.input, strict=False))
    outer |= dict(zip((tensor.name for tensor in graph.output), node.output, strict=False))
    prefix = "+".join(node.output)

    def rename(name: str) -> str:
        return str(outer.get(name, f"{prefix}/{name}"))

    parent.nodes += [StoredNode(renamed(n.proto, rename), n.opset) for n in partition.nodes]
    parent.constants |= {rename(name): values for name, values in partition.constants.items()}
    parent.datatypes |= {rename(name): datatype for name, datatype in partition.datatypes.items()}
    parent.digest.update(partition.digest.digest())


def _in_order(path: Path, stored: StoredGraph) -> list[StoredNode]:
    """The nodes that the outputs need, in the file's order as far as that can be run."""
    nodes = stored.nodes
    producers = {name: at for at, node in enumerate(nodes) for name in node.proto.output}
    needs: dict[int, set[int]] = {}
    waiting = [producers[t.name] for t in stored.model.graph.output if t.name in producers]
    while waiting:
        if (at := waiting.pop()) not in needs:
            needs[at] = {producers[n] for n in tensors_read(nodes[at].proto) if n in producers}
            waiting += needs[at]
    done: dict[int, StoredNode] = {}
    while len(done) < len(needs):
        before = len(done)
        for at in sorted(needs.keys() - done.keys()):
            if needs[at] <= done.keys():
                done[at] = nodes[at]
        if len(done) == before:
            raise UsageError(f"The nodes of the model {path} form a cycle.", "Export it again.")
    return list(done.values())


def _refuse_missing_tensors(path: Path, stored: StoredGraph) -> None:
    given = {"", *stored.constants, *(tensor.name for tensor in stored.model.graph.input)}
    for node, _ in stored.nodes:
        if missing := [name for name in node.input if name not in given]:
            raise UsageError(
                f"A {node.op_type} node of the model {path} reads {missing[0]}, "
                "which the file neither stores nor computes.",
                "Export the model again, with its weights.",
            )
        given.update(node.output)
