"""Every fault of the simulated board, in a whole run with the default deadlines."""

import csv
import time
from typing import NamedTuple, get_args

import pytest

from harness.config.board import Fault

SUITES = [f"suites/test_{name}.py" for name in ("agreement", "stability", "throughput", "power")]
LIMITS = "limits={min_fps=1900}"  # the design is paced at 2,000 fps


class Expected(NamedTuple):
    test: str
    outcome: str
    phrase: str
    remedies: tuple[str, ...] = ()


WRONG = Expected("agreement", "failed", "above the limit of 0 images")
FAULTS = {
    "weight-bit-flip": WRONG,
    "stuck-output-bit": WRONG,
    "swapped-channels": WRONG,
    "dropped-frame": WRONG,
    "stale-state": Expected("stability", "failed", "get another answer in another order"),
    "slow-clock": Expected("fps", "failed", "below the limit of 1,900.0 fps"),
    "throttling": Expected("fps", "failed", "Its speed is uneven"),
    "high-power": Expected("power", "failed", "above the limit of 16.00 W"),
    "missing-sensor": Expected("power", "error", "onboard has no reading of 12V"),
    "disk-full": Expected("agreement", "error", "Free some space on the board's SD card"),
    "flash-failure": Expected(
        "agreement", "error", "'write error'", ("reflash", "reconnect", "reboot", "power cycle")
    ),
}
TESTED_BELOW = {"dma-hang", "link-drop", "frozen", "boot-failure"}
TESTED_WITH_DIAGNOSIS = {"wrong-layout", "signed-input", "output-byte-order", "constant-output"}
TESTED_WITH_POWER = {"frozen-sensor", "zero-sensor", "power-bursts"}
SWITCH = 'power_cycle={instrument="psu"}'


def start(lab, fault, *settings, options=("--design", "finn")):
    lab.add('[instruments.psu]\nsimulated = true\nprofile = "generic"\n')
    settings = [f"--set=boards.sim.{each}" for each in (f'faults=["{fault}"]', LIMITS, *settings)]
    return lab.start(*SUITES, "--board", "sim", "--seconds", "1", *options, *settings)


def remedies(run):
    return tuple(retry["remedy"] for retry in run.record["retries"])


def seconds_between(started, first, then):
    started.wait_for(first)
    began = time.monotonic()
    started.wait_for(then)
    return time.monotonic() - began


def test_no_fault_is_left_out():
    assert {*FAULTS, *TESTED_BELOW, *TESTED_WITH_DIAGNOSIS, *TESTED_WITH_POWER} == set(
        get_args(Fault)
    )


@pytest.mark.long
@pytest.mark.parametrize(("fault", "expected"), FAULTS.items(), ids=FAULTS)
def test_a_fault_is_red_and_named(lab, fault, expected):
    power = ['power=["onboard"]', "limits.max_watts=16"] * (expected.test == "power")
    with start(lab, fault, SWITCH, *power) as started:
        run = lab.latest(started)
    test = f"test_{expected.test}[sim/finn]"
    assert (run.status, run.outcomes[test]) == (1, expected.outcome)
    assert expected.phrase in run.message(test) and expected.phrase in run.text
    tag = "failure" if expected.outcome == "failed" else "error"
    assert run.junit.find(f".//testcase[@name='{test}']/{tag}") is not None
    assert remedies(run) == expected.remedies
    assert run.record["wall_s"] < 60
    if expected.remedies:
        assert "sim was given up" in run.message("test_power[sim/finn]")
        assert "Error while writing" in (run.folder / "sim/finn/dmesg-1.txt").read_text()
    if fault == "missing-sensor":
        assert run.outcomes["test_agreement[sim/finn]"] == "passed"


@pytest.mark.long
def test_a_hang_is_the_designs_failure_and_the_next_design_runs(lab):
    with start(lab, "dma-hang", options=["--set=designs.finn.timeout_s=1"]) as started:
        assert seconds_between(started, "sim/dma (simulated): latency", "finn (simulated)") < 15
        run = lab.latest(started)
    assert (run.status, run.record["status"], run.record["results"]) == (1, "failed", [])
    assert (set(run.outcomes.values()), remedies(run)) == ({"failed"}, ("reboot", "reboot"))
    for design, states in {
        "dma": "the send channel is busy (0x1000), the receive channel busy",
        "finn": "the input DMA is busy (control 0x1), the output DMA busy",
    }.items():
        message = run.message(f"test_agreement[sim/{design}]")
        assert "The accelerator hung: the batch of" in message and states in message
        assert list(run.folder.glob(f"sim/{design}/dmesg-*.txt"))


def test_a_dropped_link_is_mended_and_each_image_counts_once(lab):
    with start(
        lab, "link-drop", options=["--design=finn", "--seconds=0", "-k", "agree"]
    ) as started:
        run = lab.latest(started)
    result = run.result("finn")
    assert (run.status, remedies(run), result["mismatches"]) == (0, ("reconnect",), 0)
    assert sum(window["images"] for window in result["windows"]) == result["images"] == 300
    with (run.folder / "sim/finn/images.csv").open() as file:
        names = [row["image"] for row in csv.DictReader(file)]
    assert len(set(names)) == len(names) == 300
    assert result["retries"] == run.record["retries"]
    for report in (run.text, run.junit.findtext(".//system-out")):
        assert "RETRY: sim/finn needed a reconnect" in report


@pytest.mark.long
def test_a_frozen_board_is_noticed_and_switched_off_and_on(lab):
    with start(lab, "frozen", SWITCH, options=["--design=finn", "-k", "agree"]) as started:
        assert seconds_between(started, "latency", "trying a reconnect") < 15
        run = lab.latest(started)
    assert (run.status, remedies(run)) == (1, ("reconnect", "power cycle"))
    assert run.outcomes["test_agreement[sim/finn]"] == "passed"
    assert run.outcomes["max_freezes[sim/finn]"] == "failed"
    assert "has been silent for 10 s" in run.record["retries"][0]["trouble"]
    assert (
        "last lines: " in (trouble := run.record["retries"][0]["trouble"]) and "stalls" in trouble
    )
    assert run.result("finn")["mismatches"] == 0
    assert max(w["ended_s"] for w in run.result("finn")["windows"]) < 9  # none spans the fault


@pytest.mark.long
def test_a_board_that_does_not_boot_is_quoted(lab):
    faults = ('faults=["flash-failure", "boot-failure"]', "boot_timeout_s=5")
    run = lab.agreement("--design=finn", *(f"--set=boards.sim.{each}" for each in faults))
    assert (run.status, remedies(run)) == (1, ("reflash", "reconnect", "reboot"))
    assert "has not booted anew in 5 s" in run.text and "] Kernel panic - not syncing" in run.text
    assert "Kernel panic" in (run.folder / "sim/console.log").read_text()


def test_a_link_that_dies_as_the_design_is_loaded(lab):
    once = lab.path / "died"
    lab.write(
        "hooks.py",
        f"import os\n\ndef setup(overlay):\n    if not os.path.exists({str(once)!r}):\n"
        f"        open({str(once)!r}, 'w')\n        os._exit(1)\n",
    )
    run = lab.agreement("--design=dma", "--set=designs.dma.setup=hooks.py:setup")
    assert (run.status, remedies(run)) == (0, ("reconnect",))


def test_a_link_that_drops_in_a_users_own_inference_is_mended_too(lab):
    lab.write(
        "suites/test_own.py",
        "def test_it(accelerator, golden, pixels):\n"
        "    assert (accelerator.infer(pixels, batch=10) == golden.scores).all()\n",
    )
    run = lab.pytest(
        "suites/test_own.py", "--board=sim", "--design=dma", '--set=boards.sim.faults=["link-drop"]'
    )
    assert (run.status, remedies(run)) == (0, ("reconnect",))
