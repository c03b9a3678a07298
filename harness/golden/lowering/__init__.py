"""QONNX's own operators, expressed in standard ONNX ones. A new operator goes into one table.

A rewrite replaces a node by nodes that the engine knows, which may be QONNX's. The code that reads
a graph's structure sees those in its place, so prefer a rewrite where one says the same. A lowering
gives only the arithmetic, and the node itself stays in the graph.
"""

from collections.abc import Callable

import onnx

from harness.golden.graph import Node
from harness.golden.lowering import hardware, layers, quantisers, rewrites
from harness.golden.lowering.emitter import Emitter
from harness.golden.lowering.tensors import Tensors

LOWERINGS: dict[tuple[str, str], Callable[[Emitter, Node], str]] = {
    ("general", "BipolarQuant"): quantisers.bipolar_quant,
    ("general", "FloatQuant"): quantisers.float_quant,
    ("general", "Im2Col"): layers.im2col,
    ("general", "IntQuant"): quantisers.quant,
    ("general", "MaxPoolNHWC"): layers.max_pool_nhwc,
    ("general", "MultiThreshold"): layers.multi_threshold,
    ("general", "Quant"): quantisers.quant,
    ("general", "QuantAvgPool2d"): layers.quant_avg_pool,
    ("general", "Trunc"): quantisers.trunc,
    ("general", "XnorPopcountMatMul"): layers.xnor_popcount_matmul,
    **hardware.LOWERINGS,
}
"""By the family of the node's domain, and its operator."""

REWRITES: dict[tuple[str, str], Callable[[Tensors, Node], list[onnx.NodeProto]]] = {
    ("channels_last", "BatchNormalization"): rewrites.channels_last,
    ("channels_last", "Conv"): rewrites.channels_last,
    ("channels_last", "MaxPool"): rewrites.channels_last,
    ("general", "DebugMarker"): rewrites.identity,
    **hardware.REWRITES,
}

_FAMILIES = {
    "": "general",
    "ai.onnx": "general",
    "finn": "general",
    "finn.custom_op.channels_last": "channels_last",
    "finn.custom_op.fpgadataflow": hardware.HARDWARE,
    "finn.custom_op.fpgadataflow.hls": hardware.HARDWARE,
    "finn.custom_op.fpgadataflow.rtl": hardware.HARDWARE,
    "finn.custom_op.general": "general",
    "onnx.brevitas": "general",
    "qonnx": "general",
    "qonnx.custom_op.channels_last": "channels_last",
    "qonnx.custom_op.general": "general",
}


def family_of(domain: str) -> str:
    """Exporters have given the same operators several domains over the years, or none."""
    return _FAMILIES.get(domain, domain)
