"""A design's `input_range`: the one that its model settles, and the others that are worth a try."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from harness.designs.host_side import PIXEL_RANGE
from harness.designs.packing import DataType
from harness.errors import UsageError
from harness.golden.model import OnnxModel
from harness.golden.model_input import InputQuantiser, describe_input

Range = tuple[float, float]

_MNIST_MEAN, _MNIST_DEVIATION = 0.1307, 0.3081  # as in PyTorch's example, which many copy
USUAL_RANGES = (
    (0, 1),
    (-1, 1),
    (0, 255),
    (-128, 127),
    (-0.5, 0.5),
    (-_MNIST_MEAN / _MNIST_DEVIATION, (1 - _MNIST_MEAN) / _MNIST_DEVIATION),
    (0, 255 / 256),
    (-1, 127 / 128),
)


class SettledRange(NamedTuple):
    range: Range
    reason: str
    """A whole sentence."""
    is_declared: bool
    """The model's author has stated it. Otherwise it follows from how such builds are made."""


def own_range(board: DataType) -> Range:
    """What a design with no `input_range` has. Real numbers carry the pixels unchanged."""
    return PIXEL_RANGE if board.is_real else (board.lowest, board.highest)


def settled_range(model: OnnxModel | None, board: DataType) -> SettledRange | None:
    """None where the model and the board's input type leave the range open."""
    if model is None or board.is_real:
        return None
    marked, quantiser = marked_type(model), describe_input(model.graph).quantiser
    if marked == board:
        reason = f"The model's input is marked {board.name}, which is the board's type."
        return SettledRange(own_range(board), reason, is_declared=True)
    if marked and marked.bits == board.bits == 1:
        reason = f"The model's input is marked {marked.name}, and the board takes {board.name}."
        return SettledRange(own_range(marked), reason, is_declared=True)
    if quantiser and (found := _range_of_codes(quantiser, board)):
        reason = f"The board's {board.name} values are the codes of the model's first quantiser."
        return SettledRange(found, reason, is_declared=False)
    if board.name == "BIPOLAR":
        reason = "The board takes BIPOLAR values, which a model gets as -1 and +1."
        return SettledRange(own_range(board), reason, is_declared=False)
    return None


def candidate_ranges(model: OnnxModel | None, board: DataType) -> list[Range]:
    """The likeliest first."""
    settled = settled_range(model, board)
    ranges = [*([settled.range] if settled else []), *USUAL_RANGES, own_range(board)]
    quantiser = describe_input(model.graph).quantiser if model else None
    if quantiser and quantiser.values:
        ranges.append(quantiser.values)
    return list(dict.fromkeys(_shortest(*each) for each in ranges if each[0] < each[1]))


def marked_type(model: OnnxModel) -> DataType | None:
    """The integer type that FINN's annotation gives the model's input."""
    with suppress(UsageError):  # It has none, or one such as SCALEDINT<8>, which has no range.
        found = DataType.named(describe_input(model.graph).datatype or "")
        return None if found.is_real else found
    return None


def format_range(bounds: Range) -> str:
    """As a boards file has it, with every digit."""
    low, high = (np.format_float_positional(float(end), trim="-") for end in bounds)
    return f"[{low}, {high}]"


def _range_of_codes(quantiser: InputQuantiser, board: DataType) -> Range | None:
    if quantiser.values is None or quantiser.values[0] >= quantiser.values[1]:
        return None
    (first, last), (low, high) = quantiser.codes, quantiser.values
    if board.bits == 1:
        return _shortest(low, high) if quantiser.bipolar or last - first == 1 else None
    # A narrow quantiser leaves out one code of its type: the lowest if signed, else the highest.
    below, above = first - board.lowest, board.highest - last
    if quantiser.bipolar or (below, above) not in ((0, 0), (1, 0) if board.lowest else (0, 1)):
        return None
    step = (high - low) / (last - first)
    return _shortest(low - below * step, high + above * step)


def _shortest(low: float, high: float) -> Range:
    """A model's constants are float32, so a scale of 0.05 is to give -6.4 and not -6.4000001."""
    return float(str(np.float32(low))), float(str(np.float32(high)))
