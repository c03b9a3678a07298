"""An autoencoder, which has no classes, and its own figures in every verdict and report."""

import csv
import json

import numpy as np
import pytest

from harness import Lab
from harness.errors import UsageError
from tests.support.networks import Builder
from tests.support.outputs import add, measure_each, message, start_lab

IMAGES = np.random.RandomState(0).randint(0, 256, (120, 4, 5, 3), np.uint8)
MSE = np.mean((IMAGES / 255 * 0.01) ** 2)

CODE = """
import numpy as np

def quality(outputs, targets, inputs):
    assert targets is None and outputs.shape[1:] == (3, 4, 5)
    mse = np.mean((outputs - inputs) ** 2)
    return {"mse": mse, "psnr": -10 * np.log10(mse), "peak": outputs.max()}

def raising(outputs, targets):
    return {"mse": 1 / (120 - len(outputs))}

def undefined(outputs, targets):
    return {"mse": np.nan, "psnr": 3}

def error(outputs, targets):
    return {"mae": np.abs(outputs[:, 0] - targets).mean()}

def mean(images):
    return images.mean((1, 2, 3))

def degraded(images, memory):
    return images.transpose(0, 3, 1, 2) / 255 * 0.95
"""
KEYS = ('model = "auto.onnx"', "input_range = [0, 1]", 'stream.output = "FLOAT32"')
LIMITS = "limits = { max_mse = 1e-4, min_psnr = 40 }"
DEGRADED = "designs.auto.simulation.compute=code.py:degraded"


@pytest.fixture
def auto(lab):
    start_lab(lab, images=IMAGES)
    lab.write("code.py", CODE)
    Builder([1, 3, 4, 5]).then("Mul", 0.99).save(lab.path / "auto.onnx")
    add(lab, "auto", *KEYS, "compare.atol = 0.1", 'metrics = "code.py:quality"', LIMITS)
    return lab


@pytest.mark.long
def test_a_degraded_autoencoder_fails_its_limits_and_its_regression_check(auto, harness):
    good = measure_each(auto, "auto")["auto"]
    assert good.passed and good.accuracy is None
    assert good.metrics["mse"] == pytest.approx(MSE, rel=1e-4)
    assert "metrics" in good.result.hashes

    add(auto, "plain", *KEYS)
    run = auto.pytest("suites/test_metrics.py", "--board=sim", "--seconds=0", "--set", DEGRADED)
    assert (run.status, run.result("auto")["mismatches"]) == (1, 0)
    assert run.outcomes == {
        f"{test}[sim/{design}]": outcome
        for test in ("test_metrics", "test_metrics_regression")
        for design, outcome in (("auto", "failed"), ("plain", "skipped"))
    }
    limits = run.message("test_metrics[sim/auto]")
    assert "above the limit of 0.0001" in limits and "below the limit of 40" in limits
    history = run.message("test_metrics_regression[sim/auto]")
    assert "mse is" in history and "psnr is" in history and "peak" not in history

    mse = run.result("auto")["metrics"]["mse"]
    assert mse == pytest.approx(25 * MSE, rel=1e-4)
    assert f"mse !{mse:.5g}" in run.text
    assert f"<th>mse</th><td>{mse:.5g}" in (run.folder / "report.html").read_text()
    assert run.junit.find(".//property[@name='metrics.mse']").get("value") == f"{mse:.6g}"
    exported = (run.folder / "metrics.txt").read_text().splitlines()
    assert [float(line.split()[-1]) for line in exported if 'metric="mse"' in line] == [mse]
    results = ("--results-dir", auto.path / "results")
    nights = json.loads(harness("history", "--json", "--design=auto", *results).out)["runs"]
    assert [(n["mse"], n["passed"]) for n in nights] == [(good.metrics["mse"], True), (mse, False)]
    assert f"{good.metrics['mse']:.9f}" in harness("table", good.folder).out
    compared = harness("compare", good.folder, run.folder, *results).out
    assert "psnr" in compared and "class" not in compared and "images.csv" not in compared


@pytest.mark.long
def test_a_suite_without_test_metrics_shows_the_miss(auto):
    run = auto.agreement("--set", DEGRADED)
    assert run.text.count("MISSED, and not judged") == 2


@pytest.mark.long
def test_mishaps_bands_and_mismatches(auto):
    add(auto, "raising", *KEYS, 'metrics = "code.py:raising"', "limits.max_mse = 1")
    add(auto, "undefined", *KEYS, 'metrics = "code.py:undefined"')
    quality = 'metrics = "code.py:quality"'
    add(auto, "low", *KEYS, quality, "limits = { min_peak = 2, max_peak = 3 }")
    add(auto, "high", *KEYS, quality, "limits = { min_peak = 0, max_peak = 0.5 }")
    add(auto, "wrong", *KEYS, 'simulation.compute = "code.py:degraded"')
    found = measure_each(auto, "raising", "undefined", "low", "high", "wrong")
    assert not any(each.passed for each in found.values())
    assert "ZeroDivisionError at code.py" in message(found["raising"]) and found["raising"].fps
    assert "mse has no value" in message(found["undefined"])
    assert found["undefined"].metrics == {"psnr": 3}
    assert "below the limit of 2" in message(found["low"])
    assert "above the limit of 0.5" in message(found["high"])

    wrong = found["wrong"]
    assert "class" not in message(wrong).replace(str(auto.path), "")
    with (wrong.folder / "sim/wrong/images.csv").open() as file:
        assert next(csv.reader(file)) == ["image", "agrees", "difference", "measured_on"]
    page = (wrong.folder / "report.html").read_text()
    assert "outputs differ" in page and "board: " not in page and "golden: " not in page


@pytest.mark.long
def test_a_subset_is_not_held_to_the_limits_but_has_its_own_history(auto):
    first = measure_each(auto, "auto", images=30)["auto"]
    assert first.passed and first.judge_metrics().outcome == "skipped"
    worse = measure_each(auto, "auto", images=30, set=[DEGRADED])["auto"]
    assert "all 120 images, and 30 ran" in worse.judge_metrics().message
    assert worse.judge_metrics_history().outcome == "failed"


def test_a_regressor_with_one_output_gets_its_targets(auto):
    np.savez(auto.path / "data.npz", images=IMAGES, targets=IMAGES.mean((1, 2, 3)) + 2)
    keys = 'golden = "code.py:mean"', 'stream.output = "ap_ufixed<16,8>"'
    add(auto, "mean", *keys, 'metrics = "code.py:error"', "limits.max_mae = 2.01")
    found = measure_each(auto, "mean")["mean"]
    assert found.passed and found.accuracy is None
    assert found.metrics == {"mae": pytest.approx(2, abs=1e-3)}


@pytest.mark.parametrize(
    ("returned", "setting", "refusal"),
    [
        ("{'mse': 1}", "designs.own.limits.max_mes=1", "max_mes can never apply"),
        ("{'mse': 1}", "boards.sim.limits.max_psnr=1", "max_psnr can never apply"),
        ("{'fps': 1}", None, "a name that the harness uses"),
        ("{'watts': 1}", None, "a name that the harness uses"),
        ("{'passed': 1}", None, "a name that the harness uses"),
        ("{'mAP@0.5': 1}", None, "letters, digits and underscores"),
        ("{'mse': outputs}", None, "not one number"),
        ("{'mse': '0.5'}", None, "not one number"),
        ("{'mse': None}", None, "not one number"),
        ("0.5", None, "returned a float"),
        ("{}", None, "returned no metric"),
        ("targets[0]", None, "raised TypeError at own.py:2"),
    ],
)
def test_mistakes_show_before_a_board_is_touched(auto, returned, setting, refusal):
    auto.write("own.py", f"def figures(outputs, targets):\n    return {returned}\n")
    add(auto, "own", *KEYS, 'metrics = "own.py:figures"')
    with pytest.raises(UsageError, match=refusal):
        Lab(auto.path / "boards.toml", board="sim", set=[setting] if setting else []).design("own")
