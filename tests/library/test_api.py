"""The library as a script or a notebook meets it."""

import _thread
import logging
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime

import numpy as np
import pytest

from harness import DesignError, Lab, RigError, UsageError
from harness.designs.stand_in import axi_dma, stand_in_bitstream, stand_in_handoff
from harness.history.frame import load_history
from tests.library.labs import assert_stored_as, open_lab, stored

pytestmark = pytest.mark.xdist_group("library")

READ_CLOCK = "python3 -c 'from pynq import Clocks; print(Clocks.fclk0_mhz)'"


def clock_of(board):
    return round(float(board.run(READ_CLOCK, root=True).stdout))


def agrees(lab, accelerator):
    name = accelerator.design.name
    return np.array_equal(accelerator.classify(lab.pixels(name)[:9]), lab.golden(name).classes[:9])


@contextmanager
def interrupted_in_mid_stream():
    """As by a notebook's stop button, a moment after the board was asked for a long stream."""
    timer = threading.Timer(0.2, _thread.interrupt_main)

    class Watcher(logging.Handler):
        def emit(self, record):
            if record.args[1:2] == ("run",) and record.args[2]["seconds"] > 10:
                timer.start()

    logger, watcher = logging.getLogger("harness.board.agent_link"), Watcher()
    logger.addHandler(watcher)
    # A shell starts its background jobs with the signal ignored.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        logger.removeHandler(watcher)
        signal.signal(signal.SIGINT, usual)


def test_two_designs_on_a_board_and_what_is_left_after_the_block(served):
    handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
    lab, log_handlers = open_lab(served), list(logging.getLogger("harness").handlers)
    with lab.connect("served") as board:
        one, two = board.flash("one"), board.flash("two")
        assert agrees(lab, one) and agrees(lab, two)
        try:
            raise KeyError("A caller's own error is no interruption of the run.")
        except KeyError:
            result = one.measure(batch=np.int64(50))
        assert handlers == {number: signal.getsignal(number) for number in handlers}
        assert repr(board) == "<Board served (simulated), locked>"

    assert (result.passed, result.mismatches, result.accuracy, result.batch) == (True, 0, 1, 50)
    assert_stored_as("passed", result.folder)
    assert repr(lab).endswith("boards sim, served; designs one, two>")
    assert repr(board) == "<Board served (simulated), closed>"
    assert repr(one) == "<Accelerator served/one at 99.999 MHz, simulated>"
    assert repr(result).startswith("<Measurement served/one (simulated) PASSED: accuracy 100.00%")
    assert logging.getLogger("harness").handlers == log_handlers
    for use in (board.sensors, board.reboot, one.measure, one.reflash, lambda: board.run("true")):
        with pytest.raises(UsageError, match="served has been unlocked"):
            use()
    board.close()
    assert len(load_history(lab.results_dir)) == 1


def test_a_held_board_is_waited_for_aloud_and_an_exception_frees_it(served, caplog):
    lab, other = open_lab(served), open_lab(served, lock_timeout=0.5)
    with pytest.raises(ZeroDivisionError), lab.connect("served") as board:  # noqa: PT012
        with pytest.raises(RigError, match=str(os.getpid())):
            other.connect("served")
        assert "served: waiting: held by" in caplog.text
        assert board.flash("one", clock_mhz=150).clock_mhz == pytest.approx(150, rel=1e-4)
        raise ZeroDivisionError
    with open_lab(served, lock_timeout=30).connect("served") as board:
        assert clock_of(board) == 100


@pytest.mark.long
def test_an_interruption_in_mid_stream(served):
    lab = open_lab(served, lock_timeout=30)
    with lab.connect("served") as board:
        accelerator = board.flash("one", clock_mhz=150)
        with interrupted_in_mid_stream():
            accelerator.measure(seconds=60)
        assert stored(lab.results_dir / "latest")["status"] == "interrupted"
        result = accelerator.measure()
        assert (result.passed, round(result.clock_mhz), result.result.retries) == (True, 150, [])

    with interrupted_in_mid_stream(), lab.connect("served") as board:
        board.flash("one", clock_mhz=150).measure(seconds=60)
    with lab.connect("served") as board:
        assert clock_of(board) == 100
        assert agrees(lab, board.flash("two"))


@pytest.mark.long
def test_each_clock_has_its_own_history(served):
    lab = open_lab(served)
    with lab.connect("served") as board:
        fast = board.flash("one", clock_mhz=160).measure()
        assert clock_of(board) == round(fast.clock_mhz) == 150  # the dividers cannot make 160
        usual = board.flash("one").measure()
        assert clock_of(board) == 100
        again = board.flash("one", clock_mhz=160).measure()
    with lab.connect("served") as board:
        assert clock_of(board) == 100

    assert fast.fps == pytest.approx(1.5 * usual.fps, rel=0.02)
    outcomes = [each.verdicts["regression.fps"].outcome for each in (fast, usual, again)]
    assert outcomes == ["skipped", "skipped", "passed"]
    assert list(load_history(lab.results_dir)["settings"]) == ["160MHz", "", "160MHz"]
    for result in (fast, usual):
        assert ("OVERCLOCK" in (result.folder / "report.html").read_text()) == (result is fast)


@pytest.mark.long
def test_two_boards_from_threads_of_their_own(served):
    lab, both_locked = open_lab(served), threading.Barrier(2, timeout=120)

    def measure(name, design):
        with lab.connect(name) as board:
            both_locked.wait()
            return board.flash(design).measure()

    with ThreadPoolExecutor() as pool:
        results = list(pool.map(measure, ("sim", "served"), ("two", "one")))
    for result, place in zip(results, [("sim", "two"), ("served", "one")], strict=True):
        assert_stored_as("passed", result.folder)
        assert [(r["board"], r["design"]) for r in stored(result.folder)["results"]] == [place]
        assert f"{'/'.join(place)}: flashing" in (result.folder / "harness.log").read_text()


@pytest.mark.long
def test_a_new_build_is_flashed_after_a_new_connect(plain):
    def build(hwh):
        (plain.path / "top.bit").write_bytes(stand_in_bitstream(hwh, built=datetime.now()))
        (plain.path / "top.hwh").write_bytes(hwh)

    lab = open_lab(plain, {"designs.one.bitstream": "top.bit"})
    build(stand_in_handoff([axi_dma(8, 16)]))
    with lab.connect("sim") as board:
        before = board.flash("one").measure()
    hwh = stand_in_handoff([axi_dma(8, 16)], clock_mhz=50)
    build(b'SIGNAME="wizard_clk_out1"'.join(hwh.rsplit(b'SIGNAME="zynq_ps_pl_clk0"', 1)))
    with lab.connect("sim") as board:
        with pytest.raises(UsageError, match="clocking wizard"):
            board.flash("one", clock_mhz=150)
        after = board.flash("one").measure()
    assert (round(before.clock_mhz), round(after.clock_mhz)) == (100, 50)
    assert before.result.hashes["bitstream"] != after.result.hashes["bitstream"]


def test_bad_arguments_cost_neither_the_board_nor_a_red_run(served):
    lab = open_lab(served)
    pixels = lab.pixels("one")
    with lab.connect("served") as board:
        one = board.flash("one")
        for phrase, call in [
            ("cannot be read|does not exist", lambda: Lab(served.path / "nothing.toml")),
            ("--images cannot be 0", lambda: open_lab(served, images=0)),
            ("nearest is served", lambda: lab.connect("serve")),
            ("nearest is one", lambda: board.flash("once")),
            ("`clock_mhz` cannot be 0", lambda: board.flash("one", clock_mhz=0)),
            ("`clock_mhz` cannot be nan", lambda: board.flash("one", clock_mhz=float("nan"))),
            ("`timeout_s` cannot be -1", lambda: board.run("true", timeout_s=-1)),
            ("not N images", lambda: one.classify(pixels[0])),
            ("cannot hold", lambda: one.classify(pixels[:2] / 255)),
            ("`batch` cannot be 2.5", lambda: one.infer(pixels, batch=2.5)),
            ("`batch` cannot be 0", lambda: one.measure(batch=0)),
            ("cannot run", lambda: one.measure(batch=10**9)),
            ("`seconds` cannot be -1", lambda: one.measure(seconds=-1)),
        ]:
            with pytest.raises(UsageError, match=phrase):
                call()
        assert len(one.infer(pixels[:5], batch=np.int64(2))) == 5
    assert not lab.results_dir.exists()


def test_a_board_that_reboots_by_itself_is_a_freeze_and_our_own_reboot_is_none(served, server):
    lab = open_lab(served)
    with lab.connect("served") as board:
        accelerator = board.flash("one")
        board.reboot()
        assert agrees(lab, accelerator)
        subprocess.run([server[0].root / "cycle-power"], check=True, timeout=60)
        with pytest.raises(DesignError, match="freezes and reboots is 1"):
            agrees(lab, accelerator)
        assert agrees(lab, accelerator)
    # No measurement followed, and the freeze is stored all the same.
    assert_stored_as("failed", lab.results_dir / "latest")
    record = stored(lab.results_dir / "latest")
    assert [test["id"] for test in record["tests"]] == ["harness::max_freezes[served/one]"]
    assert sum(retry["froze"] for retry in record["retries"]) == 1


def test_importing_the_package_loads_nothing_heavy():
    source = "import harness, sys; assert 'Lab' in dir(harness) and 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", source], check=True, timeout=60)
