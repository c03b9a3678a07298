"""The ways in which a whole layer goes wrong in hardware."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.diagnose.model_layers import ModelLayer
from harness.record.result import Cause
from harness.xnor.binary import divisors

_NARROWEST_ACCUMULATOR = 4


class LayerFault(NamedTuple):
    cause: Cause
    what: str
    """It follows "The board answers like the golden model with"."""
    fix: str
    settings: dict[str, NDArray[Any]]
    """For `VariableLayer.set`."""


def faults_of(layer: ModelLayer, others: Mapping[str, ModelLayer]) -> Iterator[LayerFault]:
    """`others` has the same layer of the lab's other models, by the names of their designs."""
    yield from _zero_weights(layer)
    yield from _strict_comparison(layer)
    yield from _wrapping_accumulator(layer)
    yield from _foreign_weights(layer, others)
    yield from _wrong_lanes(layer)


def _signs(layer: ModelLayer) -> list[NDArray[np.float32]]:
    """By what hardware may multiply each channel's weights before it stores them."""
    negated = np.where(layer.falling, -1, 1).astype(np.float32)
    return [negated, np.abs(negated)] if layer.falling.any() else [negated]


def _strict_comparison(layer: ModelLayer) -> Iterator[LayerFault]:
    if layer.margins is None or (grid := layer.sums_grid) is None:
        return
    # One more in a popcount is two more in the dot product.
    for step in (2, 1) if grid.bipolar else (1,):
        for signs in _signs(layer):
            yield LayerFault(
                "strict-comparison",
                f"> in place of >= at the thresholds of {layer.name}",
                "Let a sum that equals its threshold count as having reached it.",
                {"offset": -step * signs * np.abs(grid.value.scale)},
            )


def _wrapping_accumulator(layer: ModelLayer) -> Iterator[LayerFault]:
    if (grid := layer.sums_grid) is None:
        return
    largest = int(grid.largest)
    for bits in range(largest.bit_length(), _NARROWEST_ACCUMULATOR - 1, -1):
        # Of each form, the lowest dot product that it holds and how far its range reaches.
        forms = {"a signed sum": (-(2 ** (bits - 1)), 2**bits)}
        if grid.bipolar:
            forms["a signed popcount"] = (-(2**bits) - largest, 2 ** (bits + 1))
            forms["an unsigned popcount"] = (-largest, 2 ** (bits + 1))
        for form, (lowest, period) in forms.items():
            for signs in _signs(layer):
                yield LayerFault(
                    "accumulator-wrap",
                    f"the accumulator of {layer.name} wrapping as {form} of {bits} bits",
                    f"Widen it. {largest.bit_length() + 1} bits hold every sum of that layer.",
                    {
                        "start": grid.value(signs * (lowest - 0.5)),
                        "period": grid.value.scale * signs * period,
                    },
                )


def _zero_weights(layer: ModelLayer) -> Iterator[LayerFault]:
    ones = np.ones_like(layer.codes)
    readings = [0 * ones]
    if layer.has_binary_weights:  # a cleared bit stands for -1, and a model's 0 is quantised to +1
        readings += [*(-ones * signs[:, None] for signs in _signs(layer)), ones]
    for codes in readings:
        for settings in _with_codes(layer, codes):
            yield LayerFault(
                "zero-weights",
                f"all weights of {layer.name} zero",
                "Look in the build's log for a .mem or .dat file that was not found. If the layer "
                "gets its weights at run time, see that they are written.",
                settings,
            )


def _foreign_weights(layer: ModelLayer, others: Mapping[str, ModelLayer]) -> Iterator[LayerFault]:
    for design, other in others.items():
        if other.codes.shape != layer.codes.shape:
            continue
        signs = np.where(layer.falling ^ other.falling, -1, 1).astype(np.float32)[:, None]
        for codes in (other.codes, other.codes * signs) if (signs < 0).any() else (other.codes,):
            for settings in _with_codes(layer, codes):
                yield LayerFault(
                    "foreign-weights",
                    f"the weights of the design {design} in {layer.name}",
                    "That layer's weights are left over from another build. Build in an empty "
                    "folder, and check the paths of the weight files.",
                    settings,
                )


def _wrong_lanes(layer: ModelLayer) -> Iterator[LayerFault]:
    for what, codes in _reordered(layer):
        for settings in _with_codes(layer, codes):
            yield LayerFault(
                "wrong-lane-order",
                f"the weights of {layer.name} {what}",
                "Pack that layer's weights in the order in which its hardware reads them.",
                settings,
            )


def _reordered(layer: ModelLayer) -> Iterator[tuple[str, NDArray[np.float32]]]:
    codes, (channels, fan_in) = layer.codes, layer.codes.shape
    as_in_model = codes.take(layer.columns.argsort(), axis=1)
    is_rearranged = (np.diff(layer.columns) != 1).any()
    if is_rearranged:
        yield "stored channel after channel, and read pixel after pixel", as_in_model
    for lanes in divisors(fan_in)[1:]:
        what, order = f"reversed within each {lanes} input lanes (SIMD)", _reversed(fan_in, lanes)
        yield what, codes.take(order, axis=1)
        if is_rearranged:
            yield f"{what} of the model's order", as_in_model.take(order[layer.columns], axis=1)
    for lanes in divisors(channels)[1:]:
        orders = {f"reversed within each {lanes} output lanes (PE)": _reversed(channels, lanes)}
        if lanes < channels:
            in_blocks = np.arange(channels).reshape(lanes, -1).T.ravel()
            orders[f"given to {lanes} output lanes (PE) in blocks, and not in turn"] = in_blocks
        for what, order in orders.items():
            for signs in _signs(layer):
                yield what, codes[order] * (signs[order] * signs)[:, None]


def _reversed(count: int, lanes: int) -> NDArray[np.intp]:
    return np.arange(count).reshape(-1, lanes)[:, ::-1].ravel()


def _with_codes(layer: ModelLayer, codes: NDArray[np.float32]) -> Iterator[dict[str, NDArray[Any]]]:
    """The settings for those weights, in the model and in hardware that keeps its thresholds.

    The two differ where the input has a shift, because a build folds that shift times the sum of
    the right weights into the thresholds.
    """
    scale, shift = (part.astype(np.float32) for part in layer.weight_value)
    weights = codes.take(layer.columns.argsort(), axis=1) * scale + shift
    yield {"weights": weights}
    grid = layer.input_grid
    if grid is None or grid.bipolar:
        return
    lost = layer.weights.sum(1) - weights.sum(1, np.float64)
    # Hardware that inverts the bits of its input for a weight of -1 has its zero in their middle.
    zeros = [0, grid.largest / 2] if layer.has_binary_weights else [0]
    for value in grid.value(np.array(zeros)):
        if np.abs(lost * value).max() > 1e-3 * np.abs(scale * grid.value.scale).min():
            yield {"weights": weights, "offset": lost * value}
