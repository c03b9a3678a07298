"""A real run, copied back in time, makes the history for the next run and for the commands."""

import csv
import io
import json
import shutil

import pytest

from harness.history.frame import load_history
from tests.support.labs import LabFolder

pytestmark = pytest.mark.xdist_group("history")

RUN = ("suites/test_regression.py", "--board=sim", "--design=dma", "--seconds=0")
FPS, ACCURACY = (f"test_{name}_regression[sim/dma]" for name in ("fps", "accuracy"))


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return LabFolder(tmp_path_factory.mktemp("lab")).pytest(*RUN, "--label", "job=a|b_&%")


@pytest.fixture
def store(first, lab, monkeypatch):
    monkeypatch.chdir(lab.path)

    def store(day, fps=2000.0, folder="results", change=lambda record: None):
        record, name = first.record, f"2020{day:04}"
        record |= {"id": name, "started": f"2020-01-{day:02}T01:00:00Z"}
        record["results"][0]["fps"] = fps
        change(record)
        path = shutil.copytree(first.folder, lab.path / folder / name)
        (path / "run.json").write_text(json.dumps(record))
        return path

    return store


def test_without_history_nothing_is_judged(first):
    assert (first.status, set(first.outcomes.values())) == (0, {"skipped"})
    assert first.message(FPS) == "not judged: there is no baseline yet"


def test_a_regression_names_its_first_run_until_it_is_accepted(lab, store, harness):
    def rebuilt(record):
        record["results"][0]["hashes"]["bitstream"] = "b" * 64

    for day in range(1, 6):
        store(day, 4000 + day)
    for day in range(6, 29):  # they passed, since they ran without this check
        store(day, change=rebuilt)
    (lab.path / "results/half-written").mkdir()
    (store(29) / "run.json").write_text('{"format": 1, "sta')

    run = lab.pytest(*RUN)
    assert (run.status, run.outcomes[FPS], run.outcomes[ACCURACY]) == (1, "failed", "passed")
    for phrase in (
        "worse than the 4,003.0 fps of the last 5 passing runs",
        "The first bad run is 20200006, and 24 in a row are bad",
        "since 20200005: bitstream ",
        "-> bbbbbbbbbbbb.",
    ):
        assert phrase in run.message(FPS)
    assert "20200029 has a damaged run.json; half-written has no run.json" in run.text

    assert harness("accept", "--reason", "smaller design").status == 0
    shutil.rmtree(lab.path / "results")  # the file alone is enough
    slower = lab.pytest(*RUN, "--require-baseline", "--set=designs.dma.cycles_per_image=100000")
    assert f"since {run.folder.name}" in slower.message(FPS)
    assert slower.outcomes[ACCURACY] == "passed"


def test_runs_of_another_kind_are_no_baseline(lab, store):
    changes = [
        lambda record: record.update(series="branch"),
        lambda record: record.update(seconds=25),
        lambda record: record.update(status="interrupted"),
        lambda record: record["dataset"].update(partial=True),
        lambda record: record["results"][0].update(simulated=False),
        lambda record: record["results"][0].update(board="other"),
        lambda record: record["results"][0].update(mismatches=1, limits={}),
        lambda record: record["tests"][0].update(outcome="failed"),
    ]
    for day, change in enumerate(changes, 1):
        store(day, change=change)
    run = lab.pytest(*RUN, "--require-baseline")
    assert (run.status, run.outcomes[FPS], run.outcomes[ACCURACY]) == (1, "error", "error")
    assert "has no baseline for accuracy" in run.text


def test_a_pinned_run_of_another_series_and_a_history_kept_apart(lab, store, harness):
    def better(record):
        record["results"][0]["accuracy"] += 1 / 300

    store(1, folder="kept", change=better)
    lab.write("boards.toml", 'history = "kept"\n' + (lab.path / "boards.toml").read_text())
    run = lab.pytest(*RUN, "--series=branch", "--baseline=20200001")
    assert "of the pinned run 20200001" in run.message(ACCURACY)
    shutil.rmtree(lab.path / "results")
    assert [row["series"] for row in json.loads(harness("history", "--json").out)["runs"]] == [
        "main",
        "branch",
    ]
    assert "No image's class has changed" in harness("compare", "20200001", "latest").out


def test_history_on_the_console_as_csv_and_as_a_frame(lab, store, harness):
    for day in range(1, 4):
        store(day, 1000 * day, change=lambda record: record["labels"].update(job="=[red]1"))
    (lab.path / "results/broken").mkdir()
    shown = harness("history", "--design", "d*")
    assert "sim/dma (simulated, --seconds 0) on data, series main: 3 runs" in shown.out
    assert ("▁▅█" in shown.out, "broken has no run.json" in shown.err) == (True, True)
    rows = list(csv.DictReader(io.StringIO(harness("history", "--csv").out)))
    assert [(row["fps"], row["label job"]) for row in rows][2] == ("3000.0", "'=[red]1")
    with pytest.warns(UserWarning, match="broken"):
        frame = load_history(lab.path / "results")
    assert (frame.fps.mean(), frame.simulated.all(), frame.started.dt.day.max()) == (2000, True, 3)
    assert harness("history", "--board", "absent").status == 4


def test_compare(store, harness):
    store(1)
    after = store(2, 1900, change=lambda record: record["boards"]["sim"].update(pynq="[4.0]"))
    rows = list(csv.reader((after / "sim/dma/images.csv").read_text().splitlines()))
    rows[5][3] = "9"
    (after / "sim/dma/images.csv").write_text("\n".join(map(",".join, rows)))
    shown = harness("compare", "20200001", after).out
    assert all(phrase in shown for phrase in ("-5.00%", "[4.0]", "1 images changed class"))
    (found,) = json.loads(harness("compare", "20200001", after, "--json").out)["differences"]
    assert ([flip["image"] for flip in found["flipped"]], list(found["changed"])) == (
        [rows[5][0]],
        ["board pynq"],
    )


def test_a_table_never_pools_simulated_with_hardware(store, harness):
    def on_hardware(record):
        record["results"][0]["simulated"] = False
        record["dataset"]["name"] = "a|b_&%"

    runs = [store(1, 100), store(2, 104), store(3, 50, change=on_hardware)]
    markdown = harness("table", *runs, runs[0]).out.splitlines()
    assert (
        "| simulated board |" in markdown[2]
        and any(line.startswith("Mean of 1 to 2 runs") for line in markdown)
        and "102.0 ± 2.8" in markdown[2]
    )
    assert r"| hardware | a\|b\_\&% |" in markdown[3] and "| 50.0 |" in markdown[3]
    latex = harness("table", *runs, "--format", "latex").out
    assert r"102.0 $\pm$ 2.8" in latex and r"a\textbar{}b\_\&\%" in latex
    rows = list(csv.DictReader(io.StringIO(harness("table", *runs, "--format", "CSV").out)))
    assert [(row["fps mean"], row["fps count"], row["clock MHz"]) for row in rows] == [
        ("102.0", "2", "100.0"),
        ("50.0", "1", "100.0"),
    ]


def test_reports_are_rebuilt_from_the_folder_with_text_kept_as_text(store, harness):
    from prometheus_client.openmetrics.parser import text_string_to_metric_families

    awkward = '<b>"x"\\\n</b>'
    store(1)
    run = store(2, change=lambda record: record["dataset"].update(name=awkward))
    for name in ("report.html", "junit.xml", "metrics.txt"):
        (run / name).unlink()
    assert harness("report", run).status == 0
    page = (run / "report.html").read_text()
    assert "&lt;b&gt;" in page and "The earliest run is 20200001." in page
    families = {
        each.name: each
        for each in text_string_to_metric_families((run / "metrics.txt").read_text())
    }
    (fps,) = families["harness_fps"].samples
    assert (fps.value, fps.labels["dataset"], fps.labels["simulated"]) == (2000, awkward, "true")


def test_a_bad_night_is_neither_accepted_nor_pinned(lab, store, harness):
    store(1, change=lambda record: record["tests"][0].update(outcome="failed", message="other"))
    store(2, change=lambda record: record.update(status="interrupted"))
    for name, why in (("20200001", "did not pass suites/"), ("20200002", "was interrupted")):
        refused = harness("accept", name)
        assert (refused.status, why in refused.err) == (4, True)
    pinned = lab.pytest(*RUN, "--baseline=latest")
    assert (pinned.status, "was interrupted" in pinned.text, "connecting" in pinned.text) == (
        4,
        True,
        False,
    )
    assert harness("accept", store(3), "--boards-file", "typo/boards.toml").status == 4
    assert not list(lab.path.rglob("baseline.json"))


def test_a_night_without_figures_shows_and_a_resaved_table_still_opens(store, harness):
    def hung(record):
        record["results"], record["tests"][0]["outcome"] = [], "failed"

    table = store(1) / "sim/dma/images.csv"
    table.write_text(table.read_text(), "utf-8-sig")
    assert "No image's class has changed" in harness("compare", "20200001", "20200001").out
    run = store(2, change=hung)
    assert "1 did not pass, the last of them 20200002" in harness("history").out
    harness("report", run)
    assert (
        'harness_passed{board="sim",dataset="data",design="dma"'
        in (run / "metrics.txt").read_text()
    )


def test_a_table_keeps_builds_apart_and_mismatches_out(store, harness):
    runs = [
        store(1),
        store(2, change=lambda record: record["results"][0]["hashes"].update(weights="0")),
        store(3, change=lambda record: record["results"][0].update(mismatches=2, limits={})),
    ]
    printed = harness("table", *runs, "--json")
    assert [row["runs"] for row in json.loads(printed.out)["rows"]] == [1, 1]
    assert "sim/dma in 20200003 has mismatches" in printed.err


def test_a_history_that_cannot_be_written_is_refused_at_once(lab):
    run = lab.pytest(*RUN, "--set=history=boards.toml")
    assert (run.status, "The history cannot be kept in" in run.text) == (4, True)
