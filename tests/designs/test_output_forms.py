"""Outputs that are no plain row of scores. What the board sends is never made by our own code."""

import numpy as np
import pytest
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.transformation.infer_shapes import InferShapes
from qonnx.transformation.lower_convs_to_matmul import LowerConvsToMatMul

from harness import Lab
from harness.designs.packing import DataType
from harness.errors import UsageError
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.networks import Builder
from tests.support.outputs import add, causes, measure_each, message, start_lab

RANDOM = np.random.RandomState(0)
ROWS = RANDOM.randint(0, 256, (60, 8), np.uint8)
WEIGHTS = RANDOM.randint(-3, 4, (8, 20))
SUMS = ROWS.astype(int) @ WEIGHTS

SIGNED = {"signed": 1, "narrow": 0, "rounding_mode": "ROUND"}

HARDWARE = f"""
import numpy as np
WEIGHTS = np.array({WEIGHTS.tolist()})

def sums(images):
    return images.astype(int) @ WEIGHTS

def signs(images):
    return np.where(sums(images) >= 0, 1, -1)

def indices(images):
    return np.array([sorted(range(20), key=lambda n: -row[n])[:5] for row in sums(images)])

def bits(images, memory):
    return sums(images) >= 0

def best_five(images, memory):
    return indices(images)

def last_two_swapped(images, memory):
    return indices(images)[:, [0, 1, 2, 4, 3]]

def codes(images):
    return np.clip(sums(images) // 256, -3, 3)

def signed_codes(images, memory):
    return codes(images)

def sums_of_signed_codes(images, memory):
    return codes(images) @ WEIGHTS.T

def two_branches(images, memory):
    return sum(np.clip(np.rint(sign * sums(images) / 300.1), -2, 1) for sign in (1, -0.5))

def with_a_counter(images, memory):
    return np.c_[np.random.randint(0, 999, (len(images), 2)), sums(images)]

def real_sums(inputs):
    return inputs @ WEIGHTS / 4096

def fixed_sums(codes, memory):
    return codes.astype(int) @ WEIGHTS >> 6
"""


def add_finn(lab, name, net, output_type, outputs, *keys, shape=(8,)):
    net.save(lab.path / f"{name}.onnx")
    write_deploy(lab.path / name, io_shape_dict("UINT8", shape, 1, output_type, outputs, 1))
    add(lab, name, f'package = "{name}"', f'model = "{name}.onnx"', *keys, kind="finn")


def dense(weights=WEIGHTS):
    return Builder([1, 8]).then("MatMul", weights.astype(float))


def top_five(weights=WEIGHTS):
    net = dense(weights).then("TopK", np.array([5]))
    net.nodes[-1].output.insert(0, "values")
    return net.then("Cast", to=1)


def computing(function):
    return f'simulation.compute = "hardware.py:{function}"'


@pytest.fixture
def rows(lab):
    start_lab(lab, images=ROWS, labels=SUMS.argmax(1))
    lab.write("hardware.py", HARDWARE)
    return lab


def signed_thresholds():
    """A signed quantiser, as it is exported for FINN."""
    return (
        dense().then("MultiThreshold", [np.arange(-2, 4) * 256.0]).then("Add", -3).then("Mul", 0.3)
    )


def test_the_board_sends_the_codes_that_finn_makes_of_a_signed_quantiser_or_two_branches(rows):
    residual = dense()
    branches = [
        residual.node("Quant", residual.node("Mul", residual.last, gain), 300.1, 0, 2, **SIGNED)
        for gain in (1, -0.5)
    ]
    residual.last = residual.node("Add", *branches)
    inner = signed_thresholds().then("MatMul", WEIGHTS.T.astype(float))
    plain = "classifies = false"
    add_finn(rows, "last", signed_thresholds(), "INT3", 20, plain, computing("signed_codes"))
    add_finn(rows, "inner", inner, "INT16", 8, plain, computing("sums_of_signed_codes"))
    add_finn(rows, "residual", residual, "INT3", 20, plain, computing("two_branches"))
    found = measure_each(rows, "last", "inner", "residual")
    assert {name: each.failures for name, each in found.items()} == {name: [] for name in found}
    assert all(each.result.compared_by == "scores" for each in found.values())


def test_comparing_by_class_is_not_offered_where_no_output_is_a_class(rows):
    add_finn(rows, "d", dense().then("Sigmoid"), "INT3", 20, "classifies = false")
    with pytest.raises(UsageError, match="gives fractions") as refusal:
        Prepared(rows, "d")
    assert "`golden`" in refusal.value.fix and "class" not in refusal.value.fix


def test_each_form_on_a_board(rows):
    signs, small = dense().then("BipolarQuant", 0.5), np.clip(WEIGHTS, -1, 1)
    add_finn(rows, "bipolar", signs, "BINARY", 20, "classifies = false", computing("bits"))
    add_finn(rows, "rehearsed", signs, "BINARY", 20, "classifies = false")
    add_finn(rows, "top", top_five(), "UINT16", 5, computing("best_five"))
    add_finn(rows, "swapped", top_five(), "UINT16", 5, computing("last_two_swapped"))
    add_finn(
        rows, "declared", dense(small), "UINT8", 5, "compare.top_k = 5", "limits.min_accuracy = 0"
    )
    header = 'golden = "hardware.py:sums"', "stream.skip_outputs = 2"
    add(rows, "counter", *header, computing("with_a_counter"))
    add(rows, "header", *header)
    add(
        rows,
        "fixed",
        'golden = "hardware.py:real_sums"',
        'stream = { input = "ap_fixed<16,10>", output = "ap_fixed<16,4,AP_TRN>" }',
        computing("fixed_sums"),
    )
    good = ("bipolar", "rehearsed", "top", "declared", "counter", "header", "fixed")
    found = measure_each(rows, *good, "swapped")

    assert {name: found[name].failures for name in good} == {name: [] for name in good}
    assert np.array_equal(found["rehearsed"].outputs, SUMS >= 0)
    assert np.array_equal(found["counter"].outputs, SUMS)
    assert np.array_equal(found["fixed"].outputs, SUMS)
    assert (found["top"].accuracy, found["top"].result.compared_by) == (1, "top-k")
    assert (found["swapped"].accuracy, found["swapped"].mismatches) == (1, 60)
    assert f"not {np.argsort(-SUMS[0], kind='stable')[:5].tolist()}" in message(found["swapped"])
    assert causes(found["swapped"]) == ["unknown"]


def test_a_function_may_give_signs_or_the_best_classes(rows):
    add(rows, "signs", 'golden = "hardware.py:signs"', 'stream.output = "BINARY"')
    add(rows, "best", 'golden = "hardware.py:indices"', "compare.top_k = 5")
    signs = Prepared(rows, "signs", "stream.output_per_beat=4")
    assert (signs.mismatches(SUMS >= 0), signs.mismatches(SUMS < 0)) == (0, 60)
    best, ranking = Prepared(rows, "best"), np.argsort(-SUMS, kind="stable")[:, :5]
    assert (best.mismatches(ranking), best.mismatches(ranking[:, ::-1])) == (0, 60)
    assert np.array_equal(best.expected.classes, SUMS.argmax(1))


def test_tied_classes_may_change_places_only_where_that_is_declared(rows):
    add_finn(rows, "top", top_five(np.tile([0, 0, 2, 2, 1] + [-1] * 15, (8, 1))), "UINT8", 5)
    answers = np.array([[2, 3, 4, 0, 1], [3, 2, 4, 1, 0], [2, 2, 4, 0, 1], [2, 3, 4, 0, 99]])
    settings = ([], ["compare.ties=any"], ["compare.by=class"])
    assert [Prepared(rows, "top", *each).mismatches(answers) for each in settings] == [3, 2, 1]


def before_the_last_transpose(path, images):
    """FINN builds what qonnx's lowering leaves between the first and the last Transpose."""
    model = ModelWrapper(str(path)).transform(InferShapes()).transform(LowerConvsToMatMul())
    model = model.transform(InferShapes())
    model.save(str(path.with_name("lowered.onnx")))
    tensor = model.get_nodes_by_op_type("Transpose")[-1].input[0]
    inputs = images.transpose(0, 3, 1, 2).astype(np.float32)
    return np.concatenate([execute_onnx(model, {"x": x[None]}, True)[tensor] for x in inputs])


@pytest.mark.parametrize(
    ("channels", "height", "width"), [(2, 4, 5), (4, 4, 4), (5, 6, 1), (1, 4, 5), (2, 2, 5)]
)
@pytest.mark.parametrize("is_flattened", [False, True])
def test_a_feature_map_comes_channels_last(lab, channels, height, width, is_flattened):
    random = np.random.RandomState(channels)
    images = random.randint(0, 256, (4, height, width, 3), np.uint8)
    start_lab(lab, images=images)
    net = Builder([1, 3, height, width]).then(
        "Quant", 1.0, 0.0, 8.0, signed=0, narrow=0, rounding_mode="ROUND"
    )
    net.then(
        "Conv",
        random.randint(-3, 4, (channels, 3, 1, 1)).astype(float),
        kernel_shape=[1, 1],
        strides=[1, 1],
        group=1,
        pads=[0] * 4,
    )
    net.then("Mul", random.uniform(0.1, 1, (1, channels, 1, 1)))
    if is_flattened:
        net.then("Flatten")
    add_finn(lab, "map", net, "INT16", (height, width, channels), shape=images.shape[1:])
    sent = before_the_last_transpose(lab.path / "map.onnx", images)
    for model in ("map.onnx", "lowered.onnx"):
        prepared = Prepared(lab, "map", f"model={model}")
        assert prepared.mismatches(sent.reshape(4, -1)) == 0
        planes = sent.transpose(0, 3, 1, 2).reshape(4, -1)
        assert prepared.mismatches(planes) == (4 if channels > 1 else 0)


@pytest.mark.long
def test_a_map_in_another_order_is_named_and_the_fix_holds(lab):
    start_lab(lab, images=RANDOM.randint(0, 256, (20, 4, 5, 3), np.uint8), labels=np.arange(20) % 2)
    planes = "def planes(images):\n    return images.transpose(0, 3, 1, 2)\n"
    lab.write("hardware.py", planes + "def pixels(images, memory):\n    return images\n")
    keys = 'golden = "hardware.py:planes"', computing("pixels")
    add(lab, "plain", *keys)
    add(lab, "ordered", *keys, 'compare.order = "channels-last"')
    found = measure_each(lab, "plain", "ordered")
    assert causes(found["plain"])[0] == "wrong-output-order"
    assert 'compare.order = "channels-last"' in message(found["plain"])
    assert found["ordered"].passed and found["ordered"].accuracy is None
    own = Lab(lab.path / "boards.toml")
    assert np.array_equal(
        own.golden("ordered").infer(own.pixels("ordered")), found["ordered"].outputs
    )


def test_fixed_point_inputs_are_encoded_as_hls4mls_driver_does():
    values = np.concatenate([RANDOM.uniform(-31, 31, 500), np.arange(-9, 9) / 2048])
    theirs = [round(value * 2**10) for value in values.tolist()]
    for name in ("ap_fixed<16,6>", "fixed<16, 6>", "FIXED<16,6>", "ap_fixed<16,6,RND_CONV,WRAP,0>"):
        assert DataType.named(name).encode(values).tolist() == theirs
    assert DataType.named("ap_int<12>") == DataType.named("INT12")
    assert DataType.named("ap_uint<3>") == DataType.named("UINT3")


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        (["stream.input=ap_fixed<16,6>"], "holds -32 to 31.999"),
        (["stream.output=ap_fixed<16,6,AP_UP>"], "unknown mode AP_UP"),
        (["stream.output=ap_fixed<16>"], "not a data type"),
        (["stream.output=ap_fixed<16,6>", "compare.fraction_bits=8"], "has 10"),
        (["compare.atol=0.1", "compare.by=class"], "only classes are compared"),
        (["compare.atol=inf"], "atol"),
        (["compare.top_k=30"], "gives only 20"),
        (["compare.order=channels-last"], "no feature map"),
        (["stream.outputs=5"], "compare.top_k = 5"),
        (["classifies=false", "limits.min_accuracy=0.5"], "classifies = false"),
    ],
)
def test_what_cannot_work_is_refused(rows, settings, refusal):
    add(rows, "own", 'golden = "hardware.py:sums"')
    with pytest.raises(UsageError, match=refusal):
        Prepared(rows, "own", *settings)
