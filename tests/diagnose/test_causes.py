"""Each cause, made by a fault or by a wrong setting, has to be ranked first."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness.golden.rounding import threshold_margins
from tests.support.designs import Prepared
from tests.support.labs import LabFolder, user_environment
from tests.support.paths import GTSRB_SAMPLE_MODEL, GTSRB_TEST, MODELS, needs_shared

LAB = """
dataset = "synthetic"

[boards.sim]
simulated = true
power = []

[designs.net]
kind = "finn"
model = "net.onnx"
preprocess = "{preprocess}"
input_range = [0, 1]
cycles_per_image = 20000

[designs.other]
kind = "finn"
model = "other.onnx"
input_range = [-1, 1]
"""
FAULTS = [
    "swapped-channels",
    "wrong-layout",
    "signed-input",
    "dropped-frame",
    "stuck-output-bit",
    "output-byte-order",
    "constant-output",
    "stale-state",
]


def lab_with(folder, model):
    lab = LabFolder(folder)
    lab.preprocess = "none" if model == GTSRB_SAMPLE_MODEL else "clahe-y"
    lab.write("boards.toml", LAB.format(preprocess=lab.preprocess))
    shutil.copyfile(model, folder / "net.onnx")
    shutil.copyfile(MODELS / "xnor-c.onnx", folder / "other.onnx")
    return lab


@pytest.fixture(
    params=[
        pytest.param(MODELS / "xnor-f.onnx", id="shipped", marks=pytest.mark.long),
        pytest.param(GTSRB_SAMPLE_MODEL, id="sample", marks=[needs_shared, pytest.mark.long]),
    ]
)
def net(request, tmp_path):
    return lab_with(tmp_path, request.param)


def diagnosed(lab, *settings, board="sim", images=300):
    settings = [f"--set={setting}" for setting in settings]
    run = lab.agreement("--design=net", f"--images={images}", *settings, board=board)
    assert (run.status, run.record["status"]) == (1, "failed")
    result = run.result("net")
    assert f"Cause: {result['diagnosis'][0]['cause']}." in run.message(
        f"test_agreement[{board}/net]"
    )
    return [found["cause"] for found in result["diagnosis"]], result


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault(net, fault):
    causes, result = diagnosed(net, f'boards.sim.faults=["{fault}"]')
    assert causes == [fault]
    assert result["repeats"] == (fault not in ("dropped-frame", "stale-state"))


def test_a_flipped_weight_bit_is_located_and_repeats(net):
    causes, result = diagnosed(net, 'boards.sim.faults=["weight-bit-flip"]')
    assert (causes, result["repeats"]) == (["wrong-weight"], True)
    assert result["diagnosis"][0]["location"]["layer"] == "Conv-1"


def test_settings_that_are_not_those_of_the_build(net):
    with net.served() as entry:
        net.add(entry + "power = []\n")
        for setting, cause, fix in (
            ("input_range=[-1, 1]", "wrong-input-range", "input_range = [0, 1]"),
            ("scores=dot", "wrong-score-form", 'scores = "popcount"'),
        ):
            causes, result = diagnosed(net, f"designs.net.{setting}", board="served")
            assert causes[0] == cause and fix in result["diagnosis"][0]["fix"]
        swapped = ("net.model=other.onnx", "other.model=net.onnx", "other.input_range=[0, 1]")
        causes, result = diagnosed(net, *(f"designs.{each}" for each in swapped), board="served")
        assert causes == ["wrong-model"] and "design other" in result["diagnosis"][0]["evidence"]


def test_expected_outputs_from_another_preprocessing(net):
    np.save(net.path / "expected.npy", Prepared(net, "net").expected.scores)
    other = {"none": "clahe-y", "clahe-y": "none"}[net.preprocess]
    causes, result = diagnosed(
        net, "designs.net.golden=expected.npy", f"designs.net.preprocess={other}"
    )
    assert causes == ["wrong-preprocess"] and f'"{net.preprocess}"' in result["diagnosis"][0]["fix"]


def move_thresholds_onto_sums(lab):
    """Eight of the first layer's. Whether a sum lies above or below is found by trying."""

    def margins():
        golden = Prepared(lab, "net").design.golden
        return next(threshold_margins(golden.model.graph, golden.reference.inputs))

    def shift(amounts):
        model = onnx.load(lab.path / "net.onnx")
        norm = next(node for node in model.graph.node if node.op_type == "BatchNormalization")
        bias = next(tensor for tensor in model.graph.initializer if tensor.name == norm.input[2])
        values = numpy_helper.to_array(bias) + amounts * (np.arange(len(amounts)) < 8)
        bias.CopyFrom(numpy_helper.from_array(values.astype(np.float32), bias.name))
        onnx.save(model, lab.path / "net.onnx")

    before = margins()
    shift(before.steps * before.step_sizes)
    shift(-2 * before.steps * before.step_sizes * (margins().steps > 0.01))


def test_thresholds_that_float_rounding_decides(net):
    move_thresholds_onto_sums(net)
    assert diagnosed(net, images=1290)[0] == ["threshold-tie"]
    # Where a tie shows beside the flip there are two faults, which are not taken for either one.
    causes, _ = diagnosed(net, 'boards.sim.faults=["weight-bit-flip"]')
    assert causes in (["wrong-weight"], ["unknown"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "cause"),
    [("swapped-channels",) * 2, ("dropped-frame",) * 2, ("weight-bit-flip", "wrong-weight")],
)
def test_a_board_that_gives_only_the_class(lab, fault, cause):
    settings = (f'boards.sim.faults=["{fault}"]', "designs.dma.stream.answer=class")
    run = lab.agreement("--design=dma", *(f"--set={setting}" for setting in settings))
    assert [found["cause"] for found in run.result("dma")["diagnosis"]] == [cause]


@needs_shared
@pytest.mark.long
@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("preprocess=none", "wrong-preprocess"),
        ("input_range=[0, 255]", "wrong-input-range"),
        ("limits.min_accuracy=0.999", "unknown"),
    ],
)
def test_low_accuracy_with_agreement_is_not_the_hardwares_fault(tmp_path, setting, cause):
    settings = ("limits.min_accuracy=0.98", "cycles_per_image=10000", setting)
    run = lab_with(tmp_path, MODELS / "xnor-f.onnx").pytest(
        *("suites/test_accuracy.py", "--board=sim", "--design=net", "--seconds=0"),
        f"--dataset={GTSRB_TEST}",
        *(f"--set=designs.net.{each}" for each in settings),
    )
    assert (run.status, run.result("net")["diagnosis"][0]["cause"]) == (1, cause)
    assert "the model or the data is at fault, not the hardware" in run.text


def test_the_words_are_kept_and_the_printed_command_runs_just_those_images(lab):
    flip = '--set=boards.sim.faults=["weight-bit-flip"]'
    run = lab.agreement("--design=dma", "--images=40", flip)
    result, place = run.result("dma"), run.folder / "sim/dma"
    assert (result["diagnosis"][0]["cause"], result["repeats"]) == ("wrong-weight", True)
    assert 0 < result["mismatches"] <= 40

    def words(name):
        lines = (place / f"testbench/{name}.hex").read_text().splitlines()
        return np.array([int(line, 16) for line in lines if not line.startswith("//")])

    prepared = Prepared(lab, "dma")
    names = (place / "mismatching.txt").read_text().splitlines()
    rows = [prepared.dataset.names.index(name) for name in names][:200]
    assert np.array_equal(words("input"), lab.images[rows].ravel())
    assert np.array_equal(words("expected"), prepared.expected.scores[rows].ravel() % 2**16)
    assert (words("actual") != words("expected")).reshape(len(rows), -1).any(1).all()

    program, *arguments = shlex.split(result["rerun"])
    command = [Path(sys.executable).with_name(program), *arguments]
    assert subprocess.run(command, cwd=lab.path, env=user_environment()).returncode == 1
    again = type(run)(1, "", (lab.path / "results/latest").resolve())
    assert again.result("dma")["images"] == again.result("dma")["mismatches"] == len(names)
    assert again.record["dataset"]["partial"]


@pytest.mark.long
def test_several_boards_say_first_whether_it_is_the_design_or_one_board(lab):
    lab.add('[boards.b]\nsimulated = true\npower = []\nfaults = ["weight-bit-flip"]\n')
    alone = lab.agreement("--design=dma", board="sim,b")
    both = lab.agreement("--design=dma", '--set=boards.sim.faults=["weight-bit-flip"]', board="all")
    for run, phrase in (
        (alone, "on b alone, of 2 boards"),
        (both, "on all 2 boards: suspect the design"),
    ):
        summary = run.text.partition("hardware in the loop")[2]
        assert summary.index(phrase) < summary.index("FAILED test_agreement")


@pytest.mark.parametrize(
    ("setting", "phrase"),
    [
        ('boards.sim.faults=["slow-clock"]', "The clock explains it: it runs at 75 MHz"),
        (
            "designs.dma.cycles_per_image=100000",
            "cycle count explains it: at 100 MHz an image took 100,0",
        ),
    ],
)
def test_a_missed_fps_is_explained(lab, setting, phrase):
    limit = "--set=designs.dma.limits.min_fps=1900"
    run = lab.pytest(
        "suites/test_throughput.py",
        "--board=sim",
        "--design=dma",
        "--seconds=2",
        limit,
        f"--set={setting}",
    )
    assert phrase in run.message("test_fps[sim/dma]")


def test_data_that_is_no_picture_and_names_with_line_breaks(lab):
    names = [f"a\n{number}" for number in range(40)]
    np.savez(
        lab.path / "data.npz", images=lab.images[:40] / 255, labels=np.arange(40) % 5, names=names
    )
    lab.write("prep.py", "def scale(image, roi):\n    return (image * 255).round().astype('u1')\n")
    settings = ("preprocess=prep.py:scale", "limits.min_accuracy=0.99")
    arguments = [
        "suites/test_accuracy.py",
        "--design=dma",
        *(f"--set=designs.dma.{s}" for s in settings),
    ]
    low = lab.agreement(*arguments)
    assert (low.status, low.result("dma")["diagnosis"][0]["cause"]) == (1, "unknown")
    wrong = lab.agreement(*arguments, '--set=boards.sim.faults=["stuck-output-bit"]')
    assert wrong.result("dma")["diagnosis"][0]["cause"] == "stuck-output-bit"
    listed = (wrong.folder / "sim/dma/mismatching.txt").read_text().splitlines()
    assert (
        len(Prepared(lab, "dma", settings[0]).dataset.named(listed, ""))
        == wrong.result("dma")["mismatches"]
    )
