"""Tolerances, what a failure says of its errors, and causes that chance could also give."""

import re
import time

import numpy as np
import pytest

from harness.diagnose import outputs
from harness.diagnose.case import Case
from tests.support.designs import Prepared
from tests.support.outputs import add, causes, measure_each, message, start_lab

ROWS = np.random.RandomState(0).randint(0, 256, (200, 6), np.uint8)

HARDWARE = """
import numpy as np
WEIGHTS = np.random.RandomState(1).randn(6, 4) / 256

def scores(images):
    return images @ WEIGHTS

def sums(images):
    return images[:, :4].astype(int)

def nearly_one_hot(images):
    return np.eye(4)[images[:, 0] % 4] * np.where(images[:, 1:2] < 30, 0.8, 1)

def half_precision(images, memory):
    return scores(images).astype(np.float16)

def truncating(images, memory):
    return np.floor(images[:, :, None] * WEIGHTS * 1024).sum(1)

def one_weight_off(images, memory):
    return scores(images) + images[:, :1] * [0, 0, 1e-4, 0]

def with_nan(images, memory):
    return np.where(images[:, :1] < 20, np.nan, scores(images))

def one_more(images, memory):
    return sums(images) + 1

def one_hot(images, memory):
    return np.eye(4)[images[:, 0] % 4] * 1024
"""
FLOAT, FIXED = 'stream.output = "FLOAT32"', 'stream.output = "ap_fixed<16,6>"'
DESIGNS = {
    "half_precision": ("scores", FLOAT),
    "truncating": ("scores", FIXED),
    "one_weight_off": ("scores", FLOAT),
    "with_nan": ("scores", FLOAT, "compare.atol = 1e9"),
    "one_more": ("sums",),
    "one_hot": ("nearly_one_hot", FIXED),
}


@pytest.fixture
def rows(lab):
    start_lab(lab, images=ROWS)
    lab.write("hardware.py", HARDWARE)
    for name, (golden, *keys) in DESIGNS.items():
        hooks = f'golden = "hardware.py:{golden}"', f'simulation.compute = "hardware.py:{name}"'
        add(lab, name, *hooks, "classifies = true", *keys)
    return lab


@pytest.mark.long
def test_rounding_is_told_from_faults_and_each_proposed_tolerance_passes(rows):
    found = measure_each(rows, *DESIGNS)
    assert not any(each.passed for each in found.values())
    for name, measurement in found.items():
        is_rounding = name in ("half_precision", "truncating")
        assert causes(measurement) == ["rounding" if is_rounding else "unknown"], name
        assert ("logic or weights" in message(measurement)) != is_rounding
        assert ("is not bit-accurate" in message(measurement)) == (name == "one_hot")
    assert "The largest error is 0.2 (205 LSB)" in message(found["one_hot"])
    assert "Every class agrees" in message(found["one_hot"])
    nan = message(found.pop("with_nan"))
    assert "no tolerance" in nan and f"agrees on {(ROWS[:, 0] >= 20).sum()} of 200" in nan

    proposed = [
        f"designs.{name}."
        + re.search(r"`(\S+ = \S+)` would pass", message(each))[1].replace(" ", "")
        for name, each in found.items()
    ]
    assert all(each.passed for each in measure_each(rows, *found, set=proposed).values())


@pytest.mark.parametrize("name", ["half_precision", "truncating"])
def test_atol_and_rtol_are_in_the_models_units(rows, name):
    prepared = Prepared(rows, name, "compare.atol=0.01", "compare.rtol=0.05")
    unit = 1024 if name == "truncating" else 1
    golden = prepared.expected.scores / unit
    given = golden + np.random.RandomState(0).randn(*golden.shape) * 0.03
    given[:3, 0] = np.nan, np.inf, -np.inf
    wrong = (~np.isclose(given, golden, rtol=0.05, atol=0.01).all(1)).sum()
    assert 20 < wrong == prepared.mismatches(given * unit) < 180


def test_nan_has_no_class(rows):
    prepared = Prepared(rows, "half_precision", "compare.by=class")
    given = prepared.expected.scores.copy()
    given[np.arange(200), prepared.expected.classes] = np.nan
    assert prepared.mismatches(given) == 200


def named_causes(prepared, given):
    expected, images = prepared.expected, np.arange(len(given))
    wrong = np.flatnonzero(~prepared.design.comparison.agrees(given, expected, images))
    case = Case(
        prepared.design,
        prepared.dataset,
        prepared.pixels,
        expected,
        given,
        wrong,
        time.monotonic() + 600,
    )
    tests = (outputs.dropped_frame, outputs.constant_output, outputs.stuck_output_bit)
    return {found.diagnosis.cause for test in tests for found in test(case) if found}


@pytest.mark.parametrize("setting", ["compare.by=scores", "stream.answer=class"])
def test_with_few_distinct_answers_only_a_real_slip_is_a_dropped_frame(rows, setting):
    prepared = Prepared(rows, "one_hot", setting)
    right = prepared.design.comparison.as_outputs(prepared.expected)
    for seed in range(40):
        random, given = np.random.RandomState(seed), right.copy()
        spoilt = random.choice(200, random.randint(4, 60), replace=False)
        given[spoilt] = right[random.randint(200, size=len(spoilt))]
        assert named_causes(prepared, given) == set(), seed
    slipped = np.concatenate([right[:100], right[101:], right[-1:]])
    assert named_causes(prepared, slipped) == {"dropped-frame"}


def test_one_answer_for_all_is_no_sign_where_the_golden_model_has_one_too(rows):
    assert "constant-output" in named_causes(Prepared(rows, "one_more"), np.full((200, 4), 7))
    np.savez(rows.path / "data.npz", images=np.tile(ROWS[0], (200, 1)))
    assert named_causes(Prepared(rows, "one_more"), np.full((200, 4), 7)) == set()
