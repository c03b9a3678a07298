"""FINN's hardware layers, in the bit widths that they declare.

Each one is rewritten as the FINN-ONNX nodes that it stands for, with a `Wrap` node wherever a value
may not fit its type. The widths follow finn-hlslib, finn-rtllib and the code that FINN generates
from them. Folding is not modelled, because it only decides in which cycle a value is computed.
"""

from collections.abc import Callable
from functools import partial

import onnx

from harness.golden.graph import Node
from harness.golden.lowering.hardware import matrices, streams, windows
from harness.golden.lowering.hardware.layer import HARDWARE, Layer, wrap
from harness.golden.lowering.tensors import Tensors

__all__ = ["HARDWARE", "LOWERINGS", "REWRITES"]

# A name also stands for its forms with these endings. The last one is from before FINN 0.10.
_FORMS = ("", "_hls", "_rtl", "_Batch")
_LAYERS: dict[str, Callable[[Layer], str]] = {
    **dict.fromkeys(("MVAU", "MatrixVectorActivation", "StreamingFCLayer"), matrices.mvau),
    **dict.fromkeys(("VVAU", "VectorVectorActivation", "Vector_Vector_Activate"), matrices.vvau),
    "Thresholding": matrices.thresholding,
    **dict.fromkeys(windows.GENERATORS, windows.generator),
    "DownSampler": windows.down_sampler,
    "FMPadding": windows.padding,
    "GlobalAccPool": windows.global_sum,
    "Pool": windows.pool,
    "StreamingMaxPool": windows.streaming_max_pool,
    **dict.fromkeys(streams.CARRIERS, streams.carry),
    **dict.fromkeys(("DuplicateStreams", "ReplicateStream"), streams.carry),
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze"), streams.reshape),
    **{f"Elementwise{op}": partial(streams.elementwise, op) for op in streams.OPERATIONS},
    "AddStreams": partial(streams.of_two_streams, "Add"),
    "ChannelwiseOp": streams.channelwise,
    "LabelSelect": streams.label_select,
    "StreamingConcat": streams.concat,
    "StreamingEltwise": partial(streams.of_two_streams, None),
}


def _rewrite(build: Callable[[Layer], str], tensors: Tensors, node: Node) -> list[onnx.NodeProto]:
    layer = Layer(tensors, node)
    return layer.finish(build(layer))


REWRITES = {
    (HARDWARE, name + form): partial(_rewrite, build)
    for name, build in _LAYERS.items()
    for form in _FORMS
}
LOWERINGS = {(HARDWARE, "Wrap"): wrap, (HARDWARE, "ReduceAxis"): windows.reduce_axis}
