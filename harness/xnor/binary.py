"""What the harness uses of a model that is a chain of binary layers: its engine and its pace."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from harness.data.layout import InputScale
from harness.errors import UsageError
from harness.timing import Timing
from harness.xnor.network.cycles import finn_timing
from harness.xnor.network.layers import BinaryNetwork as BinaryNetwork
from harness.xnor.network.layers import NotBinaryError as NotBinaryError
from harness.xnor.network.layers import OverflowsError

if TYPE_CHECKING:
    from harness.golden.model import OnnxModel
    from harness.xnor.engine.xnor import XnorEngine


def network_of(model: "OnnxModel | None", inputs: InputScale) -> BinaryNetwork | NotBinaryError:
    """Returns the reason in place of the network where the model is no such chain."""
    # A simulated board imports this module too, and starts sooner without onnx.
    from harness.xnor.network.from_graph import binary_network

    if model is None:
        return NotBinaryError("the design has no `model`")
    try:
        return binary_network(model.graph, inputs)
    except NotBinaryError as reason:
        return reason


def open_engine(network: BinaryNetwork) -> "XnorEngine":
    from harness.xnor.engine.xnor import XnorEngine  # numba takes a while to load

    return XnorEngine(network)


def folded_timing(
    network: BinaryNetwork | NotBinaryError, folding: Sequence[tuple[int, int]]
) -> Timing:
    if not isinstance(network, BinaryNetwork | OverflowsError):
        raise UsageError(
            f"`folding` gives cycles for a chain of binary layers only, and {network}.",
            "Name the build's `reports`, or set `cycles_per_image`.",
        )
    return finn_timing(network, folding)


def with_flipped_weight(network: BinaryNetwork) -> BinaryNetwork:
    """Flips a weight of the first layer's most balanced filter, which changes many answers."""
    first, *others = network.layers
    assert first.thresholds is not None
    weights = first.weights.copy()
    at_mid_grey = weights.sum((1, 2, 3)) * float(network.levels.mean())
    weights[np.abs(first.thresholds - at_mid_grey).argmin()].flat[first.fan_in // 2] *= -1
    return replace(network, layers=(replace(first, weights=weights), *others))
