"""The first node of a stage whose values the stage before it does not have.

Steps rename, merge and reorder nodes and move scales between them, so tensors are matched by their
values on the changed images, up to layout and units.
"""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.diagnose.stages.stage import Stage
from harness.golden.graph import LEVEL_KEEPING_OPS, Graph, Node, datatype_range
from harness.golden.grids import QUANTISERS

_POOLS = ("MaxPool", "MaxPoolNHWC")
_MOVING_OPS = LEVEL_KEEPING_OPS.difference(_POOLS)
_FEWEST_IMAGES = 16  # so that no two tensors match by chance
_MOST_VALUES = 1 << 24
_TOLERANCE = 1e-3  # in standard deviations


class Culprit(NamedTuple):
    node: str
    layer: str | None
    """The last layer with weights up to that node, such as Conv-2."""
    overflow: str | None
    """A sentence, where a type of that node is too narrow."""

    def __str__(self) -> str:
        return f"the node {self.node}" + (f" of {self.layer}" if self.layer else "")


class _Proof(IntEnum):
    """What shows that a tensor is right."""

    NONE = 0
    SUMS = 1
    """Sums match only up to a shift, so they do not prove the quantiser before them."""
    LEVELS = 2


def find_culprit(
    before: Stage, stage: Stage, pixels: NDArray[Any], changed: NDArray[np.intp]
) -> Culprit | None:
    """None if the two differ only in a scale or a shift at their ends."""
    graph = stage.model.graph
    fitting = _MOST_VALUES // max(1, sum(math.prod(graph.shapes[t][1:]) for t in _computed(graph)))
    images = changed[: max(_FEWEST_IMAGES, fitting)]
    others = np.setdiff1d(np.arange(len(pixels)), changed)[: max(0, _FEWEST_IMAGES - len(images))]
    few = pixels[np.concatenate([images, others])]
    known, values = _traced(before, few), _traced(stage, few)
    proofs: dict[str, _Proof] = {}
    first = None
    for node in reversed(graph.nodes):
        proof = max(proofs.get(name, _Proof.NONE) for name in node.outputs)
        if (own := values.get(node.outputs[0])) is not None:
            has_levels = _has_levels(graph, node)
            if any(_match(own, other, as_levels=has_levels) for other in known.values()):
                proof = max(proof, _Proof.LEVELS if has_levels else _Proof.SUMS)
            elif has_levels and proof < _Proof.LEVELS:
                proof = _Proof.NONE
            if proof == _Proof.NONE:
                first = node
        for name in node.inputs:
            proofs[name] = max(proof, proofs.get(name, _Proof.NONE))
    if first is None:
        return None
    names = graph.layer_names()
    passed = (node.outputs[0] for node in reversed(graph.nodes[: _place(graph, first) + 1]))
    layer = next((names[tensor] for tensor in passed if tensor in names), None)
    return Culprit(first.name, layer, _overflow(stage, first, few))


def _place(graph: Graph, node: Node) -> int:
    return next(at for at, each in enumerate(graph.nodes) if each is node)


def _computed(graph: Graph) -> list[str]:
    """The output of each node that does more with the image than move its values."""
    varying, names = {graph.input}, []
    for node in graph.nodes:
        if node.op != "Shape" and not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            if node.op not in (*_MOVING_OPS, "ArgMax", "TopK"):
                names.append(node.outputs[0])
    return names


def _traced(stage: Stage, pixels: NDArray[Any]) -> dict[str, NDArray[Any]]:
    graph = stage.model.graph
    if not (names := _computed(graph)):
        return {}
    rows = stage.model.runner(names)(stage.arranged(pixels))
    shapes = [graph.shapes[name][1:] for name in names]
    return {
        name: each.reshape(-1, *shape) if each.shape[1] == np.prod(shape) else each
        for name, each, shape in zip(names, rows, shapes, strict=True)
    }


def _has_levels(graph: Graph, node: Node) -> bool:
    """It is a quantiser, or it pools what one gives."""
    source: Node | None = node
    while source and source.op in LEVEL_KEEPING_OPS:
        source = graph.producer(source.inputs[0])
    return source is not None and source.op in QUANTISERS


def _match(ours: NDArray[Any], theirs: NDArray[Any], *, as_levels: bool) -> bool:
    """Levels may differ by one scale and shift. Sums may differ by one for each value."""
    if ours.size != theirs.size:
        return False
    for layouts in _layouts(ours, theirs):
        one, other = (_standardised(each, None if as_levels else 0) for each in layouts)
        distance = np.abs(one - other).max(0)
        if not as_levels:
            distance = np.minimum(distance, np.abs(one + other).max(0))
        if distance.max() < _TOLERANCE:
            return True
    return False


def _layouts(ours: NDArray[Any], theirs: NDArray[Any]) -> Iterator[tuple[NDArray[Any], ...]]:
    yield ours, theirs
    if ours.ndim > 2:
        yield np.moveaxis(ours, -1, 1), theirs
    if theirs.ndim > 2:
        yield ours, np.moveaxis(theirs, -1, 1)


def _standardised(values: NDArray[Any], axis: int | None) -> NDArray[np.float64]:
    rows = values.reshape(len(values), -1).astype(np.float64)
    spread = rows.std(axis)
    # A value that only float rounding moves is a constant.
    is_constant = spread <= 1e-6 * np.abs(rows).max(axis)
    return np.asarray((rows - rows.mean(axis)) / np.where(is_constant, np.inf, spread))


def _overflow(stage: Stage, node: Node, pixels: NDArray[Any]) -> str | None:
    if node.op != "Wrap" or not (holds := datatype_range(node.attributes["datatype"])):
        return None
    (values,) = stage.model.runner(node.inputs)(stage.arranged(pixels))
    reached = values.max() if values.max() > holds[1] else values.min()
    return (
        f"Its {node.attributes['role']} is {node.attributes['datatype']}, which holds "
        f"{holds[0]:,.0f} to {holds[1]:,.0f}, and a value reaches {reached:,.0f}."
    )
