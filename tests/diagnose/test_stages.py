"""`harness stages`, and what a failed run says of a build's stages."""

import json
import shutil

import numpy as np
import onnx
import pytest

from tests.support import finn_stages
from tests.support.finn_stages import CLASSES, LAST, SIDE, exported, in_hardware, write_build

DESIGN = """
[designs.built]
kind = "finn"
model = "exported.onnx"
input_range = [0, 1]
stages = "output/intermediate_models"
package = "output/deploy"
"""


@pytest.fixture
def lab(lab, monkeypatch):
    lab.images = np.random.RandomState(0).randint(0, 256, (300, SIDE, SIDE, 3), np.uint8)
    np.savez(lab.path / "data.npz", images=lab.images, labels=np.arange(300) % CLASSES)
    lab.add(DESIGN)
    exported(lab.path / "exported.onnx")
    lab.stages = lab.path / "output/intermediate_models"
    monkeypatch.chdir(lab.path)
    return lab


@pytest.fixture
def checked(harness):
    def run(*arguments, status):
        printed = harness("stages", "built", "--json", *arguments)
        assert printed.status == status, printed.err
        found = json.loads(printed.out)
        return found | {"by_name": {stage["name"]: stage for stage in found["stages"]}}

    return run


def test_other_units_layouts_and_inputs_are_no_fault(lab, checked, harness):
    steps = write_build(lab.path / "output", accumulator="UINT7")
    found = checked(status=0)
    assert [(s["name"], s["mismatches"]) for s in found["stages"]] == [(s, 0) for s in steps]
    assert {stage["compared_by"] for stage in found["stages"]} == {"sums"}
    assert "All 7 stages agree" in harness("stages", "built", "--images", 20).out


def test_a_narrow_accumulator_is_named_with_its_step_and_images(lab, checked, harness):
    write_build(lab.path / "output", accumulator="INT7")
    images = finn_stages.overflowing_images(lab.images)
    assert 0 < len(images) < 300
    found = checked(status=1)
    assert [stage["mismatches"] for stage in found["stages"]] == [0] * 5 + [len(images)] * 2
    assert found["first_change"] == "step_minimize_bit_width"
    (change,) = [stage["change"] for stage in found["stages"] if stage["change"]]
    assert (change["node"], change["layer"]) == ("MVAU_hls_5", "FC-1")
    assert list(map(int, change["images"])) == images
    assert "MVAU_hls_5 of FC-1. Its accumulator is INT7" in harness("stages", "built").out


@pytest.mark.parametrize(
    ("write", "node", "layer"),
    [
        (lambda path: in_hardware(path, thresholds=np.eye(12, 1) * 9), "MVAU_1", "Conv-1"),
        (lambda path: in_hardware(path, last=LAST * (1 - 2 * np.eye(32, 5))), "MVAU_6", "FC-2"),
        (lambda path: exported(path, picks_class=True, bias=np.eye(1, 5)), None, None),
        (lambda path: finn_stages.annotate(exported(path), x="UINT8"), "BipolarQuant_3", "Conv-1"),
    ],
    ids=["threshold", "weight", "bias", "pixels-without-their-scale"],
)
def test_each_kind_of_change_is_found(lab, checked, write, node, layer):
    lab.stages.mkdir(parents=True)
    exported(lab.stages / "1_tidy.onnx", takes_pixels=True)
    write(lab.stages / "10_custom.onnx")
    found = checked(status=1)
    change = found["by_name"]["10_custom"]["change"]
    assert found["first_change"] == "10_custom"
    assert (change["since"], change["node"], change["layer"]) == ("1_tidy", node, layer)


def test_the_model_may_be_a_later_stage(lab, checked, harness):
    write_build(lab.path / "output", accumulator="INT7")
    model = f"--set=designs.built.model={lab.stages / 'step_synthesize_bitfile.onnx'}"
    refused = harness("stages", "built", model)
    assert refused.status == 4 and "Remove `input_range`" in refused.err
    (lab.path / "boards.toml").write_text(
        (lab.path / "boards.toml").read_text().replace("input_range = [0, 1]\nstages", "stages")
    )
    found = checked(model, status=1)
    assert found["first_change"] == "step_minimize_bit_width"
    assert found["stages"][0]["mismatches"] == len(finn_stages.overflowing_images(lab.images))


def test_a_stage_that_cannot_run_never_agrees(lab, checked, harness):
    write_build(lab.path / "output", accumulator="UINT7")
    shutil.rmtree(lab.stages / "kernel_partitions")
    (lab.stages / "take_pixels.onnx").write_bytes(b"\x08\x07\x3a\xff")
    model = onnx.load(lab.stages / "step_convert_to_hw.onnx")
    model.graph.node[1].op_type = "ScaledDotProductAttention"
    onnx.save(model, lab.stages / "step_convert_to_hw.onnx")
    found = checked(status=4)
    assert [stage["mismatches"] for stage in found["stages"]] == [0, None, 0, None, 0, 0, None]
    assert "ScaledDotProductAttention" in found["by_name"]["step_convert_to_hw"]["not_run"]
    printed = harness("stages", "built")
    assert "agree" not in printed.out and "3 of 7 stages could not be run" in printed.err


def test_the_order_of_a_resumed_build_and_of_one_without_records(lab, checked, harness):
    steps = write_build(lab.path / "output", accumulator="UINT7")
    times = lab.path / "output/report/time_per_step.json"
    times.write_text(json.dumps(dict.fromkeys(steps[4:], 1)))
    log = lab.write(
        "output/build_dataflow.log",
        "".join(
            f"[date]INFO:Running step: {step} [{number}/7]\n"
            for build in (steps[:5], steps[4:])
            for number, step in enumerate(build, 1)
        ),
    )
    assert list(checked("--images=5", status=0)["by_name"]) == steps
    log.unlink()
    times.write_text("{")
    guessed = list(checked("--images=5", status=0)["by_name"])
    assert guessed[0] == steps[0] and guessed[3:] == steps[3:]
    assert "The order is a guess" in harness("stages", "built", "--images=5").out


def test_a_missing_folder_or_key_is_explained(lab, harness):
    assert "which cannot be read" in harness("stages", "built").err
    lab.stages.mkdir(parents=True)
    assert "has no .onnx files" in harness("stages", "built").err
    lab.add('[designs.bare]\nkind = "finn"\nmodel = "exported.onnx"\n')
    printed = harness("stages", "bare")
    assert printed.status == 4 and "has no `stages`" in printed.err


@pytest.mark.long
def test_a_failed_run_names_the_first_stage_that_answers_like_the_board(lab):
    """With both keys, `model` is what a simulated board computes and `golden` what is expected."""
    for output in ("output", "sound"):
        write_build(lab.path / output, accumulator="UINT7")
    for name in ("step_minimize_bit_width", "kernel_partitions/partition_0"):
        in_hardware(lab.stages / f"{name}.onnx", thresholds=np.eye(12, 1) * 9)
    lab.write(
        "right.py",
        "from pathlib import Path\n"
        "from harness.golden.model import OnnxModel\n"
        f"MODEL = OnnxModel(Path({str(lab.stages / 'step_specialize_layers.onnx')!r}))\n"
        "RUN = MODEL.runner([MODEL.graph.output])\n"
        "def scores(images):\n    return RUN(images)[0]\n",
    )
    for name, output in {"faulty": "output", "unexplained": "sound"}.items():
        lab.add(
            f'[designs.{name}]\nkind = "finn"\ngolden = "right.py:scores"\n'
            'model = "output/intermediate_models/step_synthesize_bitfile.onnx"\n'
            f'stages = "{output}/intermediate_models"\nfolding = [[1, 1], [1, 1], [1, 1]]\n'
        )
    run = lab.agreement("--design=faulty,unexplained")
    (found,) = [d for d in run.result("faulty")["diagnosis"] if d["cause"] == "build-step"]
    assert "like the board is step_minimize_bit_width" in found["evidence"]
    assert "MVAU_1 of Conv-1" in found["evidence"]
    assert run.result("unexplained")["mismatches"]
    assert "build-step" not in [d["cause"] for d in run.result("unexplained")["diagnosis"]]
