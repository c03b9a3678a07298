"""A board that freezes or reboots under a design is red. A lost link and our reboots are not."""

import subprocess
from pathlib import Path

import pytest

from tests.verdicts.labs import (
    PYTEST_JUNIT,
    assert_one_verdict,
    faults,
    pytests_own_junit,
)

pytestmark = pytest.mark.long

AGREEMENT = ("suites/test_agreement.py", "--board=sim", "--design=dma")
UNREPORTED = "harness::max_freezes[sim/dma]"

REBOOTING_TESTS = """
import time

def agrees(accelerator, golden, pixels):
    return (accelerator.infer(pixels, batch=10) == golden.scores).all()

def test_dropped_link(accelerator, golden, pixels):
    assert agrees(accelerator, golden, pixels)

def test_reboot(board, accelerator, golden, pixels):
    before = board.identity.boot_id
    board.reboot()
    assert agrees(accelerator, golden, pixels)
    assert board.identity.boot_id != before

def test_reboot_command(board, accelerator, golden, pixels):
    before = board.identity.boot_id
    board.run("reboot", root=True)
    time.sleep(3)
    assert agrees(accelerator, golden, pixels)
    assert board.identity.boot_id != before
"""


@pytest.fixture
def switch(lab):
    """The option that gives the board a power switch."""
    lab.add('[instruments.psu]\nsimulated = true\nprofile = "generic"\n')
    return '--set=boards.sim.power_cycle={ instrument = "psu" }'


def freezes(run):
    return sum(retry.get("froze", False) for retry in run.record["retries"])


def failed_tests(run):
    return [test["id"] for test in run.record["tests"] if test["outcome"] == "failed"]


def test_a_freeze_is_red_although_a_power_cycle_mends_it(lab, harness, switch):
    run = lab.pytest(
        *AGREEMENT, "--seconds=1", switch, faults("frozen"), f"--junitxml={PYTEST_JUNIT}"
    )
    assert run.result("dma")["mismatches"] == 0
    assert (run.status, failed_tests(run), bool(freezes(run))) == (1, [UNREPORTED], True)
    assert pytests_own_junit(lab).find(".//testcase/failure") is not None
    assert_one_verdict(lab, run, harness)


def test_max_freezes_allows_one(lab, harness, switch):
    allowed = "--set=designs.dma.limits.max_freezes=1"
    run = lab.pytest(*AGREEMENT, "--seconds=1", switch, faults("frozen"), allowed)
    assert (run.status, bool(freezes(run))) == (0, True)
    assert_one_verdict(lab, run, harness)


def test_a_board_that_reboots_by_itself_counts(lab, harness, switch):
    with lab.start(*AGREEMENT, "--seconds=5", switch) as started:
        started.wait_for("(simulated): latency")
        family = started.process.children(recursive=True)
        root = next(filter(None, (each.environ().get("HARNESS_SYSROOT") for each in family)))
        subprocess.run([Path(root) / "cycle-power"], check=True)
        run = lab.latest(started)
    assert run.record["retries"]
    assert (run.status, failed_tests(run), bool(freezes(run))) == (1, [UNREPORTED], True)
    assert_one_verdict(lab, run, harness)


def test_a_dropped_link_and_a_tests_own_reboots_do_not_count(lab, harness):
    lab.write("suites/test_own.py", REBOOTING_TESTS)
    run = lab.pytest("suites/test_own.py", *AGREEMENT, "--seconds=0", faults("link-drop"))
    assert run.record["retries"][0]["remedy"] == "reconnect"
    assert (run.status, set(run.outcomes.values()), freezes(run)) == (0, {"passed"}, 0)
    assert_one_verdict(lab, run, harness)


def test_the_reboot_after_a_hang_does_not_count(lab):
    deadlines = [f"--set=designs.{name}.timeout_s=1" for name in ("dma", "finn")]
    run = lab.agreement(faults("dma-hang"), *deadlines)
    assert "reboot" in [retry["remedy"] for retry in run.record["retries"]]
    assert (run.status, freezes(run)) == (1, 0)
    assert not [test for test in run.outcomes if "max_freezes" in test]


def test_a_command_that_only_names_a_reboot_excuses_no_freeze(lab, switch):
    lab.write(
        "suites/test_a.py",
        "def test_log(board):\n    board.run(\"dmesg | grep -cE 'panic|reboot' || true\")\n",
    )
    run = lab.pytest("suites/test_a.py", *AGREEMENT, "--seconds=1", switch, faults("frozen"))
    assert (run.status, failed_tests(run)) == (1, [UNREPORTED])
