"""The input's scale is derived, tried against labels, or left open aloud. It is never guessed."""

import numpy as np
import pytest

from harness.designs.evaluation import evaluate
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.networks import Builder
from tests.support.new_labs import initialised, marked
from tests.support.paths import GTSRB_SAMPLE_MODEL, GTSRB_TEST, SAMPLES, needs_shared

WEIGHTS = np.random.RandomState(0).randint(-7, 8, (16, 4))
BOARD = f"""
import numpy as np
def board(images, memory): return images.astype(int) @ np.array({WEIGHTS.tolist()})
"""


def quantised(scale, bits=8, signed=1, narrow=0):
    return Builder([1, 16]).then("Quant", scale, 0.0, float(bits), signed=signed, narrow=narrow)


def save(net, folder, name="m.onnx"):
    weights = net.node("Quant", WEIGHTS, 1.0, 0.0, 4.0, signed=1, narrow=0)
    return net.then("MatMul", weights).save(folder / name)


@pytest.fixture
def init(harness, tmp_path):
    def run(board_type, model, *more, **arrays):
        deploy = write_deploy(
            tmp_path / "deploy", io_shape_dict(board_type, (16,), 4, "INT16", 4, 1)
        )
        if arrays:
            np.savez(tmp_path / "data.npz", **arrays)
            more += ("--dataset", tmp_path / "data.npz")
        return initialised(harness, tmp_path / "lab", "--package", deploy, "--model", model, *more)

    return run


def codes(low, high, dtype):
    return np.random.RandomState(1).randint(low, high + 1, (300, 16)).astype(dtype)


def accuracy(lab):
    return evaluate(lab.config, lab.dataset, "golden", cache=False).accuracy


@pytest.mark.parametrize(
    ("board_type", "net", "mark", "expected"),
    [
        ("INT8", lambda: quantised(0.05), None, (-6.4, 6.35)),
        ("INT8", lambda: quantised(0.05, narrow=1), None, (-6.4, 6.35)),
        ("UINT6", lambda: quantised(0.25, 6, signed=0), None, (0, 15.75)),
        ("UINT4", lambda: quantised(0.5, 4, signed=0, narrow=1), None, (0, 7.5)),
        ("TERNARY", lambda: quantised(0.3, 2, narrow=1), None, (-0.3, 0.3)),
        ("BIPOLAR", lambda: Builder([1, 16]).then("Sub", 3).then("BipolarQuant", 1), None, (2, 4)),
        ("BINARY", lambda: Builder([1, 16]), "BIPOLAR", (-1, 1)),
        ("BIPOLAR", lambda: Builder([1, 16]), None, None),
        ("UINT8", lambda: quantised(0.05, signed=0), "UINT8", None),
    ],
)
def test_what_the_build_settles(init, tmp_path, board_type, net, mark, expected):
    lab = init(board_type, marked(save(net(), tmp_path), mark))
    assert lab.config.input_range == expected
    assert "So the model gets" in lab.text


@pytest.mark.parametrize("name", ["m.onnx", "step_streamline.onnx"])
@pytest.mark.parametrize("quantiser", [(0.05, 8, 1), (0.05, 4, 0)])
def test_what_it_does_not_settle_is_left_out_aloud(init, tmp_path, name, quantiser):
    lab = init("UINT8", save(quantised(*quantiser), tmp_path, name))
    assert lab.config.input_range is None
    assert "`input_range` is left out" in lab.text and "only a real one can show" in lab.text


def normalised(tmp_path, bounds):
    """A model that was trained on pixels in that range, and pixels with its own answers."""
    low, high = bounds
    net = Builder([1, 16]).then("Sub", (low + high) / 2).then("Mul", 6 / (high - low)).then("Sin")
    pixels = codes(0, 255, np.uint8)
    return save(net, tmp_path), pixels, (np.sin(6 * (pixels / 255 - 0.5)) @ WEIGHTS).argmax(1)


@pytest.mark.parametrize("bounds", [(0, 1), (-1, 1), (-128, 127), (0, 255)])
@pytest.mark.parametrize("board_type", ["UINT8", "FLOAT32"])
def test_labels_choose_among_the_usual_ranges(init, tmp_path, board_type, bounds):
    model, pixels, labels = normalised(tmp_path, bounds)
    lab = init(board_type, model, images=pixels, labels=labels)
    assert lab.config.input_range == bounds
    assert f"The labels chose `input_range = {list(bounds)}`" in lab.text
    assert accuracy(lab) == 1


@pytest.mark.parametrize("seed", range(3))
def test_labels_that_mean_nothing_choose_nothing(init, tmp_path, seed):
    model, pixels, labels = normalised(tmp_path, (0, 1))
    lab = init("UINT8", model, x=pixels, y=np.random.RandomState(seed).permutation(labels))
    assert lab.config.input_range is None and "do not decide it" in lab.text


def test_ranges_that_do_as_well_are_named(init, tmp_path):
    """Without a bias, any range that starts at 0 gives the same classes."""
    pixels = np.random.RandomState(3).randint(0, 256, (600, 16), np.uint8)
    lab = init("UINT8", save(Builder([1, 16]), tmp_path), x=pixels, y=(pixels @ WEIGHTS).argmax(1))
    assert "of 600 inputs right. Check it, because these did about as well" in lab.text


def test_labels_overrule_a_quantiser_that_lies_inside_the_accelerator(init, tmp_path):
    net = quantised(4 / 255, signed=0).then("Sub", 0.5)
    pixels = codes(0, 255, np.uint8)
    labels = ((pixels / 255 - 0.5) @ WEIGHTS).argmax(1)
    lab = init("UINT8", save(net, tmp_path), images=pixels, labels=labels)
    assert lab.config.input_range == (0, 1) and "alone had suggested [0, 4]" in lab.text


def test_floats_are_rounded_to_the_boards_codes(init, tmp_path):
    floats = np.random.RandomState(2).randn(300, 16).astype(np.float32) * 3
    labels = ((floats / np.float32(0.05)).round().clip(-128, 127) @ WEIGHTS).argmax(1)
    assert accuracy(init("INT8", save(quantised(0.05), tmp_path), x=floats, y=labels)) == 1


def test_a_correct_board_passes_and_a_wrong_range_is_named_exactly(init, tmp_path):
    inputs = codes(-128, 127, np.int8)
    lab = init("INT8", save(quantised(0.05), tmp_path), x=inputs, y=(inputs @ WEIGHTS).argmax(1))
    (lab.folder / "hardware.py").write_text(BOARD)
    table = lab.boards_file.read_text().partition("[designs.finn]")[2]
    table += 'simulation.compute = "hardware.py:board"\n'
    with lab.boards_file.open("a") as file:
        file.write(f"[designs.right]{table}")
        file.write(f"[designs.wrong]{table.replace('= [-6.4, 6.35]', '= [0, 1]')}")
    with lab.connect() as board:
        right, wrong = (board.flash(name).measure(seconds=0) for name in ("right", "wrong"))
    assert (right.accuracy, right.mismatches, wrong.passed) == (1, 0, False)
    assert wrong.result.diagnosis[0].cause == "wrong-input-range"
    assert "`input_range = [-6.4, 6.35]`" in wrong.result.diagnosis[0].fix


@needs_shared
@pytest.mark.long
def test_the_real_gtsrb_model_gets_0_to_1(harness, tmp_path):
    options = ("--model", GTSRB_SAMPLE_MODEL, "--dataset", GTSRB_TEST)
    assert initialised(harness, tmp_path, *options).config.input_range == (0, 1)


@needs_shared
@pytest.mark.parametrize("stage", ["step_tidy_up", "step_streamline"])
def test_a_real_finn_stage_needs_no_range_under_any_name(harness, tmp_path, stage):
    model = tmp_path / "renamed.onnx"
    model.write_bytes((SAMPLES / f"finn/pynqz2_tfc_finnplus/{stage}.onnx").read_bytes())
    lab = initialised(harness, tmp_path / "lab", "--model", model)
    assert lab.config.input_range is None and "is marked UINT8" in lab.text
