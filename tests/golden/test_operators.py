"""Each QONNX operator against qonnx's own executor, on generated graphs."""

import numpy as np
import pytest
from qonnx.core.datatype import DataType

from harness.errors import UsageError
from harness.golden.model import OnnxModel
from tests.support.networks import Builder, Typed, run_in_qonnx

ROUNDING = ["ROUND", "half_even", "CEIL", "FLOOR", "UP", "DOWN", "HALF_UP", "HALF_DOWN"]
SHAPE = [1, 3, 4, 5]


def quarters(shape, count=20, reach=40):
    """Many of them lie exactly on a tie, or on zero."""
    values = np.random.RandomState(0).randint(-reach, reach + 1, (count, *shape[1:]))
    return values.astype(np.float32) / 4


def assert_same(path, inputs, annotations=None):
    model = OnnxModel(path)
    (ours,) = model.runner([model.graph.output])(inputs)
    theirs = run_in_qonnx(path, inputs, annotations)
    assert len(np.unique(theirs)) > 1
    assert np.array_equal(ours, theirs, equal_nan=True)


@pytest.mark.parametrize("opset", [9, 13])
@pytest.mark.parametrize("mode", ROUNDING)
@pytest.mark.parametrize(
    ("bits", "signed", "narrow"), [(4, 1, 0), (4, 1, 1), (3, 0, 0), (3, 0, 1), (1, 1, 0), (1, 0, 0)]
)
def test_quant(tmp_path, opset, mode, bits, signed, narrow):
    scale, zero_point = np.reshape([0.5, 1, 0.3], (3, 1, 1)), np.reshape([0.0, 2, -1], (3, 1, 1))
    net = Builder(SHAPE).then(
        "Quant", scale, zero_point, bits, signed=signed, narrow=narrow, rounding_mode=mode
    )
    assert_same(net.save(tmp_path / "m.onnx", opset), quarters(SHAPE))


def test_bipolar_quant_makes_zero_positive(tmp_path):
    path = (
        Builder(SHAPE)
        .then("BipolarQuant", np.reshape([0.5, 1, 0.3], (3, 1, 1)))
        .save(tmp_path / "m.onnx")
    )
    assert_same(path, quarters(SHAPE, reach=2))


@pytest.mark.parametrize("mode", ROUNDING)
def test_trunc_version_1(tmp_path, mode):
    net = Builder(SHAPE).then("Trunc", 0.5, 1.0, 8.0, 6.0, rounding_mode=mode)
    assert_same(net.save(tmp_path / "m.onnx"), quarters(SHAPE))


@pytest.mark.parametrize(("signed", "narrow"), [(1, 0), (1, 1), (0, 0)])
@pytest.mark.parametrize("mode", ["FLOOR", "ROUND", "HALF_UP"])
def test_trunc_version_2(tmp_path, mode, signed, narrow):
    net = Builder(SHAPE).then(
        "Trunc", 0.5, 4.0, 8.0, 2.1, 3.0, rounding_mode=mode, signed=signed, narrow=narrow
    )
    assert_same(net.save(tmp_path / "m.onnx", qonnx_opset=2), quarters(SHAPE))


@pytest.mark.parametrize(
    ("shape", "layout", "channels"),
    [
        (SHAPE, None, 3),
        (SHAPE, "NCHW", 3),
        (SHAPE, "NHWC", 5),
        (SHAPE, None, 1),
        ([1, 6], None, 6),
        ([1, 4, 6], None, 6),
        ([1, 4, 6], "NCW", 4),
    ],
)
def test_multi_threshold(tmp_path, shape, layout, channels):
    thresholds = np.sort(np.random.RandomState(1).randint(-8, 9, (channels, 3)))
    more = {"data_layout": layout} if layout else {}
    net = Builder(shape).then(
        "MultiThreshold",
        thresholds.tolist(),
        out_dtype="INT4",
        out_scale=2.0,
        out_bias=-3.0,
        **more,
    )
    assert_same(net.save(tmp_path / "m.onnx"), quarters(shape))


@pytest.mark.parametrize("seed", range(8))
def test_im2col(tmp_path, seed):
    random, shape = np.random.RandomState(seed), [1, 7, 8, 3]
    net = Builder(shape).then(
        "Im2Col",
        input_shape=str(tuple(shape)),
        kernel_size=random.randint(1, 4, 2).tolist(),
        stride=random.randint(1, 3, 2).tolist(),
        dilations=random.randint(1, 3, 2).tolist(),
        pad_amount=(random.randint(0, 3, 4) * (seed % 2)).tolist(),
        pad_value=-1,
    )
    assert_same(net.save(tmp_path / "m.onnx"), quarters(shape) * 4, {"x": DataType["INT8"]})


def test_xnor_popcount_matmul(tmp_path):
    random = np.random.RandomState(0)
    net = Builder([1, 2, 33]).then("XnorPopcountMatMul", random.randint(0, 2, (33, 7)).tolist())
    assert_same(net.save(tmp_path / "m.onnx"), random.randint(0, 2, (20, 2, 33)).astype(np.float32))


@pytest.mark.parametrize(("pad", "ceil_mode"), [(0, 0), (1, 0), (0, 1)])
def test_max_pool_nhwc(tmp_path, pad, ceil_mode):
    shape = [1, 7, 8, 3]
    net = Builder(shape).then(
        "MaxPoolNHWC", kernel_shape=[2, 3], strides=[2, 2], pads=[pad] * 4, ceil_mode=ceil_mode
    )
    assert_same(net.save(tmp_path / "m.onnx"), quarters(shape))


def test_ceil_mode_in_an_opset_that_lacks_it(tmp_path):
    shape = [1, 7, 8, 3]
    net = Builder(shape).then(
        "MaxPoolNHWC", kernel_shape=[2, 3], strides=[2, 2], pads=[0] * 4, ceil_mode=1
    )
    assert_same(net.save(tmp_path / "m.onnx", 9), quarters(shape))


@pytest.mark.parametrize("seed", range(8))
def test_quant_avg_pool(tmp_path, seed):
    random, shape = np.random.RandomState(seed), [1, 7, 7, 7]
    net = Builder(shape).then(
        "QuantAvgPool2d",
        kernel=random.randint(2, 6),
        stride=random.randint(1, 3),
        ibits=6,
        obits=random.randint(5, 12),
        signed=1,
        data_layout=["NCHW", "NHWC"][seed % 2],
    )
    assert_same(net.save(tmp_path / "m.onnx"), quarters(shape, 4, reach=31) * 4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(24))
def test_float_quant(tmp_path, seed):
    random, shape = np.random.RandomState(seed), [1, 3, 200]
    exponent, mantissa = random.randint(2, 6), random.randint(1, 5)
    overflow = ["saturation", "has_inf", "has_nan"][seed % 3]
    net = Builder(shape).then(
        "FloatQuant",
        np.reshape([1, 0.25, 0.3], (3, 1)),
        exponent,
        mantissa,
        2 ** (exponent - 1) - random.randint(2),
        random.choice([6, 448, 1e9]),
        rounding_mode=ROUNDING[seed % 8],
        **{"saturation": 0, "has_inf": 0, "has_nan": 0, "has_subnormal": seed % 2, overflow: 1},
    )
    # Sixteenths of powers of two hold every tie, and every edge between two exponents.
    exact = random.randint(-32, 33, (4, 3, 200)) * 2.0 ** random.randint(-20, 14, (4, 3, 200))
    inputs = np.concatenate([exact, exact * random.rand(*exact.shape)]).astype(np.float32)
    assert_same(net.save(tmp_path / "m.onnx", [9, 13][seed % 2]), inputs)


@pytest.mark.parametrize("scale_type", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("zero_type", [np.float32, np.float64, np.int64])
def test_quant_computes_in_the_types_of_its_parameters(tmp_path, scale_type, zero_type):
    """QKeras's exports have such types, and near a tie they decide the code."""
    scale = scale_type(3 if scale_type is np.int64 else 0.1)
    net = Builder([1, 200]).then(
        "Quant", Typed(scale), Typed(zero_type(37)), Typed(np.int64(8)), signed=1, narrow=0
    )
    ties = ((np.arange(-100, 100) + 0.5) * float(scale)).astype(np.float32)
    inputs = np.stack([np.nextafter(ties, -np.inf), ties, np.nextafter(ties, np.inf)])
    assert_same(net.save(tmp_path / "m.onnx"), inputs)


def test_float64_thresholds_are_not_rounded_down(tmp_path):
    thresholds = np.arange(1, 8)[None] / 10
    net = Builder([1, 7]).then("MultiThreshold", Typed(thresholds), out_dtype="UINT3")
    assert_same(net.save(tmp_path / "m.onnx"), thresholds.astype(np.float32))


def test_plain_onnx_with_a_fixed_batch_of_one(tmp_path):
    weights = np.random.RandomState(0).randint(-3, 4, (60, 4)).tolist()
    net = Builder(SHAPE).then("Relu").then("Reshape", np.array([1, -1])).then("MatMul", weights)
    assert_same(net.save(tmp_path / "m.onnx"), quarters(SHAPE, count=37))


def test_a_graph_that_would_mix_a_batch_is_run_one_by_one(tmp_path):
    net = Builder(SHAPE)
    net.then("Sub", net.node("ReduceMax", "x"))
    assert_same(net.save(tmp_path / "m.onnx"), quarters(SHAPE, reach=4000))


@pytest.mark.parametrize("op", ["Squash", "MVAU"])
def test_an_operator_that_cannot_run_is_named(tmp_path, op):
    with pytest.raises(UsageError, match=f"cannot run {op}, which the model .*m.onnx uses"):
        OnnxModel(Builder(SHAPE).then(op).save(tmp_path / "m.onnx"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-30], "cut short"),
        (lambda content: content.replace(b"Relu", b"R\xfflu"), "is not text"),
        (lambda content: b"", "0 inputs"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, message):
    path = Builder(SHAPE).then("Relu").save(tmp_path / "m.onnx")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UsageError, match=f"m.onnx.*{message}"):
        OnnxModel(path)
