"""The suites on a simulated board that runs the design's Verilog."""

import pytest

from tests.rtl.designs import edit, flip_a_weight, settings
from tests.support.labs import run_pytest
from tests.support.paths import ROOT

pytestmark = pytest.mark.usefixtures("tools")

FROM_FOLDER = ["--design", "fast", *settings("fast", "rtl=out")]


def test_answers_are_judged_and_timing_and_power_are_not(tmp_path):
    run = run_pytest(
        ROOT, "suites", "--board", "zcu104-01", "--design", "custom-fast", "--images", "43",
        "--seconds", "2", "--set", "boards.zcu104-01.fabric=rtl",
        *settings("custom-fast", "limits.max_watts=1", "limits.max_celsius=1"),
        results=tmp_path,
    )  # fmt: skip
    result, place = run.result("custom-fast"), "[zcu104-01/custom-fast]"
    assert run.status == 0 and "RTL under Verilator" in run.text
    assert (result["mismatches"], result["paced_fps"], result["troubles"]) == (0, None, {})
    passed = {test.removesuffix(place) for test, how in run.outcomes.items() if how == "passed"}
    assert passed == {"test_agreement", "test_stability"}  # the data is synthetic
    for test in ("test_fps", "test_latency_p90", "test_power", "test_temperature"):
        assert run.message(test + place).startswith("not judged: timing and power do not apply")


def test_without_it_the_fast_design_is_paced_by_the_generator(tmp_path):
    run = run_pytest(
        ROOT, "suites/test_agreement.py", "--board", "zcu104-01", "--design", "custom-fast",
        "--seconds", "1", results=tmp_path,
    )  # fmt: skip
    result = run.result("custom-fast")
    assert (run.status, result["fabric"]) == (0, "XNOR engine") and result["paced_fps"] > 20_000


def test_one_flipped_weight_bit_fails_the_agreement_suite(harness, lab):
    harness("rtl", "generate", "fast", "--out", "out")
    before = lab.agreement(*FROM_FOLDER, board="verilator")
    assert before.status == 0
    flip_a_weight(lab.path / "out")
    run = lab.agreement(*FROM_FOLDER, board="verilator")
    assert run.outcomes == {"test_agreement[verilator/fast]": "failed"}
    assert run.result("fast")["mismatches"] > 0
    assert len({each.record["designs"]["fast"]["hashes"]["rtl"] for each in (before, run)}) == 2


def test_the_fault_flips_a_weight_of_the_rtl(lab):
    fault = 'boards.verilator.faults=["weight-bit-flip"]'
    run = lab.agreement("--design", "paper", "--set", fault, board="verilator")
    assert run.status == 1 and run.result("paper")["mismatches"] > 0


def test_rtl_that_never_answers_is_a_hang(harness, lab):
    harness("rtl", "generate", "fast", "--out", "out")
    edit(lab.path / "out/xnor_sender.v", "tvalid <= has_sum &&", "tvalid <= 1'b0 &&")
    run = lab.agreement(*FROM_FOLDER, *settings("fast", "timeout_s=1"), board="verilator")
    assert run.status != 0 and "The accelerator hung" in run.text


def test_a_served_board_runs_rtl_too(lab):
    with lab.served("--board", "verilator") as entry:
        lab.add(entry + "power = []\n")
        run = lab.agreement("--design", "paper", board="served")
    assert run.status == 0 and run.result("paper")["fabric"].startswith("RTL under Verilator")


def test_a_design_without_a_style_is_refused_before_the_run(lab):
    run = lab.agreement("--design", "finn", board="verilator")
    assert run.status == 4 and "Design finn has no `style`" in run.text
