"""What a graph settles about its input."""

import numpy as np
import pytest
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

from harness.golden.model import OnnxModel
from harness.golden.model_input import describe_input
from tests.golden.test_qcdq import quantised
from tests.support.networks import Builder


def described(tmp_path, net):
    return describe_input(OnnxModel(net.save(tmp_path / "m.onnx")).graph)


@pytest.mark.parametrize("form", ["Quant", "QCDQ", "MultiThreshold"])
@pytest.mark.parametrize(("gain", "bits", "signed"), [(2, 8, 0), (0.3, 4, 1), (-1, 3, 0)])
def test_the_range_gives_each_code_in_turn(tmp_path, form, gain, bits, signed):
    codes = np.arange(2**bits) - signed * 2 ** (bits - 1)
    net = Builder([1, 1, len(codes)]).then("Mul", gain).then("Transpose", perm=[0, 2, 1])
    net.then("Flatten").then("Sub", 1.0)
    if form == "MultiThreshold":
        net.then(form, [(codes[1:] - 2.5) * 0.1], out_dtype="INT8", out_bias=float(codes[0]))
    else:
        net.last = quantised(net, net.last, 0.1, 2, bits, signed, qcdq=form == "QCDQ")
        net.then("Div", 0.1).then("Add", 2.0)
    model = OnnxModel(net.save(tmp_path / "m.onnx"))
    found = describe_input(model.graph).quantiser
    assert (found.codes, found.bipolar) == ((codes[0], codes[-1]), False)
    assert found.values == pytest.approx(((codes[[0, -1]] - 2) * 0.1 + 1) / gain, abs=1e-5)
    inputs = np.linspace(*found.values, len(codes)).reshape(1, 1, -1)
    assert np.allclose(model.runner([model.graph.output])(inputs)[0], codes, atol=1e-3)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("BipolarQuant", [1.0], {}),
        ("Quant", [1.0, 0.0, 1.0], {"signed": 1, "narrow": 0}),
        ("MultiThreshold", [[[0]]], {"out_scale": 2.0, "out_bias": -1.0}),
    ],
)
def test_a_sign(tmp_path, op, inputs, attributes):
    net = Builder([1, 4]).then("Mul", 2.0).then("Sub", 1.0).then(op, *inputs, **attributes)
    found = described(tmp_path, net).quantiser
    assert (found.codes, found.bipolar, found.values) == ((-1, 1), True, (0, 1))


def test_integer_thresholds_stand_for_integers(tmp_path):
    net = Builder([1, 4]).then("MultiThreshold", [list(range(1, 256))])
    assert described(tmp_path, net).quantiser.values == (0, 255)


@pytest.mark.parametrize(
    "quantiser",
    [
        ("MultiThreshold", [[1, 2, 5]]),
        ("MultiThreshold", [[1, 2, 3], [2, 3, 4]]),
        ("Quant", [1, 2], 0.0, 4.0),
    ],
)
def test_steps_that_no_one_range_fits_have_no_values(tmp_path, quantiser):
    assert described(tmp_path, Builder([1, 2]).then(*quantiser)).quantiser.values is None


@pytest.mark.parametrize("between", [("Relu",), ("Mul", [1, 2]), ("Add", "x")])
def test_a_quantiser_behind_another_node_does_not_count(tmp_path, between):
    net = Builder([1, 2]).then(*between).then("BipolarQuant", 1.0)
    assert described(tmp_path, net).quantiser is None


def test_the_annotation(tmp_path):
    assert described(tmp_path, Builder([1, 2]).then("Relu")).datatype is None
    model = ModelWrapper(str(tmp_path / "m.onnx"))
    model.set_tensor_datatype("x", DataType["UINT8"])
    model.save(tmp_path / "m.onnx")
    assert describe_input(OnnxModel(tmp_path / "m.onnx").graph).datatype == "UINT8"
