"""A baseline is never lost in silence."""

import json
import shutil

import pytest

from tests.support.labs import LabFolder
from tests.verdicts.labs import add_design, write_labels

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("baselines")]

RUN = ("suites/test_regression.py", "--board=sim", "--design=net", "--seconds=1")
POWER = '--set=boards.sim.power=["onboard"]'
SLOWER = "--set=designs.net.cycles_per_image=71500"  # by 30%
ACCURACY, FPS, ENERGY = (
    f"test_{name}_regression[sim/net]" for name in ("accuracy", "fps", "energy")
)


def prepare(lab):
    write_labels(lab, mislabelled=[7])
    add_design(lab, "net")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    prepare(lab := LabFolder(tmp_path_factory.mktemp("lab")))
    run = lab.pytest(*RUN, POWER)
    assert run.status == 0
    return run


@pytest.fixture(autouse=True)
def _in_the_lab(lab, monkeypatch):
    prepare(lab)
    monkeypatch.chdir(lab.path)


def store(lab, run):
    return shutil.copytree(run.folder, lab.path / "results" / run.folder.name)


def test_a_corrected_label_keeps_the_pin_for_fps_and_energy(lab, first, harness):
    assert harness("accept", store(lab, first), "--pin").status == 0
    shutil.rmtree(lab.path / "results")
    write_labels(lab)
    run = lab.pytest(*RUN, POWER, SLOWER)
    assert run.outcomes == {ACCURACY: "error", FPS: "failed", ENERGY: "failed"}
    assert "harness accept" in run.message(ACCURACY) and first.folder.name in run.message(FPS)


def test_a_corrected_label_keeps_the_history_of_fps_and_energy(lab, first):
    store(lab, first)
    write_labels(lab)
    run = lab.pytest(*RUN, POWER, SLOWER)
    assert run.outcomes == {ACCURACY: "skipped", FPS: "failed", ENERGY: "failed"}


def test_a_pin_of_another_length_is_an_error(lab, first, harness):
    assert harness("accept", store(lab, first), "--pin").status == 0
    run = lab.pytest(*RUN, POWER, "--seconds=2")
    assert (run.status != 0, run.record["status"]) == (True, "error")
    assert "--seconds" in run.text and "harness accept" in run.text


def test_a_pin_without_power_is_an_error_once_there_is_power(lab, harness):
    assert lab.pytest(*RUN).status == 0
    assert harness("accept", "--pin").status == 0
    run = lab.pytest(*RUN, POWER)
    assert (run.outcomes[ACCURACY], run.outcomes[ENERGY]) == ("passed", "error")
    assert run.status != 0 and "harness accept" in run.message(ENERGY)


def test_runs_that_are_dated_in_the_future_serve_as_a_baseline(lab, first):
    name = "20990101-010000-000-abcd"
    stored = store(lab, first).rename(lab.path / "results" / name)
    record = first.record | {"id": name, "started": "2099-01-01T01:00:00Z"}
    (stored / "run.json").write_text(json.dumps(record))
    run = lab.pytest(*RUN, POWER, SLOWER)
    assert run.outcomes == {ACCURACY: "passed", FPS: "failed", ENERGY: "failed"}
