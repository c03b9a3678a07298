"""Small QONNX models, written without the harness's own exporter."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes

QONNX = "qonnx.custom_op.general"
_OWN_OPS = {
    "BipolarQuant",
    "Quant",
    "IntQuant",
    "Trunc",
    "MultiThreshold",
    "Im2Col",
    "XnorPopcountMatMul",
    "MaxPoolNHWC",
    "QuantAvgPool2d",
    "FloatQuant",
    "DebugMarker",
}


class Typed:
    """A constant that keeps its type, where others become float32."""

    def __init__(self, values):
        self.values = np.asarray(values)


class Builder:
    def __init__(self, shape):
        self.shape, self.nodes, self.constants, self.last = shape, [], [], "x"

    def node(self, op, *inputs, domain=None, **attributes):
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = f"{op}_{len(self.nodes)}"
        if domain is None:
            domain = QONNX if op in _OWN_OPS else ""
        self.nodes.append(helper.make_node(op, names, [name], name, domain=domain, **attributes))
        return name

    def then(self, op, *inputs, **attributes):
        self.last = self.node(op, self.last, *inputs, **attributes)
        return self

    def save(self, path, opset=13, qonnx_opset=1):
        source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.shape)
        result = helper.make_tensor_value_info(self.last, onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "test", [source], [result], self.constants)
        opsets = [helper.make_opsetid("", opset), helper.make_opsetid(QONNX, qonnx_opset)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=7), path)
        return path

    def _constant(self, value):
        is_index = isinstance(value, np.ndarray) and value.dtype == np.int64
        name = f"constant_{len(self.constants)}"
        if isinstance(value, Typed):
            value = value.values
        elif not is_index:
            value = np.asarray(value, np.float32)
        self.constants.append(numpy_helper.from_array(value, name))
        return name


def run_in_qonnx(path, inputs, annotations=None):
    """One input at a time, as the file declares."""
    model = ModelWrapper(str(path)).transform(InferShapes())
    for tensor, datatype in (annotations or {}).items():
        model.set_tensor_datatype(tensor, datatype)
    stored = {tensor.name for tensor in model.graph.initializer}
    source = next(tensor.name for tensor in model.graph.input if tensor.name not in stored)
    result = model.graph.output[0].name
    return np.stack([execute_onnx(model, {source: row[None]})[result].ravel() for row in inputs])


def random_binary_network(path, seed, *, classes=5, side=None, channels=3):
    """Any order of pooling and sign, strides, negative scales. It takes raw pixel values."""
    random = np.random.RandomState(seed)
    side = side or int(random.randint(8, 14))
    net, spread = Builder([1, channels, side, side]), 74.0

    def weights(*shape):
        return net.node("BipolarQuant", random.randn(*shape), float(random.choice([1, 0.5])))

    def norm(width, deviation):
        gain = random.uniform(0.5, 2, width) * random.choice([1, 1, -1], width)
        mean = random.randn(width) * deviation * 0.2
        net.then(
            "BatchNormalization",
            gain,
            random.randn(width) * 0.1,
            mean,
            np.full(width, deviation**2),
        )

    net.then("Sub", 128.0)
    for _ in range(random.randint(1, 3)):
        kernel, stride = int(random.randint(1, min(4, side + 1))), int(random.choice([1, 1, 2]))
        filters = int(random.choice([7, 16, 70]))
        net.then(
            "Conv",
            weights(filters, channels, kernel, kernel),
            kernel_shape=[kernel] * 2,
            strides=[stride] * 2,
        )
        side, deviation = (side - kernel) // stride + 1, spread * kernel * channels**0.5
        pool_at = random.randint(4) if side >= 4 else 3
        for place, step in enumerate(("norm", "sign", None)):
            if place == pool_at:
                net.then("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
                side //= 2
            if step == "norm":
                norm(filters, deviation)
            elif step == "sign":
                net.then("BipolarQuant", 1.0)
        channels, spread = filters, 1.0
    net.then("Reshape", np.array([1, -1])).then("MatMul", weights(channels * side * side, 48))
    norm(48, (channels * side * side) ** 0.5)
    net.then("BipolarQuant", 1.0).then("MatMul", weights(48, classes))
    net.then("Mul", random.uniform(0.5, 2, classes)).then("Add", random.randn(classes))
    return net.save(path)
