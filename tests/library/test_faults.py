"""One fault of each class, through `measure()`. A freeze is in test_api.py."""

import pytest

from harness import DesignError, RigError
from harness.history.frame import load_history
from tests.library.labs import assert_stored_as, open_lab, stored


def faulty(folder, *faults, **board):
    settings = {f"boards.sim.{key}": value for key, value in board.items()}
    return open_lab(folder, {"boards.sim.faults": faults, "designs.one.timeout_s": 1} | settings)


def test_wrong_answers_too_slow_too_much_power_and_a_lost_link(plain):
    faults = ("stuck-output-bit", "slow-clock", "high-power", "link-drop")
    lab = faulty(plain, *faults, power=["onboard"], limits={"min_fps": 1900, "max_watts": 15})
    with lab.connect("sim") as board:
        result = board.flash("one").measure(seconds=1)
    failed = {key for key, verdict in result.verdicts.items() if verdict.outcome == "failed"}
    assert (result.passed, failed) == (False, {"max_mismatches", "min_fps", "max_watts"})
    assert (result.mismatches, len(result.failures)) == (300, 3)
    assert "Cause: stuck-output-bit" in result.verdicts["max_mismatches"].message
    assert [(each.remedy, each.froze) for each in result.result.retries] == [("reconnect", False)]
    assert "trying a reconnect" in (result.folder / "harness.log").read_text()
    assert_stored_as("failed", result.folder)
    assert list(load_history(lab.results_dir)["passed"]) == [False]


def test_a_missing_sensor_leaves_the_other_figures(plain):
    with faulty(plain, "missing-sensor", power=["onboard"]).connect("sim") as board:
        result = board.flash("one").measure()
    assert (result.passed, result.mismatches) == (False, 0)
    with pytest.raises(RigError, match="no reading of 12V"):
        _ = result.power
    assert_stored_as("error", result.folder)


def test_a_hang_is_stored_and_raised(plain):
    lab = faulty(plain, "dma-hang")
    with lab.connect("sim") as board, pytest.raises(DesignError, match="The accelerator hung"):
        board.flash("one").measure(seconds=1)
    assert_stored_as("failed", lab.results_dir / "latest")
    assert list(load_history(lab.results_dir)["passed"]) == [False]
    assert (lab.results_dir / "latest/sim/one/dmesg-1.txt").exists()


def test_a_failed_flash_leaves_one_run_with_its_logs(plain):
    lab = faulty(plain, "flash-failure")
    with lab.connect("sim") as board:
        with pytest.raises(RigError, match="given up after: reflash, reconnect, reboot") as raised:
            board.flash("one")
        with pytest.raises(RigError, match="given up"):
            board.flash("two")
    (folder,) = lab.results_dir.glob("2*")
    assert raised.value.__notes__ == [f"The logs are in {folder}."]
    assert_stored_as("error", folder)
    assert not any(retry["froze"] for retry in stored(folder)["retries"])
    assert "Error while writing" in (folder / "sim/one/dmesg-1.txt").read_text()
    assert "Traceback" in (folder / "harness.log").read_text()
