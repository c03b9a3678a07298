"""What a model's graph settles about its input, from which the input's scale can be derived."""

from dataclasses import dataclass

import numpy as np

from harness.golden.graph import RESHAPING_OPS, Affine, Graph, Node, affine
from harness.golden.grids import QUANTISERS, quantiser_range

_MOVING_OPS = RESHAPING_OPS | {"Transpose"}
_FLOAT_TYPES = (1, 10, 11)  # ONNX's numbers for float32, float16 and float64
_UNEVENNESS = 0.01  # of one step


@dataclass(frozen=True)
class InputQuantiser:
    node: str
    codes: tuple[int, int]
    """The lowest and the highest."""
    bipolar: bool
    """The codes are -1 and +1, with no 0 between them."""
    values: tuple[float, float] | None
    """The model inputs that those two codes stand for. Under a negative scale the first is larger.

    None where no one range gives every code: the steps are uneven, or differ between channels.
    A quantiser with one threshold settles only that, so these are then values on either side of it.
    """


@dataclass(frozen=True)
class ModelInput:
    datatype: str | None
    """FINN's annotation on the input tensor, such as UINT8 or BIPOLAR."""
    quantiser: InputQuantiser | None
    """The first one, if only reshapes, transposes and scalar scales and shifts come before it."""


def describe_input(graph: Graph) -> ModelInput:
    return ModelInput(graph.datatypes.get(graph.input), _first_quantiser(graph))


def _first_quantiser(graph: Graph) -> InputQuantiser | None:
    tensor, before = graph.input, affine()
    while True:
        readers = [node for node in graph.nodes if tensor in node.inputs and node.op != "Shape"]
        if len(readers) != 1:
            return None
        (node,) = readers
        if node.op in QUANTISERS:
            is_fixed = all(name in graph.constants for name in node.inputs[1:])
            return _describe(graph, node, before) if is_fixed else None
        step = graph.affine_of(node)
        if step is not None and step.scale.all() and not any(map(np.ptp, step)):
            before = before.then(affine(step.scale.flat[0], step.shift.flat[0]))
        elif node.op not in _MOVING_OPS and node.attributes.get("to") not in _FLOAT_TYPES:
            return None
        tensor = node.outputs[0]


def _describe(graph: Graph, node: Node, before: Affine) -> InputQuantiser:
    read = _threshold_levels if node.op == "MultiThreshold" else _quant_levels
    codes, bipolar, levels = read(graph, node)
    values = None
    if levels is not None:
        lowest, highest = before.undo(np.array(levels)).tolist()
        values = (lowest, highest)
    return InputQuantiser(node.name, (int(codes[0]), int(codes[1])), bipolar, values)


_Levels = tuple[tuple[float, float], bool, tuple[float, float] | None]
"""The codes, whether they are bipolar, and the quantiser's own inputs that they stand for."""


def _quant_levels(graph: Graph, node: Node) -> _Levels:
    bipolar = graph.is_bipolar_quantiser(node)
    codes = (-1.0, 1.0) if bipolar else quantiser_range(graph, node)
    scale = graph.constants[node.inputs[1]]
    zero_point = graph.constants[node.inputs[2]] if node.inputs[2:] else np.zeros(1)
    if np.ptp(scale) or np.ptp(zero_point):
        return codes, bipolar, None
    step, zero = float(scale.flat[0]), float(zero_point.flat[0])
    return codes, bipolar, ((codes[0] - zero) * step, (codes[1] - zero) * step)


def _threshold_levels(graph: Graph, node: Node) -> _Levels:
    thresholds = np.sort(graph.constants[node.inputs[1]].astype(np.float64))
    row, count = thresholds[0], thresholds.shape[1]
    scale, bias = node.attributes.get("out_scale", 1), node.attributes.get("out_bias", 0)
    bipolar = (scale, bias, count) == (2, -1, 1)
    are_codes = bipolar or (scale == 1 and not bias % 1)
    codes = (bias, bias + scale * count) if are_codes else (0, count)
    step = np.ptp(row) / (count - 1) if count > 1 else 2.0 if bipolar else 1.0
    even = row[0] + step * np.arange(count)
    if not step or np.abs(thresholds - even).max() > _UNEVENNESS * step:
        return codes, bipolar, None
    # A code stands for the middle between its two thresholds. FINN rounds the thresholds of an
    # integer input up, and there it stands for the middle one of the integers between them.
    below = step // 2 + step % 2 if count > 1 and not (row % 1).any() else step / 2
    return codes, bipolar, (row[0] - below, row[-1] + step - below)
