"""QuantizeLinear, Clip and DequantizeLinear, seen as the Quant node that they stand for.

This serves the code that reads a graph's structure. The model still runs as its file has it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.golden.graph import Graph, Node

_ROUNDS_BEFORE_ZERO_POINT = "HALF_EVEN_BEFORE_ZERO_POINT"


def with_quant_nodes(graph: Graph, types: dict[str, np.dtype[Any]]) -> Graph:
    """Codes that no DequantizeLinear undoes at once become a Quant node, a Div and an Add."""
    constants, shapes, nodes = dict(graph.constants), dict(graph.shapes), []

    def store(name: str, values: NDArray[Any]) -> str:
        constants[name], shapes[name] = values, values.shape
        return name

    def step(op: str, node: Node, inputs: list[str], result: str, **attributes: Any) -> str:
        nodes.append(Node(op, node.name, tuple(inputs), (result,), attributes))
        shapes[result] = graph.shapes[node.outputs[0]]
        if node.outputs[0] in graph.constants:
            constants.setdefault(result, graph.constants[node.outputs[0]])
        return result

    for node in graph.nodes:
        result = node.outputs[0]
        source, codes = _quantiser_before(graph, node, types)
        own = _grid(graph, node)
        is_undone = node.op == "DequantizeLinear"
        grid = source and _grid(graph, source)
        if source and grid and (not is_undone or (own and all(map(np.array_equal, grid, own)))):
            scale, zero = store(f"{result}/scale", grid[0]), store(f"{result}/zero", grid[1])
            bits = store(f"{result}/bits", np.array(8.0 * types[source.outputs[0]].itemsize))
            # Quant adds the zero point before it rounds, which moves the ties if that is odd.
            mode = _ROUNDS_BEFORE_ZERO_POINT if (grid[1] % 2).any() else "ROUND"
            inputs = [source.inputs[0], scale, zero, bits]
            name = result if is_undone else f"{result}/values"
            values = step("Quant", node, inputs, name, codes=codes, rounding_mode=mode)
            if not is_undone:
                steps = step("Div", node, [values, scale], f"{result}/steps")
                step("Add", node, [steps, zero], result)
        elif is_undone and own and result not in graph.constants:
            scale, zero = store(f"{result}/scale", own[0]), store(f"{result}/zero", own[1])
            steps = step("Sub", node, [node.inputs[0], zero], f"{result}/steps")
            step("Mul", node, [steps, scale], result)
        else:
            nodes.append(node)
    return replace(graph, nodes=_needed(nodes, graph), constants=constants, shapes=shapes)


def _quantiser_before(
    graph: Graph, node: Node, types: dict[str, np.dtype[Any]]
) -> tuple[Node | None, tuple[float, float]]:
    """The QuantizeLinear that is this node or leads straight to it, and the codes that are left."""
    lowest, highest = -np.inf, np.inf
    at = graph.producer(node.inputs[0]) if node.op == "DequantizeLinear" else node
    if at and at.op == "Clip" and len(at.inputs) == 3 and set(at.inputs[1:]) <= {*graph.constants}:
        lowest, highest = (float(graph.constants[name].item()) for name in at.inputs[1:])
        at = graph.producer(at.inputs[0])
    if at is None or at.op != "QuantizeLinear" or types[at.outputs[0]].kind not in "iu":
        return None, (lowest, highest)
    limits = np.iinfo(types[at.outputs[0]])
    return at, (max(lowest, float(limits.min)), min(highest, float(limits.max)))


def _grid(graph: Graph, node: Node) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """The scale and the zero point, shaped so that they broadcast on the node's input."""
    if node.op not in ("QuantizeLinear", "DequantizeLinear") or node.attributes.get("block_size"):
        return None
    if not set(node.inputs[1:]) <= graph.constants.keys():
        return None
    scale, *zero_point = (graph.constants[name].astype(np.float32) for name in node.inputs[1:])
    shape = []
    if scale.size > 1:
        shape = [1] * len(graph.shapes[node.inputs[0]])
        shape[node.attributes.get("axis", 1)] = -1
    zero = zero_point[0] if zero_point else np.zeros_like(scale)
    return scale.reshape(shape), zero.reshape(shape)


def _needed(nodes: list[Node], graph: Graph) -> tuple[Node, ...]:
    wanted, kept = {graph.output}, []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            kept.append(node)
    return tuple(reversed(kept))
