"""Models of QuantizeLinear, Clip and DequantizeLinear, beside their QONNX twins."""

import numpy as np
import pytest

from harness.golden.last_layer import find_last_layer
from harness.golden.model import OnnxModel
from tests.golden.test_operators import assert_same, quarters
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.networks import Builder, Typed


def quantised(net, values, scale, zero, bits, signed, *, qcdq, stored=False):
    """`scale` is one number, or one for each row of a matrix."""
    lowest, highest = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    column = np.reshape(scale, (-1, 1)) if np.ndim(scale) else scale
    if not qcdq:
        return net.node("Quant", values, column, float(zero), bits, signed=signed, narrow=0)
    kind = np.int8 if signed else np.uint8
    grid = (scale, Typed(np.full(np.shape(scale), zero, kind)))
    if stored:
        codes = Typed((values / column + zero).round().clip(lowest, highest).astype(kind))
    else:
        codes = net.node("QuantizeLinear", values, *grid, axis=0)
        if bits < 8:
            codes = net.node("Clip", codes, Typed(kind(lowest)), Typed(kind(highest)))
    return net.node("DequantizeLinear", codes, *grid, axis=0)


def twin(path, seed, *, qcdq):
    random, net = np.random.RandomState(seed), Builder([1, 8])
    for outputs in (8, 4):
        bits, signed = int(random.choice([3, 4, 8])), int(random.randint(2))
        scale = float(random.choice([0.25, 1]))
        source = quantised(net, net.last, scale, 2 * random.randint(2), bits, signed, qcdq=qcdq)
        scales = random.choice([0.125, 0.5], outputs) if seed % 2 else 0.25
        values = random.randn(outputs, 8)
        weights = quantised(net, values, scales, 0, 4, 1, qcdq=qcdq, stored=seed % 3 == 0)
        net.last = net.node("Gemm", source, weights, random.randint(-9, 9, outputs) / 32, transB=1)
    return net.save(path)


@pytest.mark.parametrize("seed", range(12))
def test_the_last_layers_integers_are_those_of_the_qonnx_twin(tmp_path, seed):
    inputs, found = quarters([1, 8], 4, reach=12), []
    for qcdq in (False, True):
        model = OnnxModel(twin(tmp_path / "m.onnx", seed, qcdq=qcdq))
        last = find_last_layer(model.graph)
        found.append(last.dot_to_sums.undo(model.runner([last.sums])(inputs)[0]))
    assert np.array_equal(*found)
    assert np.array_equal(found[1], found[1].round())
    assert_same(tmp_path / "m.onnx", inputs)


def test_the_runtime_merges_no_quantisers_and_quantises_no_weights(tmp_path):
    random, net = np.random.RandomState(0), Builder([1, 8])
    for scale in (0.7, 0.25):
        net.last = quantised(net, net.last, scale, 0, 8, 1, qcdq=True)
    net.then("Gemm", random.randint(-999, 999, (8, 8)) / 512, random.randint(-99, 99, 8) / 64)
    net.last = quantised(net, net.last, 0.25, 0, 8, 1, qcdq=True)
    assert_same(net.save(tmp_path / "m.onnx"), quarters([1, 8], 6))


def test_codes_that_are_reshaped_before_they_are_undone(tmp_path):
    grid = (0.5, Typed(np.uint8(3)))
    net = Builder([1, 2, 4]).then("QuantizeLinear", *grid).then("Flatten")
    net.then("DequantizeLinear", *grid).then("MatMul", np.eye(8))
    model = OnnxModel(net.save(tmp_path / "m.onnx"))
    last, inputs = find_last_layer(model.graph), np.arange(8, dtype=np.float32).reshape(1, 2, 4)
    codes = last.dot_to_sums.undo(model.runner([last.sums])(inputs)[0])
    assert codes.tolist() == [list(range(3, 19, 2))]


@pytest.mark.parametrize("undone", [False, True])
def test_a_model_that_ends_in_a_quantiser_has_its_codes_as_integers(tmp_path, undone):
    grid = (0.5, Typed(np.uint8(3)))
    net = Builder([1, 2, 2]).then("QuantizeLinear", *grid).then("Flatten")
    if undone:
        net.then("DequantizeLinear", *grid)
    model = OnnxModel(net.save(tmp_path / "m.onnx"))
    last, inputs = find_last_layer(model.graph), np.arange(4, dtype=np.float32).reshape(1, 2, 2)
    sums, scores = model.runner([last.sums, model.graph.output])(inputs)
    assert last.dot_to_sums.undo(sums).tolist() == [[3, 5, 7, 9]]
    assert np.array_equal(last.dot_to_scores(np.array([[3, 5, 7, 9]])), scores)


@pytest.mark.long
def test_a_board_that_sends_the_integer_sums_agrees_with_both_twins(lab):
    random = np.random.RandomState(0)
    weights = random.randint(-7, 8, (8, 4))
    np.savez(lab.path / "d.npz", images=random.randint(-128, 128, (40, 8)).astype(np.int8))
    write_deploy(lab.path / "deploy", io_shape_dict("INT8", (8,), 1, "INT16", 4, 1))
    lab.write("f.py", f"def board(x, memory):\n    return x.astype(int) @ {weights.tolist()}\n")
    text = 'dataset = "d.npz"\n[boards.sim]\nsimulated = true\npower = []\n'
    for name in ("qonnx", "qcdq"):
        net, qcdq = Builder([1, 8]), name == "qcdq"
        source = quantised(net, "x", 1.0, 0, 8, 1, qcdq=qcdq)
        stored = quantised(net, weights * 0.03, 0.03, 0, 8, 1, qcdq=qcdq, stored=True)
        net.last = net.node("MatMul", source, stored)
        net.save(lab.path / f"{name}.onnx")
        text += f'[designs.{name}]\nkind = "finn"\npackage = "deploy"\nmodel = "{name}.onnx"\n'
        text += 'simulation.compute = "f.py:board"\n'
    lab.write("boards.toml", text)
    run = lab.agreement()
    assert set(run.record["designs"]) == {"qonnx", "qcdq"}
    assert "passed" in run.outcomes.values() and "failed" not in run.outcomes.values(), run.text
