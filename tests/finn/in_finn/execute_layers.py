"""Seeded graphs of hardware layers, and what finn-plus's own Python makes of them.

It runs in finn-plus's environment, and writes a .onnx and a .npz for each into the given folder.
"""

import sys
from pathlib import Path

import numpy as np
from finn.core.onnx_exec import execute_onnx
from finn.transformation.fpgadataflow.specialize_layers import SpecializeLayers
from onnx import TensorProto, helper
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.custom_op.registry import getCustomOp
from qonnx.transformation.general import GiveUniqueNodeNames
from qonnx.util.basic import gen_finn_dt_tensor, qonnx_make_model

DOMAIN = "finn.custom_op.fpgadataflow"
SEEDS, IMAGES = 8, 4


def noise(datatype, *shape):
    return gen_finn_dt_tensor(DataType[datatype], shape)


def pick(*choices):
    return choices[np.random.randint(len(choices))]


class Layers:
    def __init__(self, datatype, channels=4):
        self.shape = [1, pick(6, 7, 9), pick(6, 8), channels]
        self.datatype, self.last = datatype, "x"
        source = helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)
        self.model = ModelWrapper(qonnx_make_model(helper.make_graph([], "layers", [source], [])))
        self.model.set_tensor_datatype("x", DataType[datatype])
        self.inputs = noise(datatype, IMAGES, *self.shape[1:])

    def then(self, op, *operands, outputs=1, **attributes):
        number = len(self.model.graph.node)
        names = [self.last]
        for at, operand in enumerate(operands):
            names.append(operand if isinstance(operand, str) else f"constant_{number}_{at}")
            if not isinstance(operand, str):
                self.model.set_initializer(names[-1], operand.astype(np.float32))
        self.results = [f"result_{number}_{at}" for at in range(outputs)]
        node = helper.make_node(
            op, names, self.results, domain=DOMAIN, backend="fpgadataflow", **attributes
        )
        self.model.graph.node.append(node)
        layer = getCustomOp(node)
        self.shape, self.datatype = (
            list(layer.get_normal_output_shape()),
            layer.get_output_datatype().name,
        )
        for name in self.results:
            self.model.set_tensor_shape(name, self.shape)
            self.model.set_tensor_datatype(name, DataType[self.datatype])
        self.last = self.results[0]
        return self

    def plain(self, op, *operands, **attributes):
        """A layer that goes through its input pixel by pixel."""
        form = {"NumChannels": self.shape[-1], "numInputVectors": self.shape[:-1], "PE": 1}
        return self.then(op, *operands, inputDataType=self.datatype, **form | attributes)

    def windows(self, depthwise):
        self.kernel, self.channels = [pick(1, 2, 3), pick(2, 3)], self.shape[-1]
        stride, dilation = [pick(1, 2), pick(1, 2)], [pick(1, 1, 2), pick(1, 1, 2)]
        size = (
            np.array(self.shape[1:3]) - 1 - (np.array(self.kernel) - 1) * dilation
        ) // stride + 1
        return self.then(
            "ConvolutionInputGenerator", ConvKernelDim=self.kernel, IFMChannels=self.channels,
            IFMDim=self.shape[1:3], OFMDim=size.tolist(), SIMD=self.channels, Stride=stride,
            Dilation=dilation, depthwise=depthwise, inputDataType=self.datatype,
            outputDataType=self.datatype,
        )  # fmt: skip

    def activation(self, channels, middle=0):
        """The thresholds, and the attributes that go with them."""
        output = pick("BIPOLAR", "BINARY", "INT3", "UINT2")
        steps = DataType[output].get_num_possible_values() - 1
        thresholds = np.sort(np.random.randint(-4, 5, (channels, steps))) + middle
        lowest = 0 if output == "BIPOLAR" else int(DataType[output].min())
        return thresholds, {"outputDataType": output, "ActVal": lowest}

    def weighted(self, op, weights, weight_type, channels, middle, **attributes):
        types = {"inputDataType": self.datatype, "weightDataType": weight_type, "PE": 1, "SIMD": 1}
        if pick(True, False):
            return self.then(
                op, weights, noActivation=1, outputDataType="INT32", **types, **attributes
            )
        thresholds, activation = self.activation(channels, middle)
        return self.then(op, weights, thresholds, **activation, **types, **attributes)


def matrix(inputs, weights, xnor=0):
    net = Layers(inputs).windows(0)
    width = net.shape[-1]
    middle = width // 2 if xnor or inputs == weights == "BIPOLAR" else 0
    form = {"MW": width, "MH": 6, "numInputVectors": net.shape[:-1], "binaryXnorMode": xnor}
    return net.weighted("MVAU", noise(weights, width, 6), weights, 6, middle, **form)


def vector(inputs, weights):
    net = Layers(inputs).windows(1)
    form = {"Dim": net.shape[1:3], "Channels": 4, "Kernel": net.kernel}
    return net.weighted("VVAU", noise(weights, 4, 1, *net.kernel), weights, 4, 2, **form)


def thresholding():
    net = Layers(pick("INT4", "UINT3"))
    thresholds, activation = net.activation(pick(1, 4), 0 if net.datatype == "INT4" else 4)
    weight_type = net.datatype[:-1] + "6"
    return net.plain(
        "Thresholding",
        thresholds,
        numSteps=thresholds.shape[1],
        weightDataType=weight_type,
        **activation,
    )


def pool(function):
    net = Layers(pick("INT4", "UINT4")).windows(1)
    bits = (15 * int(np.prod(net.kernel))).bit_length()
    return net.then(
        "Pool", Channels=4, PE=4, KernelSize=net.kernel, Function=function,
        OutImgDims=net.shape[1:3], InputDataType=net.datatype, AccumBits=bits + 1, Size=bits - 4,
        OutputDataType="INT16" if function == "AccPool" else net.datatype,
    )  # fmt: skip


def padded():
    net = Layers("INT4")
    amounts = np.random.randint(0, 3, 4).tolist()
    form = {"ImgDim": net.shape[1:3], "NumChannels": 4, "inputDataType": "INT4"}
    return net.then("FMPadding", Padding=amounts, **form)


def elementwise(op):
    net = Layers("INT4")
    other = noise("UINT3", pick(1, 4))
    form = {
        "lhs_shape": net.shape,
        "out_shape": net.shape,
        "lhs_dtype": "INT4",
        "out_dtype": "INT16",
    }
    twin = net.plain("DuplicateStreams", outputs=2, NumOutputStreams=2).results[1]
    net.then(op, other, rhs_shape=other.shape, rhs_dtype="UINT3", rhs_style="const", **form)
    form |= {"lhs_dtype": "INT16", "out_dtype": "INT24"}
    return net.then(op, twin, rhs_shape=net.shape, rhs_dtype="INT4", **form)


def concatenated():
    net = Layers("INT4")
    twin = net.plain("DuplicateStreams", outputs=2, NumOutputStreams=2).results[1]
    thresholds, activation = net.activation(4)
    net.plain(
        "Thresholding",
        thresholds,
        numSteps=thresholds.shape[1],
        weightDataType="INT6",
        **activation,
    )
    return net.then(
        "StreamingConcat", twin, SIMD=1, ChannelsPerStream=[4, 4], numInputVectors=net.shape[:-1],
        inputDataTypes=[net.datatype, "INT4"],
    )  # fmt: skip


def labels():
    """Narrow inputs give many ties."""
    net = Layers("BINARY", channels=12).plain("GlobalAccPool")
    net.then("Reshape", inp_shape=net.shape, out_shape=[1, 12], dtype=net.datatype)
    carried = {"dataType": net.datatype}
    net.then("StreamingFIFO", depth=2, folded_shape=[1, 12, 1], normal_shape=[1, 12], **carried)
    bits = DataType[net.datatype].bitwidth()
    shapes = {"inShape": [1, 12], "outShape": [1, 12]}
    net.then("StreamingDataWidthConverter", inWidth=bits, outWidth=2 * bits, **shapes, **carried)
    return net.then("LabelSelect", Labels=12, PE=1, K=pick(1, 3), inputDataType=net.datatype)


CASES = {
    "mvau": lambda: matrix(pick("INT4", "UINT2", "BIPOLAR"), pick("INT3", "TERNARY")),
    "mvau-bipolar-weights": lambda: matrix("UINT2", "BIPOLAR"),
    "mvau-bipolar": lambda: matrix("BIPOLAR", "BIPOLAR"),
    "mvau-xnor": lambda: matrix("BINARY", "BINARY", xnor=1),
    "vvau": lambda: vector(pick("INT3", "UINT2"), "INT3"),
    "vvau-bipolar": lambda: vector("BIPOLAR", "BIPOLAR"),
    "thresholding": thresholding,
    **{name: lambda name=name: pool(name) for name in ("MaxPool", "AccPool", "QuantAvgPool")},
    "padding": padded,
    **{
        op: lambda op=op: elementwise(f"Elementwise{op}")
        for op in ("Add", "Sub", "Mul", "Max", "AbsDiff")
    },
    "concat": concatenated,
    "labels": labels,
}

folder = Path(sys.argv[1])
for case, build in CASES.items():
    for seed in range(SEEDS):
        np.random.seed(seed)
        net = build()
        result = net.model.get_tensor_valueinfo(net.last)
        net.model.graph.output.append(result)
        net.model.graph.value_info.remove(result)
        model = net.model.transform(GiveUniqueNodeNames())
        outputs = [execute_onnx(model, {"x": row[None]})[net.last].ravel() for row in net.inputs]
        np.savez(folder / f"{case}-{seed}.npz", inputs=net.inputs, outputs=outputs)
        model.save(str(folder / f"{case}-{seed}.abstract.onnx"))
        # Only Vivado's tools can run these forms, so they are held to the same outputs.
        built = model.transform(SpecializeLayers("xczu7ev-ffvc1156-2-e"))
        built.save(str(folder / f"{case}-{seed}.built.onnx"))
