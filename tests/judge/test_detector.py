import math

from benchmarks.regression import false_alarms, nights_to_catch, steps_caught
from harness.judge.detector import RegressionDetector


def test_a_step_is_caught_on_its_first_night():
    assert steps_caught(1000) >= 0.9


def test_a_drift_is_caught_however_slow():
    assert max(nights_to_catch(0.001, 100, 20)) <= 20
    assert max(nights_to_catch(0.0001, 5, 200)) <= 200


def test_noise_raises_few_alarms():
    assert false_alarms(60) <= 1


def after(*values):
    watch = RegressionDetector(0.003, 0.015)
    for value in values:
        watch.admit(math.log(value))
    return lambda value: watch.judge(math.log(value)).worse


def test_one_lucky_night_raises_no_bar_and_a_lasting_gain_does():
    assert after(*[100] * 10, 200)(100) is None
    assert after(100, 200)(100) is None
    assert after(*[100] * 20, 110, 110, 110)(100) == "step"
    assert after(*[100] * 20, 110, 110, 110)(108) == "step"


def test_a_design_that_is_being_tuned_does_not_pass_for_a_noisy_one():
    assert after(398, 448, 498, 597)(400) == "step"
    assert after(*(100 * 1.1**night for night in range(15)))(290) == "step"
