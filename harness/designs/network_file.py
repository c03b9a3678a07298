"""A design's `network_file`: its model as plain arrays, for a driver on a board with no onnx."""

import io
from typing import Any

import numpy as np

from harness.designs.host_side import HostSide
from harness.designs.packing import StreamFormat
from harness.errors import UsageError
from harness.xnor.binary import BinaryNetwork


def network_file(golden: HostSide, stream: StreamFormat) -> bytes:
    """It is made anew for each run, so the board's weights are always those of the `model`."""
    network = golden.network
    if not isinstance(network, BinaryNetwork):
        raise UsageError(
            f"`network_file` holds a chain of binary layers only, and {network}.",
            "Remove it, and list the driver's own weights in `files`.",
        )
    places = golden.model_places(stream.shape)[network.input_order]
    arrays: dict[str, Any] = {
        "layers": len(network.layers),
        "lowest_input": network.lowest_input,
        "levels": network.levels,
        "input_places": places.reshape(network.layers[0].input_shape),
    }
    for number, layer in enumerate(network.layers):
        arrays[f"{number}/weights"] = layer.weights
        arrays[f"{number}/stride"] = layer.stride
        arrays[f"{number}/pools"] = [(pool.size, pool.stride) for pool in layer.pools]
        arrays[f"{number}/pool_needs_all"] = [pool.needs_all for pool in layer.pools]
        if layer.thresholds is not None:
            arrays[f"{number}/thresholds"] = layer.thresholds
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()
