"""Wrong answers that were measured are red, whichever tests ran, and in every output."""

import hashlib
import random

import pytest

from tests.support.builds import io_shape_dict, write_deploy
from tests.support.labs import SMALL_CLASSES, SMALL_SHAPE
from tests.support.networks import random_binary_network
from tests.verdicts.labs import (
    PYTEST_JUNIT,
    SECOND_BOARD,
    assert_one_verdict,
    faults,
    pytests_own_junit,
    red_cases,
)

DMA = ("--board=sim", "--design=dma", "--seconds=0", f"--junitxml={PYTEST_JUNIT}")
UNREPORTED = "harness::max_mismatches[sim/dma]"

OWN_TESTS = """
import pytest

def test_own(measurement):
    pass

@pytest.mark.xfail(reason="a known fault")
def test_excused(measurement, judge):
    judge("max_mismatches", measurement.mismatches)
"""

SELECTIONS = {
    "all": ["suites/test_agreement.py", "suites/test_accuracy.py", "suites/test_throughput.py"],
    "keywords": ["suites", "-k", "test_accuracy or test_fps"],
    "file": ["suites/test_throughput.py"],
    "deselected": [
        *("suites/test_agreement.py", "suites/test_own.py::test_own"),
        "--deselect=suites/test_agreement.py",
    ],
    "xfail": ["suites/test_own.py::test_excused"],
}
DESIGN_FAULTS = ("stuck-output-bit", "swapped-channels", "dropped-frame", "constant-output")
OPTIONS = ("--setup-only", "--reruns=1", "-x", "--images=60", "--board=b", "-n2")


def sha256_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def outcomes_by_id(run):
    return {test["id"]: test["outcome"] for test in run.record["tests"]}


@pytest.mark.parametrize(
    "selection",
    [
        pytest.param(SELECTIONS["keywords"], id="keywords"),
        pytest.param(SELECTIONS["xfail"], id="xfail", marks=pytest.mark.long),
        pytest.param([*SELECTIONS["all"], "--setup-only"], id="setup-only", marks=pytest.mark.long),
    ],
)
def test_mismatches_that_no_test_reported_fail_the_run(lab, harness, selection):
    lab.write("suites/test_own.py", OWN_TESTS)
    allowed = "--set=designs.dma.limits.min_accuracy=0"
    run = lab.pytest(*selection, *DMA, allowed, faults("stuck-output-bit"))
    assert run.result("dma")["mismatches"]
    assert (run.status, run.record["status"]) == (1, "failed")
    outcomes = outcomes_by_id(run)
    assert [test for test, outcome in outcomes.items() if outcome == "failed"] == [UNREPORTED]
    assert pytests_own_junit(lab).find(".//testcase/failure") is not None
    if "--setup-only" in selection:
        assert {outcomes[test] for test in outcomes.keys() - {UNREPORTED}} == {"skipped"}
    assert_one_verdict(lab, run, harness)


@pytest.mark.long
def test_mismatches_are_reported_once_and_only_beyond_their_limit(lab, harness):
    allowed = "--set=designs.finn.limits.max_mismatches=300"
    run = lab.agreement(allowed, faults("stuck-output-bit"))
    assert run.result("finn")["mismatches"]
    assert run.outcomes == {
        "test_agreement[sim/dma]": "failed",
        "test_agreement[sim/finn]": "passed",
    }
    assert_one_verdict(lab, run, harness)


@pytest.mark.long
def test_setup_only_passes_no_test(lab, harness):
    run = lab.pytest("suites/test_agreement.py", "--setup-only", *DMA)
    assert run.outcomes == {"test_agreement[sim/dma]": "skipped"}
    assert run.junit.find(".//testcase/skipped") is not None
    assert_one_verdict(lab, run, harness)


FLAKY_TESTS = """
import itertools

on_board, on_host = itertools.count(), itertools.count()

def test_wrong_once(measurement):
    assert next(on_board) > 0

def test_always_wrong(measurement):
    assert False

def test_of_the_host():
    assert next(on_host) > 0
"""


@pytest.mark.long
@pytest.mark.parametrize("test", ["test_wrong_once", "test_always_wrong"])
def test_no_rerun_washes_out_a_failure_on_a_board(lab, harness, monkeypatch, test):
    lab.write("suites/test_own.py", FLAKY_TESTS)
    run = lab.pytest("suites/test_own.py", "-k", f"{test} or of_the_host", "--reruns=2", *DMA)
    assert run.outcomes == {f"{test}[sim/dma]": "failed", "test_of_the_host": "passed"}
    assert run.status == 1
    assert red_cases(run.junit) == red_cases(pytests_own_junit(lab)) == {f"{test}[sim/dma]"}
    assert_one_verdict(lab, run, harness)
    monkeypatch.chdir(lab.path)
    assert (harness("accept").status, (lab.path / "baseline.json").exists()) == (4, False)


CLOCK_TESTS = """
import pytest

def python(board, code):
    return board.run(f"python3 -c 'from pynq import Clocks; {code}'", root=True).stdout

def test_overclocked(board, accelerator, pixels):
    accelerator.infer(pixels[:4])
    assert float(python(board, "Clocks.fclk0_mhz = 150; print(Clocks.fclk0_mhz)")) > 140
    accelerator.infer(pixels[:4])

def test_afterwards(board, accelerator, golden, pixels):
    assert (accelerator.infer(pixels[:4]) == golden.scores[:4]).all()
    assert float(python(board, "print(Clocks.fclk0_mhz)")) == pytest.approx(100, rel=0.01)

def test_measured_afterwards(measurement):
    assert measurement.fps == pytest.approx(2000, rel=0.05)
"""


@pytest.mark.long
def test_a_test_that_changes_the_clock_is_an_error(lab):
    lab.write("suites/test_own.py", CLOCK_TESTS)
    run = lab.pytest("suites/test_own.py", *DMA)
    assert run.outcomes == {
        "test_overclocked[sim/dma]": "error",
        "test_afterwards[sim/dma]": "passed",
        "test_measured_afterwards[sim/dma]": "passed",
    }
    assert run.status != 0 and "clock_mhz" in run.message("test_overclocked[sim/dma]")


# The second board's worker waits for the first one's measurement, and then replaces the build.
NEW_BUILD = """
import time
from pathlib import Path

import pytest

@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if "[b/" in item.name:
        deadline = time.monotonic() + 120
        while not Path("measured").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        Path("new.onnx").replace("small.onnx")
        Path("new/bitfile/finn-accel.bit").replace("deploy/bitfile/finn-accel.bit")

def pytest_runtest_teardown(item):
    Path("measured").touch()
"""


@pytest.mark.long
def test_each_result_has_the_hashes_of_what_its_board_ran(lab):
    random_binary_network(lab.path / "new.onnx", 2, side=12)
    shapes = io_shape_dict("UINT8", SMALL_SHAPE, 3, "INT16", SMALL_CLASSES, 1)
    builds = []
    for model, deploy in (("small.onnx", "deploy"), ("new.onnx", "new")):
        bitstream = write_deploy(lab.path / deploy, shapes) / "bitfile/finn-accel.bit"
        builds.append([sha256_of(lab.path / model), sha256_of(bitstream)])
    lab.add('package = "deploy"\n' + SECOND_BOARD)
    lab.write("conftest.py", NEW_BUILD)
    run = lab.agreement("--design=finn", board="sim,b")
    assert len(run.record["results"]) == 2

    tables = {board: (run.folder / board / "finn/images.csv").read_text() for board in ("sim", "b")}
    for board, table in tables.items():
        flashed = builds[0] if table == tables["sim"] else builds[1]
        hashes = run.result("finn", board).get("hashes", {})
        assert [hashes.get("model"), hashes.get("bitstream")] == flashed


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 14))]
)
def test_wrong_answers_never_exit_0_and_all_outputs_agree(lab, harness, seed):
    draw = random.Random(seed)
    fault = draw.choice([*DESIGN_FAULTS, None])
    selection = list(SELECTIONS.values())[seed % len(SELECTIONS)]  # so that each has its turn
    options = [option for option in OPTIONS if draw.random() < 0.35]
    faulty = draw.choice(["sim", "b"]) if "--board=b" in options else "sim"
    if fault:
        options.append(faults(fault, board=faulty))
    print("Drawn:", *selection, *options)
    lab.add(SECOND_BOARD)
    lab.write("suites/test_own.py", OWN_TESTS)
    run = lab.pytest(*selection, *DMA, *options, "--set=designs.dma.limits.min_accuracy=0")

    assert bool(run.result("dma", faulty)["mismatches"]) == bool(fault)
    if fault:
        assert (run.status, run.record["status"]) == (1, "failed")
        assert pytests_own_junit(lab).find(".//testcase/failure") is not None
    elif "--setup-only" not in options:
        assert (run.status, red_cases(pytests_own_junit(lab))) == (0, set())
    assert_one_verdict(lab, run, harness)


FLAKY_FIXTURE = """
import itertools
import pytest

teardowns = itertools.count()

@pytest.fixture
def checked(accelerator):
    yield
    assert next(teardowns) > 0

def test_it(checked):
    pass
"""


@pytest.mark.long
def test_no_rerun_washes_out_a_failure_in_a_fixture(lab):
    lab.write("suites/test_own.py", FLAKY_FIXTURE)
    run = lab.pytest("suites/test_own.py", "--reruns=1", *DMA)
    assert (run.status, run.record["status"] == "passed") == (1, False)


@pytest.mark.long
def test_a_test_that_quits_a_worker_leaves_a_red_run(lab):
    lab.add(SECOND_BOARD)
    lab.write("suites/test_own.py", "import pytest\ndef test_it(board): pytest.exit('', 0)\n")
    run = lab.pytest("suites/test_own.py", "--board=sim,b")
    assert (run.status != 0, run.record["status"] != "passed") == (True, True)
    assert "INTERNALERROR" not in run.text and "hardware in the loop" in run.text
