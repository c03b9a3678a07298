"""`harness doctor --save`, and the simulated board that plays its file back."""

import getpass
import json
import socket
from contextlib import closing
from dataclasses import replace

import pytest

from harness.board.connection import BoardConnection
from harness.board.recording import record_board
from harness.config.board import BoardConfig
from harness.config.lab import LabConfig
from harness.sim.process import SimulatedBoard
from tests.support.recordings import VERSIONS, recording, regulator

CHIP = regulator(0x43, {"pin": 1.75, "pout1": 1.5, "pout2": 0, "pout3": None, "vout1": 0.851})


@pytest.fixture
def doctor(lab, harness):
    lab.add('[boards.twin]\nsimulated = true\nsimulator.recording = "twin.json"\n')

    def run(*arguments, recorded=None):
        if recorded is not None:
            lab.write("twin.json", recorded if isinstance(recorded, str) else json.dumps(recorded))
        options = ("--boards-file", lab.path / "boards.toml", "--design", "finn", "--json")
        printed = harness("doctor", *options, *arguments)
        findings = json.loads(printed.out)["findings"] if printed.out else []
        printed.steps = {finding["step"]: finding for finding in findings}
        return printed

    return run


def saved(path):
    """The input's watts are taken out, since they have noise."""
    recorded = json.loads(path.read_text())
    ina226 = next(chip for chip in recorded["hwmon"] if chip["chip"] == "ina226")
    return recorded, ina226["values"].pop("power1_input") / 1e6


def test_save_then_play_back_then_save_again(lab, doctor):
    mainline = "--set=boards.sim.simulator.kernel=mainline"
    assert doctor("--board=sim", mainline, "--save", lab.path / "twin.json").status == 0
    assert doctor("--board=twin", "--save", lab.path / "again.json").status == 0
    (first, watts), (second, again) = (saved(lab.path / f"{n}.json") for n in ("twin", "again"))
    assert (second, again) == (first, pytest.approx(watts, abs=0.1))
    chip = next(chip for chip in first["hwmon"] if chip["address"] == 0x43)
    assert (chip["labels"]["power9_label"], chip["values"]["power9_input"]) == ("pout4", None)
    assert (first["simulated"], first["memory_bytes"]["CmaTotal"]) == (True, 512 << 20)
    assert first["clocks_mhz"]["fclk0"] == pytest.approx(100, abs=0.01)


def test_a_users_board_with_odd_names_and_lame_secondary_sensors(lab, doctor):
    odd = {"chip": "../../$(touch x)", "address": 0x40, "labels": {"in_a-b_label": None}}
    recorded = recording(CHIP) | {"iio": [odd | {"values": {"in_temp0_raw": 1}}]}
    recorded["versions"] = VERSIONS | {"pynq": "3.0.1'; exit 1 #"}
    printed = doctor("--board=twin", "--save", lab.path / "again.json", recorded=recorded)
    sensors = printed.steps["sensors"]
    assert (printed.status, sensors["status"], sensors["subject"]) == (
        0,
        "note",
        "twin (simulated)",
    )
    for phrase in ("1V8 reads 0 W", "1V2 has no reading", "die temperature has no reading"):
        assert phrase in sensors["text"]
    again, _ = saved(lab.path / "again.json")
    assert (again["hwmon"][1], again["iio"]) == (CHIP, recorded["iio"])
    assert (again["versions"], again["simulated"]) == (recorded["versions"], True)


def test_a_board_that_fails_its_checks_is_recorded_too(lab, doctor):
    recorded = recording() | {"memory_bytes": {"CmaTotal": 8 << 20}}
    recorded["hwmon"][0]["values"]["power1_input"] = None
    printed = doctor("--board=twin", "--save", lab.path / "again.json", recorded=recorded)
    failed = [step for step, finding in printed.steps.items() if finding["status"] == "failed"]
    assert (printed.status, failed) == (1, ["CMA", "sensors"])
    assert json.loads((lab.path / "again.json").read_text())["hwmon"] == recorded["hwmon"]


def test_another_type_of_board_and_a_file_that_cannot_be_written(lab, doctor):
    som = {"chip": "ina260_u14", "values": {"power1_input": 3_300_000}}
    recorded = recording() | {"board": "KV260", "hwmon": [som]}
    steps = doctor("--board=twin", "--save", lab.path / "absent/x.json", recorded=recorded).steps
    assert [step for step, each in steps.items() if each["status"] == "failed"] == ["recording"]
    assert "W at the 5 V supply of the module" in steps["sensors"]["text"]
    assert "cannot be written" in steps["recording"]["text"]


def test_nothing_private_is_recorded():
    simulator = SimulatedBoard("sim", BoardConfig(simulated=True))
    private = ["lab-rack7", "alice", "10.1.2.3", "00:0a:35:00:22:01", "SN4711"]
    for name, text in {
        "proc/sys/kernel/hostname": "lab-rack7",
        "proc/sys/kernel/osrelease": "5.15.19-xilinx-alice",
        "home/xilinx/REVISION": "Built for LAB-RACK7 at 10.1.2.3",
        "sys/class/hwmon/hwmon0/name": "hid_00:0a:35:00:22:01_battery",
        "sys/class/hwmon/hwmon0/serial_number": "SN4711",
        "sys/bus/iio/devices/iio:device0/in_serial": "SN4711",
    }.items():
        (simulator.root / name).write_text(text)
    try:
        with closing(BoardConnection("sim", simulator.address)) as board:
            address = replace(simulator.address, host="10.1.2.3", user="alice")
            recorded = record_board(board, address)
    finally:
        simulator.stop()
    text = recorded.model_dump_json().lower()
    private += [address.password, board.identity.boot_id, str(simulator.root), "127.0.0.1"]
    private += [f'"{getpass.getuser()}"', f'"{socket.gethostname()}"']
    assert [word for word in private if word.lower() in text] == []
    assert recorded.versions.kernel == "5.15.19-xilinx-withheld"


def test_several_boards_are_refused(lab, doctor):
    printed = doctor("--save", lab.path / "both.json")
    assert (printed.status, "Name one with --board" in printed.err) == (4, True)
    assert not (lab.path / "both.json").exists()


def with_chip(**fields):
    return recording(CHIP | fields)


@pytest.mark.parametrize(
    ("recorded", "phrase"),
    [
        (None, "does not exist"),
        (json.dumps(recording())[:90], "Invalid JSON"),
        ("[" * 9999, "Invalid JSON"),
        ([], "should be an object"),
        ({}, "at format"),
        (recording() | {"format": 2}, "at format"),
        (recording() | {"board": "a\0b"}, "at board"),
        (recording() | {"memory_bytes": {"CmaTotal": -1}}, "at memory_bytes.CmaTotal"),
        (with_chip(address="../x"), "at hwmon.1.address"),
        (with_chip(values={"../../../x_input": 1}), "at hwmon.1.values"),
        (with_chip(values={"device": 1}), "at hwmon.1.values"),
        (with_chip(labels={"/x_label": "text"}), "at hwmon.1.labels"),
        (with_chip(values={"power1_input": "many"}), "at hwmon.1.values.power1_input"),
        (with_chip(values={"power1_input": float("nan")}), "at hwmon.1.values.power1_input"),
        (with_chip(values={"power1_input": 10**400}), "at hwmon.1.values.power1_input"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_damaged_recording_is_named(doctor, recorded, phrase):
    printed = doctor("--board=twin", recorded=recorded)
    failed = printed.steps["address"]
    assert (printed.status, failed["status"]) == (1, "failed")
    assert "twin.json" in failed["text"] and phrase in failed["text"]


def test_the_boards_file_counts_before_the_recorded_memory(lab, doctor):
    lab.write("twin.json", json.dumps(recording()))
    for settings, sizes in {
        (): (128, 100),
        ("boards.twin.simulator.cma_mib=256",): (256, 100),
    }.items():
        simulator = LabConfig(lab.path / "boards.toml", settings).board("twin").simulator
        assert (simulator.cma_mib, simulator.cma_free_mib) == sizes
