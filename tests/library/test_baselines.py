"""Pins and accepted runs through edits of the lab, and the night on which agreement broke."""

import json
import shutil

import pytest

from tests.library.labs import open_lab, stored
from tests.verdicts.labs import write_labels

pytestmark = pytest.mark.long

SLOWER = {"designs.one.cycles_per_image": 71500}


def measure(folder, settings=(), board="sim", **flash):
    with open_lab(folder, settings).connect(board) as connected:
        return connected.flash("one", **flash).measure()


def fps_check(measurement):
    return measurement.verdicts["regression.fps"]


@pytest.fixture
def accept(plain, harness):
    def accept(measurement, *options):
        file = plain.path / "boards.toml"
        assert harness("accept", measurement.folder, "--boards-file", file, *options).status == 0

    return accept


def test_the_latest_accepted_run_stands_and_an_experiment_leaves_the_pin(plain, accept):
    first = measure(plain)
    write_labels(plain, mislabelled=[7])
    accept(measure(plain, SLOWER))
    accept(first, "--pin")
    experiment = measure(plain, clock_mhz=50)
    assert fps_check(experiment).outcome == "skipped"
    accept(experiment)
    shutil.rmtree(plain.path / "results")
    assert f"the pinned run {first.folder.name}" in fps_check(measure(plain, SLOWER)).message


def test_a_renamed_board_voids_its_pin_until_a_run_is_accepted(plain, accept):
    accept(measure(plain), "--pin")
    file = plain.path / "boards.toml"
    file.write_text(file.read_text().replace("boards.sim", "boards.renamed"))
    void = measure(plain, board="renamed")
    assert (fps_check(void).outcome, void.passed) == ("error", False)
    assert "the lab no longer has that name" in fps_check(void).message
    accept(void)
    assert measure(plain, board="renamed").passed


def test_a_pinned_figure_that_is_no_longer_measured_is_an_error(plain, accept):
    with open_lab(plain, {"boards.sim.power": ["onboard"]}, seconds=1).connect("sim") as board:
        accept(board.flash("one").measure(), "--pin")
    with open_lab(plain, seconds=1).connect("sim") as board:
        (failure,) = board.flash("one").measure().failures
    assert "this run has no mj_per_image.onboard" in failure


def test_accept_supersedes_runs_that_are_dated_in_the_future(plain, accept):
    first = measure(plain)
    for day in range(1, 5):
        later = shutil.copytree(first.folder, first.folder.with_name(f"2099010{day}"))
        record = stored(later) | {"id": later.name, "started": f"2099-01-0{day}T01:00:00Z"}
        (later / "run.json").write_text(json.dumps(record))
    slow = measure(plain, SLOWER)
    assert fps_check(slow).outcome == "failed"
    accept(slow)
    assert measure(plain, SLOWER).passed


def test_a_failed_agreement_names_its_own_first_bad_run(plain):
    def night(label, settings):
        with open_lab(plain, settings, label={"build": label}).connect("sim") as board:
            return board.flash("one").measure()

    broken = SLOWER | {"boards.sim.faults": ["stuck-output-bit"]}
    night("1", {})
    last_good, first_bad = night("2", SLOWER), night("3", broken)
    assert "(this one)" in first_bad.verdicts["max_mismatches"].message
    message = night("4", broken).verdicts["max_mismatches"].message
    assert f"The first bad run is {first_bad.folder.name}, and 2 in a row are bad" in message
    assert f"Changed in it since {last_good.folder.name}: label build 2 -> 3." in message
