"""Thresholds that lie so close to a reachable sum that float rounding could decide them.

There the float model and exact integer hardware may both be right, and still disagree.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.data.layout import InputScale
from harness.golden.graph import RESHAPING_OPS, Affine, Graph, Node, threshold_axis
from harness.golden.grids import QUANTISERS, Grid, quantiser_range, sums_grid

_EPSILON = float(np.finfo(np.float32).eps)
_MOST_STEPS = 256


class Margins(NamedTuple):
    node: str
    """The quantiser."""
    steps: NDArray[np.float64]
    """Per channel, from its closest threshold to a sum that can occur, in steps between sums."""
    at_risk: list[int]
    """The channels in which float32's error could reach that far."""
    tensor: str
    """The quantiser's input."""
    channels: NDArray[np.intp]
    """Of each of its elements."""
    step_sizes: NDArray[np.float64]
    """Per channel, in that tensor's units."""


def threshold_margins(graph: Graph, inputs: InputScale) -> Iterator[Margins]:
    """For each quantiser that follows a layer with integer weights and inputs."""
    for node in graph.nodes:
        is_layer = node.outputs[0] not in graph.constants and graph.linear_of(node)
        if (
            is_layer
            and (grid := sums_grid(graph, node, inputs))
            and (found := _follow(graph, node, grid))
        ):
            yield found


def _follow(graph: Graph, layer: Node, grid: Grid) -> Margins | None:
    tensor, value = layer.outputs[0], grid.value
    shape = graph.shapes[tensor]
    channels = np.indices(shape)[1 if layer.op == "Conv" else -1]  # of each element

    def per_channel(values: NDArray[Any]) -> NDArray[np.float64]:
        spread = np.empty(channels.max() + 1)
        spread[channels] = values
        return spread

    # A sum of inexact products errs by up to its largest partial sum's last bit; each inexact
    # scale or shift after it adds an error in proportion to the numbers that it handles.
    error = np.zeros(1) if _is_exact(value) else np.full(1, _EPSILON * grid.largest)
    rounds = 0
    while node := next((n for n in graph.nodes if tensor in n.inputs and n.op != "Shape"), None):
        if node.op in QUANTISERS:
            limits = [per_channel(limit) for limit in _limits(graph, node, channels.ndim)]
            return _margins(node, grid, value, limits, error, rounds, channels) if limits else None
        if (step := graph.affine_of(node)) is not None:
            value = value.then(Affine(*map(per_channel, step)))
            if node.op == "BatchNormalization" or not _is_exact(step):
                rounds += 1
                error = error + _EPSILON * np.abs(_divide(value.shift, value.scale))
        elif node.op in RESHAPING_OPS:
            channels = channels.reshape(graph.shapes[node.outputs[0]])
        elif node.op == "Transpose":
            channels = channels.transpose(node.attributes.get("perm"))
        elif node.op in ("MaxPool", "MaxPoolNHWC"):
            channels = channels[tuple(map(slice, graph.shapes[node.outputs[0]]))]
        else:
            return None
        tensor = node.outputs[0]
    return None


def _is_exact(step: Affine) -> bool:
    """A power of two and a shift on a coarse binary grid round no small integer."""
    return bool((np.abs(np.frexp(step.scale)[0]) == 0.5).all() and not (step.shift * 256 % 1).any())


def _divide(left: NDArray[Any], right: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.nan_to_num(left / right, nan=1e30, posinf=1e30, neginf=-1e30))


def _limits(graph: Graph, node: Node, rank: int) -> list[NDArray[Any]]:
    """The inputs at which the quantiser's output steps."""
    first, *others = (graph.constants[name] for name in node.inputs[1:])
    if node.op == "MultiThreshold":
        return [
            step.reshape(-1, *[1] * (rank - 1 - threshold_axis(node, rank))) for step in first.T
        ]
    if graph.is_bipolar_quantiser(node):
        return [-others[0] * first if others else np.zeros(1)]
    lowest, highest = quantiser_range(graph, node)
    mode = node.attributes.get("rounding_mode", "ROUND").upper()
    offset = 0.5 if mode == "ROUND" or mode.startswith("HALF") else float(mode == "FLOOR")
    codes = np.arange(lowest, highest) if highest - lowest <= _MOST_STEPS else ()
    return [(code + offset - others[0]) * first.astype(np.float64) for code in codes]


def _margins(
    node: Node,
    grid: Grid,
    value: Affine,
    limits: list[NDArray[np.float64]],
    error: NDArray[np.float64],
    rounds: int,
    channels: NDArray[np.intp],
) -> Margins:
    sums = _divide(np.array(limits) - value.shift, value.scale)
    # A sum of N values of -1 or +1 has N's parity, so it moves in steps of two.
    spacing = 2 if grid.bipolar else 1
    steps = (sums + grid.largest) / spacing
    distance = np.where(np.abs(sums) > grid.largest + 1, np.inf, np.abs(steps - steps.round()))
    at_risk = (distance * spacing < error + rounds * _EPSILON * np.maximum(1, np.abs(sums))).any(0)
    step_sizes = np.broadcast_to(np.abs(value.scale) * spacing, at_risk.shape)
    risky = np.flatnonzero(at_risk).tolist()
    return Margins(node.name, distance.min(0), risky, node.inputs[0], channels, step_sizes)
