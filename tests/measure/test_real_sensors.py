"""The main job on the sensors of a real ZCU104, and on sensors with trouble."""

import html
import json

import pytest

from harness.config.board import BoardConfig
from harness.sim.zcu104 import recording_of
from tests.support.labs import LabFolder
from tests.support.paths import needs_shared
from tests.support.recordings import IDLE_W, VERSIONS, recording, regulator, sample_regulators

pytestmark = pytest.mark.xdist_group("real sensors")

KERNELS = ["vendor", "mainline"]
LIMITS = "limits = { min_accuracy = 0, max_watts = 16, max_rise_watts = 1.5, max_celsius = 85 }"
SHORT = ("--design", "finn", "--seconds", "1")


def add_board(lab, name, recorded, more=""):
    lab.write(f"{name}.json", json.dumps(recorded))
    lab.add(f'[boards.{name}]\nsimulated = true\nsimulator.recording = "{name}.json"\n{more}\n')
    lab.add(f"{LIMITS}\n")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    lab = LabFolder(tmp_path_factory.mktemp("lab"))
    for kernel in KERNELS:
        is_mainline = kernel == "mainline"
        recorded = recording(*sample_regulators(is_mainline=is_mainline), is_mainline=is_mainline)
        add_board(lab, kernel, recorded, "simulator.cma_free_mib = 4")
    return lab.pytest("suites/", "--board", ",".join(KERNELS), *SHORT)


@needs_shared
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_main_job_passes(run, kernel):
    result = run.result("finn", kernel)
    assert (run.status, result["troubles"]) == (0, {})
    for test in ("test_power", "test_rise_over_idle", "test_temperature", "test_agreement"):
        assert run.outcomes[f"{test}[{kernel}/finn]"] == "passed"
    power = result["power"]["onboard"]
    assert (power["idle_w"], power["rise_w"]) == pytest.approx((IDLE_W, 0.8), abs=0.1)
    assert 50 < result["celsius"] < 54
    assert result["sensor_notes"] == {}


@needs_shared
@pytest.mark.parametrize("kernel", KERNELS)
def test_each_rail_has_its_own_reading(run, kernel):
    rails = run.result("finn", kernel)["power"]["onboard"]["rails"]
    assert {name: rail["idle_w"] for name, rail in rails.items()} == pytest.approx(
        {"INT": 1.5, "1V8": 0.40625, "1V2": 0.46875, "MGTA": 0.01562}
        | {"3V3": 2.25, "1V13": 0.03125, "5V0": 0, "MGTRA": 0.0625}
    )


@needs_shared
def test_a_played_back_board_is_simulated_and_has_the_recorded_versions(run):
    board = run.record["boards"]["vendor"]
    assert {name: board[name] for name in VERSIONS} == VERSIONS
    assert (board["simulated"], board["model"]) == (True, "Simulated ZynqMP ZCU104 RevC")
    assert board["total_cma_bytes"] == 128 << 20
    assert "SIMULATED: vendor, mainline are stand-ins" in run.text
    assert "vendor/finn (simulated)" in [suite.get("name") for suite in run.junit]


@needs_shared
@pytest.mark.parametrize("kernel", KERNELS)
def test_the_simulators_own_regulators_have_the_real_power_files(kernel):
    def power_files(chip):
        return {
            name: (label, chip["values"][name.replace("label", "input")] is None)
            for name, label in chip["labels"].items()
            if name.startswith("power")
        }

    own = {
        chip.address: chip
        for chip in recording_of(BoardConfig(simulated=True, simulator={"kernel": kernel})).hwmon
    }
    for real in sample_regulators(is_mainline=kernel == "mainline"):
        assert power_files(own[real["address"]].model_dump()) == power_files(real)


def test_trouble_with_secondary_rails_is_a_note_in_every_report(lab):
    chip = regulator(0x43, {"pout1": None, "pout2": 0, "pout3": 0.25, "pout5": 0.5})
    rails = {"dead": "pout1", "off": "pout2", "stuck": "pout3", "gone": "pout4"}
    lab.write(
        "rails.toml",
        'temperature_chips = ["ams"]\n'
        'main = { rail = "12V", point = "in", is_board_input = true }\n'
        '[rails]\n12V = { chip = "ina226", period_s = 0.04 }\n'
        'fine = { chip = "irps5401", label = "pout5", period_s = 0.1, may_be_steady = true }\n'
        + "".join(
            f'{name} = {{ chip = "irps5401", label = "{label}", period_s = 0.1 }}\n'
            for name, label in rails.items()
        ),
    )
    add_board(lab, "b", recording(chip), 'rail_map = "rails.toml"')
    run = lab.pytest("suites/test_power.py", "--board", "b", *SHORT)
    result = run.result("finn")
    assert (run.status, run.outcomes["test_power[b/finn]"]) == (0, "passed")
    assert list(result["power"]["onboard"]["rails"]) == ["fine"]
    assert result["sensor_notes"] == {
        "dead": "has no reading: [Errno 5] Input/output error",
        "gone": "has no reading: /sys/class/hwmon has no irps5401 with the label pout4",
        "off": "reads 0 W",
        "stuck": "is frozen at 0.25 W",
    }
    page = html.unescape((run.folder / "report.html").read_text())
    for report in (run.text, page, run.junit.findtext("testsuite/system-out")):
        for name, note in result["sensor_notes"].items():
            assert f"SENSOR: b (simulated), under finn: {name} {note}." in report
