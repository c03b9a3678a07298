"""FINN's hardware layers in their bit widths. tests/finn holds them to FINN's own execution."""

import numpy as np
import pytest

from harness.data.layout import InputScale
from harness.errors import UsageError
from harness.golden.answers import Units
from harness.golden.model import OnnxModel
from harness.golden.sources import ModelReference
from harness.xnor.binary import BinaryNetwork, folded_timing, network_of
from tests.support import finn_stages
from tests.support.finn_stages import HARDWARE, SIDE, annotate
from tests.support.networks import Builder

BYTES = InputScale((0, 255), (0, 255))
ALL_INT8 = np.arange(-128, 128)[:, None]


def low_bits(values, bits, *, signed=True):
    kept = np.asarray(values, np.int64) & (1 << bits) - 1
    return kept - (kept >> bits - 1 << bits) if signed else kept


@pytest.fixture
def layer(tmp_path):
    def run(op, inputs, *constants, annotations=None, **attributes):
        net = Builder([1, *inputs.shape[1:]]).then(op, *constants, domain=HARDWARE, **attributes)
        model = OnnxModel(annotate(net.save(tmp_path / "m.onnx"), **annotations or {}))
        return model.runner([model.graph.output], threads=1)(inputs)[0]

    return run


@pytest.mark.parametrize("op", ["MVAU", "MVAU_hls", "MVAU_rtl", "StreamingFCLayer_Batch"])
@pytest.mark.parametrize("output", ["INT8", "UINT6", "INT32"])
def test_a_layer_without_thresholds_accumulates_in_its_output_type(layer, op, output):
    random = np.random.RandomState(0)
    rows, weights = random.randint(-8, 8, (50, 40)), random.randint(-8, 8, (40, 6))
    types = {"inputDataType": "INT4", "weightDataType": "INT4", "accDataType": "INT2"}
    sums = layer(op, rows, weights * 1.0, noActivation=1, outputDataType=output, **types)
    bits = int(output.partition("INT")[2])
    assert np.array_equal(sums, low_bits(rows @ weights, bits, signed=output[0] == "I"))


@pytest.mark.parametrize(
    ("thresholds_type", "wraps"),
    [(None, True), ("UINT33", True), ("INT7", True), ("INT8", False)],
)
def test_one_with_thresholds_accumulates_in_their_type_once_that_is_narrowed(
    layer, thresholds_type, wraps
):
    rows = np.tri(101, 100, -1)
    bits = layer(
        *("MVAU_hls", rows, np.ones((100, 1)), [[50]]),
        annotations={"constant_1": thresholds_type} if thresholds_type else {},
        inputDataType="BINARY",
        weightDataType="BINARY",
        outputDataType="BINARY",
        binaryXnorMode=1,
        accDataType="INT7",
    )
    assert np.flatnonzero(bits).tolist() == list(range(50, 64 if wraps else 101))


@pytest.mark.parametrize(
    ("op", "seen"),
    [
        ("Thresholding", ALL_INT8),
        ("Thresholding_hls", low_bits(ALL_INT8, 4)),
        ("Thresholding_rtl", ALL_INT8.clip(-8, 7)),
    ],
)
def test_an_input_is_cut_to_the_thresholds_type(layer, op, seen):
    types = {"inputDataType": "INT8", "weightDataType": "INT4", "outputDataType": "INT2"}
    levels = layer(op, ALL_INT8, [[-8, 0, 7]], ActVal=-2, **types)
    assert np.array_equal(levels.ravel(), (seen >= [-8, 0, 7]).sum(1) - 2)


def test_outputs_wrap_and_inputs_are_read_as_declared(layer):
    types = {"lhs_dtype": "INT8", "rhs_dtype": "INT8", "out_dtype": "INT8"}
    products = layer("ElementwiseMul_hls", ALL_INT8, [3.0], **types)
    assert np.array_equal(products, low_bits(3 * ALL_INT8, 8))
    types = {"inputDataType": "UINT8", "outputDataType": "UINT9", "Func": "add"}
    sums = layer("ChannelwiseOp_hls", ALL_INT8, [1.0], annotations={"x": "INT8"}, **types)
    assert np.array_equal(sums, low_bits(ALL_INT8, 8, signed=False) + 1)


@pytest.mark.parametrize(
    ("function", "bits", "expected"),
    [
        ("QuantAvgPool", 6, lambda sums: sums >> 2),
        ("QuantAvgPool", 5, lambda sums: low_bits(sums, 5) >> 2),
        ("AvgPool", 6, lambda sums: np.trunc(sums / 4)),
        ("AccPool", 0, lambda sums: low_bits(sums, 4)),
    ],
)
def test_pools_that_add(layer, function, bits, expected):
    windows = np.random.RandomState(0).randint(-8, 8, (60, 2, 1, 4 * 3))
    given = {"KernelSize": [2, 2], "Channels": 3, "Size": 2, "AccumBits": bits}
    types = {"InputDataType": "INT4", "OutputDataType": "INT4"}
    pooled = layer("Pool_hls", windows, Function=function, **given, **types)
    assert np.array_equal(pooled, expected(windows.reshape(60, 2, 4, 3).sum(2)).reshape(60, -1))


def test_the_layers_that_only_xilinxs_finn_has(tmp_path):
    net, types = Builder([1, 8, 8, 2]), {"domain": HARDWARE, "inputDataType": "UINT4"}
    net.then("DuplicateStreams_Batch", **types).nodes[-1].output.append("copy")
    pooled = net.node("StreamingMaxPool_hls", "copy", PoolDim=[2, 2], **types)
    net.then("DownSampler", Stride=2, **types).then("AddStreams_hls", pooled, **types)
    net.then("StreamingEltwise", pooled, eltwiseOp="AbsDiff", domain=HARDWARE)
    net.then("AddStreams", pooled, **types).then("TLastMarker_hls", domain=HARDWARE)
    model = OnnxModel(net.then("IODMA_hls", dataType="UINT8", domain=HARDWARE).save(tmp_path / "m"))
    images = np.random.RandomState(0).randint(0, 16, (9, 8, 8, 2))
    expected = images[:, ::2, ::2] + images.reshape(9, 4, 2, 4, 2, 2).max((2, 4))
    assert np.array_equal(model.runner([model.graph.output])(images)[0], expected.reshape(9, -1))


def test_a_stage_gives_the_models_answers_in_the_boards_units(tmp_path):
    images = np.random.RandomState(0).randint(0, 256, (100, SIDE, SIDE, 3), np.uint8)
    models = [
        OnnxModel(finn_stages.exported(tmp_path / "exported.onnx", takes_pixels=True)),
        OnnxModel(finn_stages.in_hardware(tmp_path / "stage.onnx", form="_rtl")),
        OnnxModel(finn_stages.parent(tmp_path / "parent.onnx", r"C:\build\stage.onnx")),
    ]
    units = Units(binary_form="popcount")
    first, *others = (ModelReference(model, BYTES, units).infer(images) for model in models)
    assert all(np.array_equal(first.scores, other.scores) for other in others)
    assert np.array_equal(first.scores, models[1].runner([models[1].graph.output])(images)[0])
    assert isinstance(network_of(models[1], BYTES), BinaryNetwork)


def test_the_xnor_engine_leaves_a_stage_that_may_overflow_to_the_golden_one(tmp_path):
    wide, narrow = (
        network_of(OnnxModel(finn_stages.in_hardware(tmp_path / "m", accumulator=kind)), BYTES)
        for kind in ("UINT7", "INT7")
    )
    assert "MVAU_5 may overflow" in str(narrow)
    assert folded_timing(narrow, [(1, 1)] * 3) == folded_timing(wide, [(1, 1)] * 3)


def test_integer_layers_after_the_last_sums_are_part_of_what_the_board_sends(tmp_path):
    types = {"domain": HARDWARE, "inputDataType": "INT16", "outputDataType": "INT16"}
    net = Builder([1, 2]).then(
        "Thresholding", [[10, 100, 200]], **types | {"outputDataType": "UINT2"}
    )
    net.then("MVAU", [[1, -2], [3, 1]], noActivation=1, **types)
    sent = net.then("ChannelwiseOp", [5, -7], Func="add", **types).last
    model = OnnxModel(annotate(net.then("Mul", 0.1).save(tmp_path / "m"), **{sent: "INT16"}))
    answers = ModelReference(model, BYTES, Units()).infer(np.array([[50, 255]]))
    assert answers.scores.tolist() == [[1 + 9 + 5, -2 + 3 - 7]]


def test_a_layer_that_lacks_an_attribute_is_named(layer):
    with pytest.raises(UsageError, match="cannot run the FMPadding_rtl node FMPadding_rtl_0"):
        layer("FMPadding_rtl", np.zeros((1, 2, 2, 1)))
