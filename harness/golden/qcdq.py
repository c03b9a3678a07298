"""QuantizeLinear, Clip and DequantizeLinear, seen as the Quant node that they stand for.

This serves the code that reads a graph's structure. The model still runs as its file has it.
Such a Quant node has the attribute `codes`, its lowest and highest. Where no DequantizeLinear
follows at once, it also has `gives_codes`, and its output is the codes and not their values.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.golden.graph import Graph, Node

Types = dict[str, np.dtype[Any]]


class _Steps(NamedTuple):
    """Both broadcast on the node's input."""

    scale: NDArray[np.float32]
    zero_point: NDArray[np.float32]


def with_quant_nodes(graph: Graph, types: Types) -> Graph:
    """`types` has the element type of each tensor that a node computes."""
    seen = replace(graph, constants=dict(graph.constants), shapes=dict(graph.shapes))
    nodes = []
    for node in graph.nodes:
        nodes += _as_quant(seen, node, types) or _as_arithmetic(seen, node) or [node]
    return replace(seen, nodes=_needed(nodes, graph.output))


def _as_quant(graph: Graph, node: Node, types: Types) -> list[Node]:
    """For a QuantizeLinear, and for the Clip or the DequantizeLinear that follows one."""
    gives_codes, lowest, highest = node.op != "DequantizeLinear", -np.inf, np.inf
    source = node if gives_codes else graph.producer(node.inputs[0])
    if source and source.op == "Clip" and len(source.inputs) == 3 and _is_fixed(graph, source):
        lowest, highest = (float(graph.constants[name].item()) for name in source.inputs[1:])
        source = graph.producer(source.inputs[0])
    if not source or source.op != "QuantizeLinear" or types[source.outputs[0]].kind not in "iu":
        return []
    steps = _steps_of(graph, source)
    undone_by = steps if gives_codes else _steps_of(graph, node)
    if not steps or not undone_by or not all(map(np.array_equal, steps, undone_by)):
        return []
    storage = np.iinfo(types[source.outputs[0]])
    # Quant adds the zero point before it rounds, which moves the ties if that is odd.
    is_as_quant = not (gives_codes or (steps.zero_point % 2).any())
    attributes = {
        "codes": (max(lowest, float(storage.min)), min(highest, float(storage.max))),
        "gives_codes": gives_codes,
        "rounding_mode": "ROUND" if is_as_quant else "HALF_EVEN_AS_IN_QUANTIZE_LINEAR",
    }
    parameters = _store(graph, node, *steps, np.array(storage.bits, np.float32))
    return [Node("Quant", source.name, (source.inputs[0], *parameters), node.outputs, attributes)]


def _as_arithmetic(graph: Graph, node: Node) -> list[Node]:
    """A DequantizeLinear on its own is a shift and a scale."""
    is_on_data = node.op == "DequantizeLinear" and node.outputs[0] not in graph.constants
    if not is_on_data or not (steps := _steps_of(graph, node)):
        return []
    (scale, zero_point), shifted = _store(graph, node, *steps), f"{node.outputs[0]}/shifted"
    graph.shapes[shifted] = graph.shapes[node.outputs[0]]
    return [
        Node("Sub", node.name, (node.inputs[0], zero_point), (shifted,), {}),
        Node("Mul", node.name, (shifted, scale), node.outputs, {}),
    ]


def _is_fixed(graph: Graph, node: Node) -> bool:
    return all(name in graph.constants for name in node.inputs[1:])


def _steps_of(graph: Graph, node: Node) -> _Steps | None:
    if node.attributes.get("block_size") or not _is_fixed(graph, node):
        return None
    scale, *given = (graph.constants[name].astype(np.float32) for name in node.inputs[1:])
    shape = []
    if scale.size > 1:
        shape = [1] * len(graph.shapes[node.inputs[0]])
        shape[node.attributes.get("axis", 1)] = -1
    zero_point = given[0] if given else np.zeros_like(scale)
    return _Steps(scale.reshape(shape), zero_point.reshape(shape))


def _store(graph: Graph, node: Node, *parameters: NDArray[Any]) -> list[str]:
    names = [f"{node.outputs[0]}/parameter-{at}" for at in range(len(parameters))]
    for name, values in zip(names, parameters, strict=True):
        graph.constants[name], graph.shapes[name] = values, values.shape
    return names


def _needed(nodes: list[Node], output: str) -> tuple[Node, ...]:
    wanted, kept = {output}, []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            kept.append(node)
    return tuple(reversed(kept))
