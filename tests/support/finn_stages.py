"""A small binary network as FINN's steps would leave it, written without FINN."""

import json

import numpy as np
import onnx

from tests.support.networks import Builder

HARDWARE = "finn.custom_op.fpgadataflow"
SIDE, CLASSES = 8, 5

_RANDOM = np.random.RandomState(0)
CONV = _RANDOM.choice([-1.0, 1.0], (12, 3, 3, 3))
DENSE = _RANDOM.choice([-1.0, 1.0], (3 * 3 * 12, 32))
LAST = _RANDOM.choice([-1.0, 1.0], (32, CLASSES))
CONV_THRESHOLDS = CONV.sum((1, 2, 3)) * 128 + 300
DENSE_THRESHOLDS = _RANDOM.randint(52, 57, 32).astype(float)
"""Counts of matches. They reach 64 only for some images, so INT7 is wrong only for those."""


def annotate(path, **datatypes):
    model = onnx.load(path)
    for tensor, datatype in datatypes.items():
        annotation = model.graph.quantization_annotation.add(tensor_name=tensor)
        annotation.quant_parameter_tensor_names.add(key="finn_datatype", value=datatype)
    onnx.save(model, path)
    return path


def exported(path, *, takes_pixels=False, picks_class=False, bias=0.0):
    net = Builder([1, 3, SIDE, SIDE])
    if takes_pixels:
        net.then("Div", 255.0)
    net.then("Conv", net.node("BipolarQuant", CONV, 1.0), kernel_shape=[3, 3])
    net.then("Sub", (CONV_THRESHOLDS[:, None, None] - 0.5) / 255).then("BipolarQuant", 1.0)
    net.then("MaxPool", kernel_shape=[2, 2], strides=[2, 2]).then("Transpose", perm=[0, 2, 3, 1])
    net.then("Flatten").then("MatMul", net.node("BipolarQuant", DENSE, 1.0))
    net.then("Sub", 2 * DENSE_THRESHOLDS - len(DENSE) - 0.5).then("BipolarQuant", 1.0)
    net.then("MatMul", net.node("BipolarQuant", LAST, 0.25)).then("Mul", 0.3).then("Add", bias)
    if picks_class:
        net.then("ArgMax", axis=1)
    net.save(path)
    return annotate(path, x="UINT8") if takes_pixels else path


def in_hardware(path, *, form="", whole=False, accumulator="UINT7", last=LAST, thresholds=0):
    """The accelerator alone takes channels last. With `whole`, the host's Transpose is kept."""
    net = Builder([1, 3, SIDE, SIDE] if whole else [1, SIDE, SIDE, 3])
    if whole:
        net.then("Transpose", perm=[0, 2, 3, 1])

    def layer(op, *constants, **attributes):
        net.then(op + form, *constants, domain=HARDWARE + form.replace("_", "."), **attributes)

    binary = {"inputDataType": "BINARY", "weightDataType": "BINARY", "binaryXnorMode": 1}
    layer("ConvolutionInputGenerator", ConvKernelDim=[3, 3], Stride=[1, 1], inputDataType="UINT8")
    layer(
        "MVAU",
        CONV.transpose(2, 3, 1, 0).reshape(-1, 12),
        CONV_THRESHOLDS[:, None] + thresholds,
        numInputVectors=[1, 6, 6],
        inputDataType="UINT8",
        weightDataType="BIPOLAR",
        outputDataType="BINARY",
    )
    layer("ConvolutionInputGenerator", ConvKernelDim=[2, 2], Stride=[2, 2], inputDataType="BINARY")
    layer("StreamingFIFO", dataType="BINARY")
    layer("Pool", Function="MaxPool", KernelSize=[2, 2], Channels=12, OutputDataType="BINARY")
    counts = {"accDataType": accumulator, "outputDataType": "BINARY"}
    layer("MVAU", DENSE > 0, DENSE_THRESHOLDS[:, None], **counts, **binary)
    layer("MVAU", last > 0, noActivation=1, outputDataType="INT16", **binary)
    return annotate(net.save(path), x="UINT8")


def parent(path, partition, *, whole=False):
    net = Builder([1, 3, SIDE, SIDE] if whole else [1, SIDE, SIDE, 3])
    if whole:
        net.then("Transpose", perm=[0, 2, 3, 1])
    net.then("StreamingDataflowPartition", domain=HARDWARE, model=partition)
    return annotate(net.save(path), x="UINT8")


def write_build(output, *, accumulator):
    """Returns the steps in order. Neither the alphabet nor the files' dates give that order."""
    folder = output / "intermediate_models"
    for partitions in ("kernel_partitions", "supported_op_partitions"):
        (folder / partitions).mkdir(parents=True)
    narrowed = {"form": "_hls", "accumulator": accumulator}
    in_hardware(folder / "kernel_partitions/partition_0.onnx", **narrowed)
    in_hardware(folder / "supported_op_partitions/partition_0.onnx")
    there = "/home/builder/output/intermediate_models/{}_partitions/partition_0.onnx"
    parent(folder / "dataflow_parent.onnx", there.format("supported_op"), whole=True)
    steps = {
        "step_tidy_up": exported,
        "take_pixels": lambda path: exported(path, takes_pixels=True),
        "add_top_1": lambda path: exported(path, takes_pixels=True, picks_class=True),
        "step_convert_to_hw": lambda path: in_hardware(path, whole=True),
        "step_specialize_layers": lambda path: in_hardware(path, form="_hls"),
        "step_minimize_bit_width": lambda path: in_hardware(path, **narrowed),
        "step_synthesize_bitfile": lambda path: parent(path, there.format("kernel")),
    }
    for name, write in reversed(steps.items()):
        write(folder / f"{name}.onnx")
    (output / "report").mkdir()
    (output / "report/time_per_step.json").write_text(json.dumps(dict.fromkeys(steps, 1)))
    return list(steps)


def overflowing_images(images):
    """Those whose scores change if the dense layer's counts of 64 or more turn negative."""
    windows = np.lib.stride_tricks.sliding_window_view(images.astype(float), (3, 3), (1, 2))
    bits = np.einsum("nyxcij,fcij->nyxf", windows, CONV) >= CONV_THRESHOLDS
    pooled = bits.reshape(-1, 3, 2, 3, 2, 12).any((2, 4)).reshape(len(images), -1)
    counts = (pooled[:, :, None] == (DENSE > 0)).sum(1)
    right = counts >= DENSE_THRESHOLDS
    return np.flatnonzero(((right * 1.0 - (right & (counts < 64))) @ LAST).any(1)).tolist()
