"""The hardware layers that multiply by weights, and those that compare with thresholds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.golden.graph import datatype_range
from harness.golden.lowering.hardware.layer import Bounds, Layer

_NEVER_NARROWED = 2**31 - 1  # streamlining leaves thresholds in a type of 32 bits or more


def mvau(layer: Layer) -> str:
    weights, rows = layer.constant(1).astype(np.float32), layer.read()
    shape = (*layer.attributes.get("numInputVectors", [1])[1:], len(weights))
    if layer.shape()[1:] != shape:  # FINN drops the flattening before a dense layer
        rows = layer.reshaped(rows, shape)
    if not _counts_matches(layer):
        return _activated(layer, _product(layer, rows, weights), len(shape) + 1)
    if layer.declared("inputDataType") == "BIPOLAR":
        rows = layer.scaled(rows, 0.5, 0.5)
    bits = (weights > 0).astype(np.float32)
    counts = layer.add("XnorPopcountMatMul", rows, bits, bounds=(0, len(weights)))
    return _activated(layer, counts, len(shape) + 1)


def vvau(layer: Layer) -> str:
    """A product with a matrix in which each channel has weights only for its own inputs."""
    by_channel = layer.constant(1).astype(np.float32).reshape(layer.attributes["Channels"], -1)
    (channels, area), rows, counts = by_channel.shape, layer.read(), _counts_matches(layer)
    if counts:
        by_channel = np.where(by_channel > 0, 1, -1).astype(np.float32)
        if layer.declared("inputDataType") != "BIPOLAR":
            rows = layer.scaled(rows, 2, -1)
    matrix = by_channel.T[:, :, None] * np.eye(channels, dtype=np.float32)
    sums = _product(layer, rows, matrix.reshape(-1, channels))
    if counts:
        sums = layer.scaled(sums, 0.5, area / 2)
    return _activated(layer, sums, len(layer.shape()))


def thresholding(layer: Layer) -> str:
    """Both forms compare in the thresholds' type. HLS wraps the input to it, and RTL saturates."""
    values, thresholds = layer.read(), layer.constant(1)
    datatype = layer.declared("weightDataType")
    holds, given = datatype_range(datatype), datatype_range(layer.declared("inputDataType"))
    if layer.node.op.endswith(("_hls", "_Batch")):
        values = layer.held_in(values, datatype, "comparator")
    elif layer.node.op.endswith("_rtl") and holds and given:
        thresholds = _as_rtl_compares(thresholds, holds, is_signed=given[0] < 0)
    return _thresholded(layer, values, thresholds, len(layer.shape()))


def _counts_matches(layer: Layer) -> bool:
    types = {layer.declared("inputDataType"), layer.declared("weightDataType")}
    return bool(layer.attributes.get("binaryXnorMode")) or types == {"BIPOLAR"}


def _product(layer: Layer, rows: str, weights: NDArray[np.float32]) -> str:
    bounds = None
    if (inputs := layer.bounds(rows)) and not (weights % 1).any():
        rising, falling = (
            part.sum(0, np.float64) for part in (weights.clip(min=0), weights.clip(max=0))
        )
        lowest, highest = (rising * a + falling * b for a, b in (inputs, inputs[::-1]))
        bounds = (float(lowest.min()), float(highest.max()))
    return layer.add("MatMul", rows, weights, bounds=bounds)


def _activated(layer: Layer, sums: str, rank: int) -> str:
    """finn-hlslib accumulates in the type of the layer's activation, whatever `accDataType` says.

    Without thresholds that is the output's type, as it is in finn-rtllib. With them, finn-plus 1.6
    takes their own type, and builders that never narrow that type take `accDataType` for both.
    """
    if layer.attributes.get("noActivation"):
        return layer.held_in(sums, layer.declared("outputDataType"), "accumulator")
    datatype = layer.tensors.datatypes.get(layer.node.inputs[2])
    holds = datatype_range(datatype)
    if holds is None or holds[1] >= _NEVER_NARROWED:
        datatype = layer.declared("accDataType")
    sums = layer.held_in(sums, datatype, "accumulator")
    return _thresholded(layer, sums, layer.constant(2), rank)


def _as_rtl_compares(thresholds: NDArray[Any], holds: Bounds, *, is_signed: bool) -> NDArray[Any]:
    """The thresholds' bits are read with the input's signedness."""
    span = holds[1] - holds[0] + 1
    lowest = -span / 2 if is_signed else 0
    exact = np.ceil(thresholds.astype(np.float64))
    # FINN generates nothing from a threshold that its own type cannot hold, so that one stays.
    is_stored = (holds[0] <= exact) & (exact <= holds[1])
    read = np.where(is_stored, exact - (exact - lowest) // span * span, exact)
    return np.where(read == lowest, -np.inf, read)  # a lower input saturates, and so reaches it


def _thresholded(layer: Layer, values: str, thresholds: NDArray[Any], rank: int) -> str:
    if bounds := layer.bounds(values):
        # This changes no result, and makes stages alike that differ only in FINN's rounding.
        thresholds = np.ceil(thresholds.astype(np.float64)).clip(bounds[0], bounds[1] + 1) + 0.0
    datatype = layer.declared("outputDataType")
    scale, bias = (2, -1) if datatype == "BIPOLAR" else (1, layer.attributes.get("ActVal", 0))
    levels = layer.add(
        "MultiThreshold",
        values,
        thresholds,
        bounds=(bias, bias + scale * thresholds.shape[1]),
        out_scale=float(scale),
        out_bias=float(bias),
        data_layout="NHWD"[: rank - 1] + "C",
    )
    return layer.held_in(levels, datatype, "output")
