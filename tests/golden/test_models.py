"""Whole models: the shipped ones, and other people's."""

import json

import numpy as np
import pytest

from harness.data.choose import open_dataset
from harness.data.layout import InputScale, arrange
from harness.data.preprocess import BuiltIn
from harness.data.synthetic import synthetic_set
from harness.golden.last_layer import find_last_layer, score_tensor
from harness.golden.model import OnnxModel
from harness.golden.rounding import threshold_margins
from tests.support.designs import Prepared
from tests.support.networks import Builder, run_in_qonnx
from tests.support.paths import GTSRB_SAMPLE_MODEL, GTSRB_TEST, MODELS, ROOT, SAMPLES, needs_shared

SHIPPED = {MODELS / "xnor-c.onnx": (-1, 1), MODELS / "xnor-f.onnx": (0, 1)}
# FINN's own stages divide by 255 themselves.
OTHERS = {
    path: (0, 255) if "finn" in str(path.relative_to(SAMPLES)) else (0, 1)
    for path in sorted(SAMPLES.rglob("*.onnx"))
}
RANGES = SHIPPED | OTHERS


def inputs_for(model, count):
    if model.input_shape == [3, 32, 32]:
        pixels = synthetic_set().pixels(BuiltIn((32, 32), clahe=True))[:count]
    else:
        pixels = np.random.RandomState(0).randint(0, 256, (count, 28, 28, 1))
    return InputScale((0, 255), RANGES[model.path])(arrange(pixels, model.input_shape)).astype(
        np.float32
    )


@pytest.mark.parametrize("path", RANGES, ids=lambda path: path.name)
def test_outputs_equal_those_of_qonnx(path):
    model = OnnxModel(path)
    inputs = inputs_for(model, 18)
    assert np.array_equal(model.runner([model.graph.output])(inputs)[0], run_in_qonnx(path, inputs))


@pytest.mark.parametrize("path", RANGES, ids=lambda path: path.name)
def test_the_last_nodes_lead_from_integers_to_the_scores(path):
    model = OnnxModel(path)
    last = find_last_layer(model.graph)
    scores, sums = model.runner([score_tensor(model.graph), last.sums])(inputs_for(model, 40))
    dot_products = last.dot_to_sums.undo(sums)
    assert np.array_equal(dot_products, dot_products.round())
    assert np.allclose(last.dot_to_scores(dot_products), scores, atol=1e-4)
    assert last.binary == ("2W2A" not in path.name)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_every_shipped_threshold_lies_midway_between_two_sums(path):
    layers = list(threshold_margins(OnnxModel(path).graph, InputScale((0, 255), SHIPPED[path])))
    assert [len(layer.steps) for layer in layers] == [64, 128, 512]
    assert min(layer.steps.min() for layer in layers) > 0.499
    assert not any(layer.at_risk for layer in layers)


@pytest.mark.parametrize("bits", [1, 2])
def test_channels_that_rounding_could_decide_are_found(tmp_path, bits):
    net = Builder([1, 8]).then("BipolarQuant", 1.0)
    net.then("MatMul", net.node("BipolarQuant", np.ones((8, 4)), 1.0))
    # The sums are even. Channel 1 flips exactly on one, and channel 3 beyond them all.
    first_step = 0.5 * 8 * (bits - 1) / 0.3
    net.then(
        "BatchNormalization",
        [0.3] * 4,
        [0] * 4,
        np.array([1, 2, 2.01, 40]) - first_step,
        [1] * 4,
        epsilon=0.0,
    )
    net.then(
        *(("BipolarQuant", 1.0) if bits == 1 else ("Quant", 8.0, 0.0, 2.0)),
        **({} if bits == 1 else {"signed": 0, "narrow": 0}),
    )
    (layer,) = threshold_margins(
        OnnxModel(net.save(tmp_path / "m.onnx")).graph, InputScale((0, 1), (0, 1))
    )
    assert layer.at_risk == [1]


@needs_shared
def test_integer_thresholds_on_integer_sums_are_safe():
    model = OnnxModel(SAMPLES / "finn/pynqz2_tfc_finnplus/step_streamline.onnx")
    layers = list(threshold_margins(model.graph, InputScale((0, 255), (0, 255))))
    assert [layer.at_risk for layer in layers] == [[], [], []]


@needs_shared
@pytest.mark.xdist_group("sample model")
def test_the_known_answer(lab):
    lab.write(
        "boards.toml", f'dataset = "{GTSRB_TEST}"\n[designs.x]\nkind = "finn"\ninput_range = [0, 1]'
    )
    prepared = Prepared(lab, "x", f"model={GTSRB_SAMPLE_MODEL}")
    answers = prepared.expected
    assert (answers.classes == prepared.dataset.labels).sum() == 11976
    is_best = answers.model_scores == answers.model_scores.max(1, keepdims=True)
    assert (is_best.sum(1) > 1).sum() == 60


@needs_shared
@pytest.mark.parametrize(("design", "papers"), [("custom", 0.963), ("finn", 0.9624)])
def test_the_shipped_models_beat_the_paper(harness, design, papers):
    arguments = ("--dataset", GTSRB_TEST, "--boards-file", ROOT / "boards.toml", "--json")
    figures = json.loads(harness("evaluate", design, "--engine", "xnor", *arguments).out)
    assert figures["images"] == len(open_dataset(str(GTSRB_TEST), synthetic_by_default=False))
    assert figures["accuracy"] >= papers
