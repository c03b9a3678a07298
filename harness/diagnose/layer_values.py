"""The golden values of each layer for the first wrong images, as files for $readmemh."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.data.layout import arrange
from harness.diagnose.case import Case
from harness.diagnose.model_layers import ModelLayer, layers_of
from harness.golden.grids import Grid
from harness.golden.sources import ModelReference

_MOST_IMAGES = 4
_MOST_VALUES = 1 << 20


class _Words(NamedTuple):
    values: NDArray[np.int64]
    bits: int
    form: str


def layer_files(case: Case) -> Iterator[tuple[str, str]]:
    """The name and the text of each file. There are none unless a model gives the answers."""
    reference = case.design.golden.reference
    if not isinstance(reference, ModelReference):
        return
    model = reference.model
    layers = layers_of(model.graph, reference.inputs)
    tensors = [tensor for layer in layers for tensor in (_feature_map(layer), layer.sums)]
    if not tensors:
        return
    fitting = _MOST_VALUES // sum(math.prod(model.graph.shapes[each][1:]) for each in tensors)
    images = case.wrong[: max(1, min(_MOST_IMAGES, fitting))]
    inputs = arrange(reference.inputs(case.pixels[images]), model.input_shape)
    assert inputs is not None
    rows = dict(zip(tensors, model.runner(tensors, threads=1)(inputs), strict=True))
    names = [case.dataset.names[image] for image in images]
    for layer in layers:
        given, sums = (
            _channels_last(layer, tensor, rows[tensor])
            for tensor in (_feature_map(layer), layer.sums)
        )
        if layer.name.startswith("FC") and given.shape[1:] == layer.columns.shape:
            given = given[:, layer.columns]
        yield f"{layer.name}.input.hex", _text(_input_words(given, layer.input_grid), names)
        notes = []
        if falling := np.flatnonzero(layer.falling).tolist():
            notes.append(f"FINN and the generator negate the sums of the channels {falling}.")
        yield f"{layer.name}.sums.hex", _text(_sum_words(sums, layer.sums_grid), names, *notes)


def _feature_map(layer: ModelLayer) -> str:
    """The layer's input, before it is cut into windows."""
    source = layer.graph.producer(layer.node.inputs[0])
    return source.inputs[0] if source and source.op == "Im2Col" else layer.node.inputs[0]


def _channels_last(layer: ModelLayer, tensor: str, rows: NDArray[Any]) -> NDArray[Any]:
    shape = layer.graph.shapes[tensor][1:]
    if math.prod(shape) != rows.shape[1]:  # the model has moved its batch to another axis
        shape = layer.graph.shapes[tensor]
    values = rows.reshape(len(rows), *shape)
    return np.moveaxis(values, 1, -1) if layer.node.op == "Conv" else values


def _input_words(values: NDArray[Any], grid: Grid | None) -> _Words:
    if grid is None:
        return _float_words(values)
    codes = grid.value.undo(values).round().astype(np.int64)
    if grid.bipolar:
        return _Words((codes + 1) // 2, 1, "1 for +1, and 0 for -1")
    return _Words(codes, int(grid.largest).bit_length() + 1, "an integer in two's complement")


def _sum_words(values: NDArray[Any], grid: Grid | None) -> _Words:
    if grid is None:
        return _float_words(values)
    form = "a dot product in two's complement"
    if grid.bipolar:
        form += f", and its popcount is (word + {int(grid.largest)}) / 2"
    dots = grid.value.undo(values).round().astype(np.int64)
    return _Words(dots, int(grid.largest).bit_length() + 1, form)


def _float_words(values: NDArray[Any]) -> _Words:
    return _Words(values.astype(np.float32).view(np.uint32).astype(np.int64), 32, "a float32")


def _text(words: _Words, names: list[str], *notes: str) -> str:
    shape, digits = words.values.shape[1:], -(-words.bits // 4)
    lines = [
        f"// {len(names)} images of {math.prod(shape)} words of {words.bits} bits",
        f"// Each word is {words.form}.",
        f"// An image is {' x '.join(map(str, shape))}, in which the channel changes fastest.",
        *(f"// {note}" for note in notes),
    ]
    for name, image in zip(names, words.values % (1 << words.bits), strict=True):
        lines += [f"// {name!a}", *(f"{word:0{digits}x}" for word in image.ravel().tolist())]
    return "\n".join([*lines, ""])
