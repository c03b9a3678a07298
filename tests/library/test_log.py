"""harness.log, from a script and under pytest; and the library's calls inside a test."""

import logging

import pytest

import harness as package
from tests.library.labs import open_lab
from tests.verdicts.labs import SECOND_BOARD

SECRET = "tr0ub4dor&3"

# It writes the secret to the agent's stderr, and fails once.
HOOKS = f"""
import os, sys

def setup(overlay):
    print("the hook knows", {SECRET!r}, file=sys.stderr, flush=True)
    mark = os.environ["HARNESS_SYSROOT"] + "/failed-once"
    if not os.path.exists(mark):
        open(mark, "w").close()
        os._exit(1)

def broken(overlay):
    raise ValueError({SECRET!r})
"""
SETTINGS = [
    "designs.one.setup=hooks.py:setup",
    "designs.two.setup=hooks.py:broken",
    'boards.sim.power=[{ instrument = "psu", channel = 1 }]',
    'boards.sim.power_cycle={ command = ["pdu", "${PDU_PASSWORD}"] }',
]

OWN_TESTS = """
import os
import pytest
from harness import Accelerator, Board, Golden, HarnessError, Measurement

def test_classes(board, accelerator, golden, measurement):
    objects = board, accelerator, golden, measurement
    assert tuple(map(type, objects)) == (Board, Accelerator, Golden, Measurement)

def test_command(board, accelerator):
    board.run("echo '%s'" % os.environ["PDU_PASSWORD"])

def test_another_clock(board, accelerator, measurement):
    slow = board.flash("one", clock_mhz=50).measure()  # it misses min_fps, and nobody looks
    assert slow.fps == pytest.approx(measurement.fps / 2, rel=0.02)
    assert round(accelerator.measure(batch=50).clock_mhz) == 100

def test_that_fails(accelerator):
    accelerator.reflash()
    assert False

def test_broken_hook(board, accelerator):
    with pytest.raises(HarnessError):
        board.flash("two")
"""


@pytest.fixture
def hooked(plain, monkeypatch):
    monkeypatch.setenv("PDU_PASSWORD", SECRET)
    plain.write("hooks.py", HOOKS)
    plain.add('[instruments.psu]\nsimulated = true\nprofile = "generic"\n' + SECOND_BOARD)
    return plain


def assert_whole(log, board):
    steps = (f"{board}/one: flashing", f"{board}: $ echo", f"{board}/one: trying a reconnect")
    for phrase in (*steps, "> MEAS", "the hook knows", "Traceback", "in broken", "has ended"):
        assert phrase in log
    assert SECRET not in log


@pytest.mark.long
def test_the_log_of_a_script(hooked, caplog):
    caplog.set_level(logging.DEBUG)
    with open_lab(hooked, SETTINGS).connect("sim") as board:
        board.run(f"echo '{SECRET}'")
        with pytest.raises(package.HarnessError):
            board.flash("two")
        result = board.flash("one").measure(seconds=1)
    assert_whole((result.folder / "harness.log").read_text(), "sim")
    assert_whole(caplog.text, "sim")


@pytest.mark.long
@pytest.mark.parametrize(("boards", "verbosity"), [("sim", "-vv"), ("sim,b", "-v")])
def test_the_library_inside_a_test(hooked, boards, verbosity):
    hooked.write("suites/test_own.py", OWN_TESTS)
    settings = [f"--set={each}" for each in (*SETTINGS, "designs.one.limits.min_fps=1900")]
    options = ("--board", boards, "--design=one", "--seconds=1", verbosity)
    run = hooked.pytest("suites/test_own.py", *options, *settings)

    names = boards.split(",")
    red = {name for name, outcome in run.outcomes.items() if outcome in ("failed", "error")}
    expected = ("min_fps[{}/one@50MHz]", "test_that_fails[{}/one]")
    assert (run.status, red) == (1, {each.format(board) for each in expected for board in names})
    assert "Captured log" not in run.output
    for board in names:
        variants = [r["variant"] for r in run.record["results"] if r["board"] == board]
        assert variants == ["", "50MHz", "batch50"]
        assert_whole((run.folder / "harness.log").read_text(), board)
        assert f"{board}: $ echo" in run.output
    assert ("> MEAS" in run.output) == (verbosity == "-vv")
    assert SECRET not in run.output


@pytest.mark.xdist_group("library")
def test_a_command_shows_its_steps_when_asked(served, harness):
    doctor = ("doctor", "--board=served", "--boards-file", served.path / "boards.toml")
    for options, shown in {(): set(), ("-v",): {"INFO"}, ("-vv",): {"INFO", "DEBUG"}}.items():
        printed = harness(*options, *doctor, "--design=one").err
        assert {level for level in ("INFO", "DEBUG") if f"Z {level} " in printed} == shown


def test_the_version(harness):
    printed = harness("--version")
    assert (printed.status, printed.out) == (0, f"{package.__version__}\n")
