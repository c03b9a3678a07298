"""How many clock cycles an accelerator needs for a network, and FINN's count of them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from harness.errors import UsageError
from harness.timing import Timing
from harness.xnor.network.layers import BinaryNetwork, Layer, OverflowsError

_MOST_FOLDS = 1024  # of a filter's weights; FINN generates no HLS code for more


class LayerCycles(NamedTuple):
    pe: int
    simd: int
    busy: int
    """FINN's own estimate. The highest of all layers is its bound."""
    stall: int

    @property
    def interval(self) -> int:
        return self.busy + self.stall


def finn_timing(
    network: BinaryNetwork | OverflowsError, folding: Sequence[tuple[int, int]]
) -> Timing:
    cycles = layer_cycles(network.layers, folding)
    interval = max(each.interval for each in cycles)
    return Timing(interval, max(interval, sum(each.busy for each in cycles)))


def layer_cycles(layers: Sequence[Layer], folding: Sequence[tuple[int, int]]) -> list[LayerCycles]:
    """FINN's dataflow pipeline, with one (PE, SIMD) pair per layer."""
    if len(folding) != len(layers):
        raise UsageError(
            f"The folding has {len(folding)} pairs, and the model has {len(layers)} layers.",
            "Give one [PE, SIMD] pair for each convolution and dense layer.",
        )
    cycles: list[LayerCycles] = []
    for number, (layer, (pe, simd)) in enumerate(zip(layers, folding, strict=True), 1):
        totals = (layer.filters, layer.fan_in)
        for name, lanes, total, legal in zip(
            ("PE", "SIMD"), (pe, simd), totals, legal_lanes(layer), strict=True
        ):
            if lanes not in legal:
                divides = lanes and not total % lanes
                why = (
                    f"is below FINN's least, {total} / {_MOST_FOLDS}"
                    if divides
                    else f"does not divide {total}"
                )
                raise UsageError(
                    f"In the folding, layer {number}'s {name} of {lanes} {why}.",
                    f"Use one of {', '.join(map(str, legal))}.",
                )
        busy = layer.filters // pe * (layer.fan_in // simd) * layer.positions
        if has_window(layer):  # which takes in one pixel per cycle at best
            busy = max(busy, layer.input_shape[0] * layer.input_shape[1] + 2)
        # FINN's bound leaves out that a convolution waits, at each image, until the layer before
        # has made all but one of its kernel's rows again. The term was fitted to the paper's E1.
        stall = cycles[-1].busy * (layer.kernel[0] - 1) // layer.input_shape[0] if cycles else 0
        cycles.append(LayerCycles(pe, simd, busy, stall))
    return cycles


def has_window(layer: Layer) -> bool:
    return layer.positions > 1 and (layer.kernel, layer.stride) != ((1, 1), (1, 1))


def legal_lanes(layer: Layer) -> tuple[list[int], list[int]]:
    """The values that PE and SIMD may have."""
    return divisors(layer.filters), [
        n for n in divisors(layer.fan_in) if n * _MOST_FOLDS >= layer.fan_in
    ]


@cache
def divisors(number: int) -> list[int]:
    return [n for n in range(1, number + 1) if number % n == 0]
