"""Runs that the released version stored open whole, and serve as baselines."""

import json
import shutil
import stat

import pytest

from harness import Lab
from harness.history.frame import load_history
from harness.record.folder import RunFolder
from tests.support.paths import SAMPLES, needs_shared

SLOWER = {
    "id": "suites/test_regression.py::test_fps_regression[b/d]",
    "outcome": "failed",
    "message": "b/d: throughput is 90.0 fps, 10.00% worse.\nThe first bad run is this one.",
    "board": "b",
    "design": "d",
}
TOO_SLOW = SLOWER | {
    "id": "suites/test_throughput.py::test_fps[b/d]",
    "message": "b/d: throughput is 90.0 fps, below the limit of 95.0 fps",
}
WRONG = SLOWER | {
    "id": "suites/test_agreement.py::test_agreement[b/d]",
    "message": "b/d: disagreement is 3 images\nCause: unknown. Nothing fits.",
}


def write_run(results, name, *tests, number=1, **figures):
    result = {
        "board": "b", "design": "d", "simulated": True, "fabric": "golden answers, because so",
        "images": 10, "answers_checked": 50, "accuracy": 0.9, "golden_accuracy": 0.9,
        "compared_by": "scores", "mismatches": 0, "fps": 90.0, "fps_end_to_end": 80.0,
        "paced_fps": 100.0, "pace_lost": 0.02, "batch": 5, "full_batch": 50, "clock_mhz": 100.0,
        "latency_ms": {"p50": 11.0, "p90": 12.0, "samples": 10}, "busy_s": 1.0, "idle_s": 0.0,
        "windows": [{"began_s": 0.0, "ended_s": 1.0, "timed_s": 1.0, "images": 90, "fps": 90.0}],
    }  # fmt: skip
    record = {
        "format": number, "id": name, "status": "failed" if tests else "passed",
        "started": "2026-05-01T02:00:00Z", "tests": tests, "results": [result | figures],
        "dataset": {"name": "x", "images": 10, "synthetic": False, "partial": False, "sha256": "1"},
        "boards": {"b": {"simulated": True}},
        "designs": {"d": {
            "kind": "finn", "bitstream": None, "stand_in": True, "part": "xczu7ev", "built": None,
            "hashes": {"bitstream": "2"}, "reports": {},
        }},
        "provenance": {
            "command": ["pytest"], "host": "h", "git_commit": None, "git_dirty": False,
            "versions": {"harness": "0.1.0"},
        },
    }  # fmt: skip
    (results / name).mkdir(parents=True)
    (results / name / "run.json").write_text(json.dumps(record))
    return results / name


def assert_nothing_is_lost(folder):
    def compare(old, new, place):
        if isinstance(old, dict):
            for key in old:
                compare(old[key], new[key], f"{place}.{key}")
        elif isinstance(old, list):
            for pair in zip(old, new, strict=True):
                compare(*pair, place)
        else:
            assert new == old, place

    old = json.loads((folder / "run.json").read_text())
    compare(old | {"format": 2}, RunFolder(folder).read().model_dump(mode="json"), folder.name)


@pytest.fixture
def results(lab, monkeypatch):
    monkeypatch.chdir(lab.path)
    return lab.path / "results"


def test_what_only_its_words_told_is_still_known(results, harness):
    limits = {"max_mismatches": {"verdict": "failed", "limit": 0.0, "measured": 3.0}}
    figures = {"mismatches": 3, "diagnosed": "max_mismatches", "limits": limits}
    folder = write_run(results, "old", TOO_SLOW, WRONG, **figures)
    before = (folder / "run.json").read_bytes()
    assert_nothing_is_lost(folder)
    result = RunFolder(folder).read().results[0]
    assert (result.fabric_kind, result.limits["max_mismatches"].missed) == ("golden answers", True)
    assert harness("report", "old").status == 0
    page = (folder / "report.html").read_text()
    assert page.index("test_agreement") < page.index("test_fps")  # the explained failure is first
    assert (folder / "run.json").read_bytes() == before


def test_only_a_run_that_failed_against_its_history_alone_is_accepted(results, harness):
    write_run(results, "slower", SLOWER)
    write_run(results, "too-slow", SLOWER, TOO_SLOW)
    refused = harness("accept", "too-slow")
    assert (refused.status, "did not pass suites/test_throughput" in refused.err) == (4, True)
    assert harness("accept", "slower").status == 0
    (accepted,) = json.loads((results.parent / "baseline.json").read_text())["accepted"]
    assert (accepted["night"]["run"], accepted["night"]["figures"]["fps"]) == ("slower", 90)


def test_a_newer_format_is_named_as_such(results, harness):
    write_run(results, "a-old")
    write_run(results, "b-new", number=3)
    refused = harness("report", "b-new")
    assert (refused.status, "format 3" in refused.err, "Upgrade" in refused.err) == (4, True, True)
    with pytest.warns(UserWarning, match="b-new is of format 3, which only a newer harness"):
        assert list(load_history(results)["run"]) == ["a-old"]


@pytest.fixture
def sample_runs(tmp_path, monkeypatch, harness):
    """A good run, one with wrong answers, and one without a sensor; the first is pinned."""
    assert harness("init", tmp_path / "lab").status == 0
    monkeypatch.chdir(tmp_path / "lab")
    results = tmp_path / "lab/results"
    shutil.copytree(SAMPLES / "results-format-1", results, dirs_exist_ok=True)
    for path in (results, *results.rglob("*")):
        path.chmod(path.stat().st_mode | stat.S_IWUSR)
    (results / "baseline.json").rename("baseline.json")
    return sorted(results.glob("2*"))


@needs_shared
def test_real_runs_open_in_every_command(sample_runs, harness):
    good, wrong, _ = names = [run.name for run in sample_runs]
    for run, phrase in zip(sample_runs, ("635.5", "swapped-channels", "12V"), strict=True):
        assert_nothing_is_lost(run)
        assert harness("report", run.name).status == 0
        assert phrase in (run / "report.html").read_text()
    for command, phrase in {
        ("history",): "635.62",
        ("compare", good, wrong): "-9.77%",
        ("table", *names): "22.965",
        ("limits", good): "min_fps = 603",
        ("paper", good): "Only runs of the whole GTSRB test set count",
        ("accept", good): good,
    }.items():
        printed = harness(*command)
        assert printed.status == 0 and phrase in printed.out and "damaged" not in printed.err
    assert harness("accept", wrong).status == 4
    assert list(load_history()["passed"]) == [True, False, False]


@needs_shared
@pytest.mark.long
def test_a_real_run_serves_as_a_baseline(sample_runs, tmp_path):
    good = sample_runs[0].name

    def measure(results_dir):
        slow = {"boards.zcu104-02.faults": ["slow-clock"]}
        with Lab(images=215, set=slow, results_dir=results_dir).connect("zcu104-02") as board:
            verdicts = board.flash("finn").measure(seconds=3).verdicts
        assert verdicts["regression.accuracy"].outcome == "passed"
        assert verdicts["regression.mj_per_image"].outcome == "failed"
        assert "worse than the 635.5 fps" in verdicts["regression.fps"].message
        return verdicts["regression.fps"].message

    assert f"the pinned run {good}" in measure(tmp_path / "no-history")
    (tmp_path / "lab/baseline.json").unlink()
    assert "pinned" not in measure("results")
