"""A limit that is set is applied, or is visibly not judged."""

import math

import numpy as np
import pytest

from tests.support.networks import random_binary_network
from tests.verdicts.labs import add_design, assert_one_verdict, write_labels

ACCURACY = ("suites/test_accuracy.py", "--board=sim", "--seconds=0")


def accuracy_outcomes(run):
    return {r["design"]: run.outcomes[accuracy_test(r["design"])] for r in run.record["results"]}


def accuracy_test(design):
    return f"test_accuracy[sim/{design}]"


def assert_not_judged(run, design):
    assert run.outcomes[accuracy_test(design)] == "skipped"
    assert run.message(accuracy_test(design)).startswith("not judged")


def chance_of_at_most(right, images, accuracy):
    terms = range(right + 1)
    return sum(math.comb(images, k) * accuracy**k * (1 - accuracy) ** (images - k) for k in terms)


def test_a_subset_fails_below_what_sampling_explains(lab, harness):
    write_labels(lab, mislabelled=range(0, 300, 10))
    add_design(lab, "x-broken", "wrong", "min_accuracy = 0.963")
    add_design(lab, "x-near", "right", "min_accuracy = 0.92")
    add_design(lab, "x-short", "right", "min_accuracy = 0.98")
    run = lab.pytest(*ACCURACY, "--design=x-*", "--images=200")

    right = round(run.result("x-near")["accuracy"] * 200)
    assert right < 0.92 * 200
    assert chance_of_at_most(right, 200, 0.98) < 1e-5 < 0.05 < chance_of_at_most(right, 200, 0.92)
    assert accuracy_outcomes(run) == {"x-broken": "failed", "x-near": "passed", "x-short": "failed"}
    assert "96.30%" in run.message(accuracy_test("x-broken"))
    assert_one_verdict(lab, run, harness)


@pytest.mark.long
@pytest.mark.parametrize("data", ["--dataset=synthetic", "--only-images=names.txt"])
def test_accuracy_is_not_judged_on_synthetic_or_named_images(lab, data):
    if "synthetic" in data:
        random_binary_network(lab.path / "small.onnx", 1, side=12, classes=43)
    lab.write("names.txt", "\n".join(map(str, range(50))))
    run = lab.pytest(*ACCURACY, "--design=dma", "--set=designs.dma.limits.min_accuracy=0.963", data)
    assert_not_judged(run, "dma")
    assert run.status == 0
    assert run.result("dma")["limits"]["min_accuracy"]["verdict"] == "not judged"


@pytest.mark.long
def test_with_no_limit_accuracy_has_to_beat_chance(lab):
    write_labels(lab)
    add_design(lab, "x-guessing", "guessing")
    add_design(lab, "x-wrong", "wrong")
    add_design(lab, "x-allowed", "wrong", "min_accuracy = 0")
    add_design(lab, "x-good", "right")
    run = lab.pytest(*ACCURACY, "--design=x-*")

    outcomes = accuracy_outcomes(run)
    assert outcomes.pop("x-good") in ("passed", "skipped")
    assert outcomes == {"x-guessing": "failed", "x-wrong": "failed", "x-allowed": "passed"}
    for design in ("x-guessing", "x-wrong"):
        message = run.message(accuracy_test(design))
        assert "chance" in message and "Cause:" in message
    assert run.status == 1


@pytest.mark.long
def test_too_few_images_to_tell_from_chance_are_not_judged(lab):
    images = lab.images[:2].copy()
    images[:, 0, 0, 0] = (0, 4)
    np.savez(lab.path / "data.npz", images=images, labels=[0, 4])
    add_design(lab, "x-good", "right")
    add_design(lab, "x-wrong", "wrong")
    run = lab.pytest(*ACCURACY, "--design=x-*")
    assert_not_judged(run, "x-good")
    assert_not_judged(run, "x-wrong")
    assert run.status == 0


@pytest.mark.parametrize(
    ("power", "limit"),
    [
        ('[{ instrument = "psu", name = "bench" }]', "max_watts={ psu = 1 }"),
        *(
            pytest.param(*case, marks=pytest.mark.long)
            for case in (
                ('[{ instrument = "psu" }]', "max_rise_watts={ onboard = 1 }"),
                ('["onboard"]', "max_watts={}"),
                ("[]", "max_watts=1"),
            )
        ),
    ],
)
def test_a_limit_that_can_never_apply_is_refused(lab, power, limit):
    lab.add('[instruments.psu]\nsimulated = true\nprofile = "generic"\n')
    run = lab.pytest(
        "suites/test_power.py",
        *("--board=sim", "--design=dma", "--seconds=2"),
        f"--set=boards.sim.power={power}",
        f"--set=designs.dma.limits.{limit}",
    )
    assert run.status == 4
    assert limit.partition("=")[0] in run.text and "Fix:" in run.text
    assert not run.record["results"]


@pytest.mark.long
def test_limits_that_apply_on_another_board_or_other_data_are_not_refused(lab):
    np.savez(lab.path / "data.npz", images=lab.images)
    lab.add("limits = { max_watts = 16, min_accuracy = 0.9 }\n[boards.metered]\nsimulated = true\n")
    run = lab.agreement("suites/test_accuracy.py", "suites/test_power.py", "--design=finn")
    assert (run.status, run.outcomes["test_power[sim/finn]"]) == (0, "skipped")
    assert_not_judged(run, "finn")


@pytest.mark.long
def test_a_missed_limit_whose_test_did_not_run_is_marked(lab, harness):
    run = lab.agreement("--design=dma", "--set=designs.dma.limits={min_fps=4000, max_p90_ms=5000}")
    limits = run.result("dma")["limits"]
    assert "min_fps" in limits
    assert (limits["min_fps"]["verdict"], limits["min_fps"]["missed"]) == ("not judged", True)
    assert not limits.get("max_p90_ms", {}).get("missed")
    assert "!" in run.output.rpartition("hardware in the loop")[2]
    assert run.status == 0
    assert_one_verdict(lab, run, harness)
