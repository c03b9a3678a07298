"""From a board's answers to the layer, the channel and the weight."""

import copy
import math
import shutil
import time
from functools import partial

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness.config.lab import LabConfig
from harness.diagnose.agreement import explain_mismatches
from harness.diagnose.case import Case
from harness.diagnose.layer_values import layer_files
from harness.diagnose.locator import Locator
from tests.diagnose import hardware
from tests.rtl.designs import Chain
from tests.support.designs import Prepared
from tests.support.labs import SMALL_LAB, LabFolder
from tests.support.networks import Builder, random_binary_network
from tests.support.paths import GTSRB_TEST, MODELS, SAMPLES, needs_shared

DESIGNS = """
[designs.net]
kind = "finn"
model = "net.onnx"

[designs.other]
kind = "finn"
model = "other.onnx"
"""


def lab_for(folder, shape=(12, 12, 3), count=300):
    lab = LabFolder(folder)
    lab.add(DESIGNS)
    lab.images = np.random.RandomState(0).randint(0, 256, (count, *shape), np.uint8)
    np.savez(folder / "data.npz", images=lab.images)
    return lab


def save_small(path):
    net = Chain(3, 12, 12).then("Sub", 128.0).conv(16, 3, (3, 3)).sign(16).pool((2, 2), (2, 2))
    net.conv(24, 16, (3, 3)).sign(24).dense(24 * 9, 32).sign(32).dense(32, 6).save(path)


def edited(source, target, changes):
    """Each change is an initializer's name, an index, and a function of what is there."""
    model = onnx.load(source)
    for name, index, change in changes:
        tensor = next(each for each in model.graph.initializer if each.name == name)
        values = numpy_helper.to_array(tensor).copy()
        values[index] = change(values[index])
        tensor.CopyFrom(numpy_helper.from_array(values, name))
    onnx.save(model, target)


def weight_tensors(path):
    """The initializer of each layer, with its shape."""
    graph = onnx.load(path).graph
    stored = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    sources = {node.output[0]: node.input[0] for node in graph.node if node.input}
    for node in graph.node:
        if node.op_type in ("Conv", "MatMul", "XnorPopcountMatMul"):
            name = node.input[1]
            while name not in stored:
                name = sources[name]
            yield name, stored[name]


def save_retrained(source, target):
    random = np.random.RandomState(1)

    def shuffled(values):
        return random.permutation(values.ravel()).reshape(values.shape)

    edited(source, target, [(name, ..., shuffled) for name, _ in weight_tensors(source)])


class Subject:
    """The design `net`, whose board gives whatever answers a test makes up."""

    def __init__(self, lab, *settings, images=None):
        self.lab, self.settings = lab, settings
        self.prepared = Prepared(lab, "net", *settings, images=images)
        self.expected = self.prepared.expected
        self.others = {"other": LabConfig(lab.path / "boards.toml").design("other")}

    def outputs_with(self, *changes):
        """Those of a model file with these changes."""
        edited(self.lab.path / "net.onnx", self.lab.path / "faulty.onnx", changes)
        answers = Prepared(self.lab, "net", *self.settings, "model=faulty.onnx").expected
        return self.prepared.design.comparison.as_outputs(answers)

    def case(self, outputs, deadline=math.inf):
        each, images = self.prepared, np.arange(len(outputs))
        wrong = images[~each.design.comparison.agrees(outputs, self.expected, images)]
        deadline = min(deadline, time.monotonic() + 600)
        return Case(each.design, each.dataset, each.pixels, self.expected, outputs, wrong, deadline)

    def explain(self, outputs):
        return explain_mismatches(self.case(outputs), self.others, None)

    def located(self, outputs):
        return [each for each in self.explain(outputs).causes if each.location]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    lab = lab_for(tmp_path_factory.mktemp("small"))
    save_small(lab.path / "net.onnx")
    save_retrained(lab.path / "net.onnx", lab.path / "other.onnx")
    return Subject(lab)


def built(subject):
    return hardware.build(subject.lab.path / "net.onnx", input_zero=128)


def check_flips(subject, seed):
    """One weight of each layer is flipped in the model file. Returns the names of the layers."""
    random, layers = np.random.RandomState(seed), []
    for tensor, shape in weight_tensors(subject.lab.path / "net.onnx"):
        for _ in range(30):
            index = [int(random.randint(length)) for length in shape]
            outputs = subject.outputs_with((tensor, tuple(index), np.negative))
            if subject.prepared.mismatches(outputs) >= 8:
                break
        found = subject.explain(outputs).causes[0]
        assert found.cause == "wrong-weight", (tensor, index, found)
        assert found.location.tensor == tensor and index in found.location.candidates
        # The others need not be few, but they have to give the same answers.
        for other in found.location.candidates[:: len(found.location.candidates) // 2 or 1]:
            if other != index:
                alike = subject.outputs_with((tensor, tuple(other), np.negative))
                assert np.array_equal(alike, outputs)
        layers.append(found.location.layer)
    return layers


def test_a_weight_flipped_in_the_model_file(small):
    assert check_flips(small, 0) == ["Conv-1", "Conv-2", "FC-1", "FC-2"]


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_any_order_of_pools_strides_and_signs(tmp_path, seed):
    lab = lab_for(tmp_path, count=600)
    random_binary_network(lab.path / "net.onnx", seed, side=12)
    check_flips(Subject(lab), seed)


@pytest.mark.long
def test_a_board_that_gives_only_the_class(tmp_path):
    lab = lab_for(tmp_path, count=1500)
    save_small(lab.path / "net.onnx")
    subject = Subject(lab, "kind=axi-dma", "stream.answer=class")
    check_flips(subject, 0)
    assert not any(subject.located(np.full((1500, 1), each)) for each in range(6))


def test_a_streamlined_model(tmp_path):
    lab, random = lab_for(tmp_path, (6, 6, 2)), np.random.RandomState(0)
    net = Builder([1, 2, 6, 6]).then("Transpose", perm=[0, 2, 3, 1])
    net.then("Im2Col", kernel_size=[3, 3], stride=[1, 1], input_shape="(1,6,6,2)")
    signs = random.choice([-1.0, 1.0], (18, 8))
    net.then("MatMul", signs).then(
        "MultiThreshold", signs.sum(0)[:, None] * 128, data_layout="NHWC"
    )
    net.then("Reshape", np.array([1, -1])).then("XnorPopcountMatMul", random.rand(128, 20).round())
    net.then("MultiThreshold", np.full((20, 1), 64.0))
    thresholds = net.constants[-1].name
    net.then("XnorPopcountMatMul", random.rand(20, 5).round()).save(lab.path / "net.onnx")
    subject = Subject(lab)
    for layer, (tensor, _), flip in zip(
        ("Conv-1", "FC-1", "FC-2"),
        weight_tensors(lab.path / "net.onnx"),
        (np.negative, np.logical_not, np.logical_not),
        strict=True,
    ):
        (found,) = subject.located(subject.outputs_with((tensor, (11, 3), flip)))
        assert (found.location.layer, found.location.candidates) == (layer, [[11, 3]])
    (found,) = subject.located(subject.outputs_with((thresholds, (7, 0), lambda t: t + 1)))
    assert (found.cause, found.location.tensor) == ("wrong-threshold", thresholds)
    assert found.location.candidates == [[7, 0]]


@needs_shared
@pytest.mark.long
@pytest.mark.parametrize("model", ["TFC_1W1A.onnx", "finn_build_dataflow_model.onnx"])
def test_other_peoples_binary_models(tmp_path, model):
    lab = lab_for(tmp_path, (28, 28, 1), 1000)
    shutil.copyfile(SAMPLES / "onnx" / model, lab.path / "net.onnx")
    settings = ["input_range=[0, 1]"] if model.startswith("TFC") else ["kind=axi-dma"]
    assert check_flips(Subject(lab, *settings), 0) == ["FC-1", "FC-2", "FC-3", "FC-4"]


def test_hardware_keeps_its_threshold_when_a_weight_of_the_first_layer_flips(small):
    layers = built(small)
    layers[0].weights[5, (1 * 3 + 2) * 3 + 0] *= -1
    (found,) = small.located(hardware.run(layers, small.lab.images))
    assert (found.location.candidates, found.location.channel) == ([[5, 0, 1, 2]], 5)


@pytest.mark.parametrize(("number", "by"), [(0, 40), (1, -1), (2, 1000)])
def test_a_wrong_threshold(small, number, by):
    layers = built(small)
    layers[number].thresholds[0, 3] += by
    (found,) = small.located(hardware.run(layers, small.lab.images))
    assert (found.cause, found.location.channel) == ("wrong-threshold", 3)
    assert found.location.layer == ["Conv-1", "Conv-2", "FC-1"][number]
    assert number or "off by +40." in found.evidence


def spoil(layer, cause, other, bits):
    channels = len(layer.weights)
    if cause == "zero-weights":
        layer.weights = np.full_like(layer.weights, 0 if (layer.weights == 0).any() else -1)
    elif cause == "wrong-lane-order" and layer.weights.shape[1] % 8:
        layer.weights = layer.weights.reshape(channels // 4, 4, -1)[:, ::-1].reshape(channels, -1)
    elif cause == "wrong-lane-order":
        layer.weights = layer.weights.reshape(channels, -1, 8)[..., ::-1].reshape(channels, -1)
    elif cause == "strict-comparison":
        layer.reaches = np.greater
    elif cause == "accumulator-wrap":
        layer.accumulator_bits = bits
    else:
        layer.weights = other.weights


def check_whole_layer(subject, images, build, cause, places):
    """`places` has, by the layer's name, its number and a width at which its accumulator wraps."""
    right, others = (build(subject.lab.path / name) for name in ("net.onnx", "other.onnx"))
    assert subject.prepared.mismatches(hardware.run(right, images)) == 0
    for name, (number, bits) in places.items():
        layers = copy.deepcopy(right)
        if cause == "strict-comparison" and layers[number].thresholds is None:
            continue
        spoil(layers[number], cause, others[number], bits)
        found = subject.explain(hardware.run(layers, images)).causes[0]
        assert (found.cause, found.location and found.location.layer) == (cause, name), found


WHOLE_LAYER = pytest.mark.parametrize(
    "cause",
    [
        "zero-weights",
        "wrong-lane-order",
        "strict-comparison",
        "accumulator-wrap",
        "foreign-weights",
    ],
)


@WHOLE_LAYER
def test_a_whole_layer(small, cause):
    build = partial(hardware.build, input_zero=128)
    check_whole_layer(small, small.lab.images, build, cause, {"Conv-1": (0, 11), "FC-1": (2, 7)})


@needs_shared
@pytest.mark.long
@WHOLE_LAYER
def test_a_whole_layer_of_two_bits(tmp_path, cause):
    lab = lab_for(tmp_path, (28, 28, 1))
    shutil.copyfile(SAMPLES / "onnx/TFC_2W2A.onnx", lab.path / "net.onnx")
    save_retrained(lab.path / "net.onnx", lab.path / "other.onnx")
    places = {"FC-1": (0, 6), "FC-2": (1, 5), "FC-3": (2, 5), "FC-4": (3, 5)}
    images = (lab.images / 127.5 - 1).round()
    subject = Subject(lab, "input_range=[0, 1]")
    check_whole_layer(subject, images, lambda p: hardware.build(p, ternary=True), cause, places)


@needs_shared
@pytest.mark.long
@pytest.mark.parametrize(
    ("cause", "places"),
    [
        ("zero-weights", {"Conv-3": (2, None)}),
        ("wrong-lane-order", {"Conv-2": (1, None)}),
        ("strict-comparison", {"Conv-1": (0, None)}),
        ("accumulator-wrap", {"Conv-1": (0, 12)}),
        ("foreign-weights", {"FC-1": (3, None)}),
    ],
)
def test_a_whole_layer_of_network_f(tmp_path, cause, places):
    lab = lab_for(tmp_path)
    lab.write("boards.toml", SMALL_LAB.replace("data.npz", str(GTSRB_TEST)) + DESIGNS)
    shutil.copyfile(MODELS / "xnor-f.onnx", lab.path / "net.onnx")
    save_retrained(lab.path / "net.onnx", lab.path / "other.onnx")
    subject = Subject(lab, "input_range=[0, 1]", "preprocess=clahe-y", images=215)
    images = subject.prepared.pixels
    check_whole_layer(
        subject, images, lambda path: hardware.build(path, input_scale=1 / 255), cause, places
    )


def test_two_faults_and_random_answers_are_not_located(small):
    random, right = np.random.RandomState(0), hardware.run(built(small), small.lab.images)
    boards = []

    def with_flips(*flips):
        layers = built(small)
        for number, channel, column in flips:
            layers[number].weights[channel, column] *= -1
        return hardware.run(layers, small.lab.images)

    while len(boards) < 5:
        pair = random.randint((4, 2, 27), size=(2, 3))
        if not any(np.array_equal(with_flips(*pair), with_flips(flip)) for flip in pair):
            boards.append(with_flips(*pair))
    boards.append(right + (random.rand(*right.shape) < 0.01))
    for outputs in boards:
        explanation = small.explain(outputs)
        assert [each.cause for each in explanation.causes] == ["unknown"]
        ruled_out = "Ruled out: one wrong weight or threshold in Conv-1, Conv-2, FC-1, FC-2; "
        assert explanation.remarks[0].startswith(ruled_out)


def test_one_answer_that_a_fault_does_not_give_clears_it(small):
    layers = built(small)
    layers[2].weights[1, 4] *= -1
    outputs = hardware.run(layers, small.lab.images)
    assert small.located(outputs)
    last_wrong = small.case(outputs).wrong[-1]
    outputs[last_wrong] = small.expected.scores[last_wrong]
    assert not small.located(outputs)


def test_a_dead_input_is_not_blamed_on_a_layer(small):
    explanation = small.explain(hardware.run(built(small), 0 * small.lab.images))
    assert [each.cause for each in explanation.causes] == ["constant-output"]
    assert "the input may never arrive" in explanation.remarks[0]


def test_no_layer_is_named_where_several_fit(tmp_path):
    """With one channel between two layers, a flip on either side of it negates the score."""
    lab = lab_for(tmp_path, (2, 2, 1))
    net = Chain(1, 2, 2).then("Sub", 128.0).dense(4, 1).sign(1).dense(1, 1).sign(1).dense(1, 1)
    net.save(lab.path / "net.onnx")
    subject = Subject(lab, "kind=axi-dma")
    locator = Locator(subject.case(-subject.expected.scores), {})
    locator.search()
    located, (undecided,), _ = locator.conclusion()
    assert not located and (undecided.cause, undecided.location) == ("unknown", None)
    assert all(f"weight flipped in FC-{number}" in undecided.evidence for number in (2, 3))


def test_it_says_what_it_had_no_time_for(small):
    locator = Locator(small.case(small.expected.scores + 1, deadline=0), {})
    locator.search()
    located, _, (remark,) = locator.conclusion()
    assert not located and remark.startswith("There was no time for one wrong weight")


def test_the_golden_values_of_each_layer_are_those_of_the_hardware(small):
    case = small.case(small.expected.scores + 1)
    files, x = dict(layer_files(case)), small.lab.images[:4]

    def words(name):
        head, *lines = files[name].splitlines()
        bits = int(head.split()[-2])
        values = np.array([int(line, 16) for line in lines if not line.startswith("//")])
        return (values - (values >> bits - 1 << bits) if bits > 1 else 2 * values - 1).reshape(
            4, -1
        )

    for name, layer in zip(("Conv-1", "Conv-2", "FC-1", "FC-2"), built(small), strict=True):
        assert np.array_equal(words(f"{name}.input.hex"), x.reshape(4, -1))
        bare = hardware.Layer(layer.weights, layer.kernel, counts_bits=False)
        sums = bare(x).reshape(4, -1, len(layer.weights))
        if layer.thresholds is not None:
            assert "negate the sums of the channels [1, 3, " in files[f"{name}.sums.hex"]
            sums[..., 1::2] *= -1
        assert np.array_equal(words(f"{name}.sums.hex"), sums.reshape(4, -1))
        x = layer(x)


@pytest.mark.long
def test_a_run_stores_and_prints_the_location(tmp_path):
    """The lab's other models have fewer classes, which must not end the search."""
    lab = lab_for(tmp_path, count=1500)
    save_small(lab.path / "net.onnx")
    tensor, _ = list(weight_tensors(lab.path / "net.onnx"))[1]
    edited(lab.path / "net.onnx", lab.path / "built.onnx", [(tensor, (2, 12, 1, 0), np.negative)])
    shutil.copyfile(hardware.__file__, lab.path / "hardware.py")
    with (lab.path / "hardware.py").open("a") as file:
        file.write(
            f"\nLAYERS = build({str(lab.path / 'built.onnx')!r}, input_zero=128)\n"
            "def compute(images, memory):\n    return run(LAYERS, images)\n"
        )
    run = lab.agreement("--design=net", "--set=designs.net.simulation.compute=hardware.py:compute")
    (found,) = run.result("net")["diagnosis"]
    assert (run.status, found["cause"]) == (1, "wrong-weight")
    named = [found["location"][key] for key in ("layer", "tensor", "candidates")]
    assert named == ["Conv-2", tensor, [[2, 12, 1, 0]]]
    assert f"Conv-2, channel 2: {tensor}[2, 12, 1, 0]" in run.text
    assert (run.folder / "sim/net/testbench/layers/Conv-2.sums.hex").exists()
