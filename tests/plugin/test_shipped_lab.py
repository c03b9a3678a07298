"""The main job, with the shipped boards file and models."""

import csv
import json

import pytest
import xmlschema

from tests.support.labs import run_pytest
from tests.support.paths import ROOT, SAMPLES, needs_shared

# One worker runs them all, so that each run is made once.
pytestmark = pytest.mark.xdist_group("shipped")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    arguments = ("suites/", "--board", "zcu104-01", "--seconds", "3", "--label", "job=<7>")
    results = tmp_path_factory.mktemp("results")
    return run_pytest(ROOT, *arguments, "--junitxml", results / "pytest.xml", results=results)


def test_it_passes_and_says_what_stands_in(demo):
    assert demo.status == 0
    for phrase in (
        "boards: zcu104-01 (simulated)",
        "designs: custom (axi-dma), finn (finn)",
        "data: synthetic, 1,290 images",
        "SIMULATED: zcu104-01 is a stand-in",
        "SYNTHETIC: the data is a stand-in",
        "`harness fetch`",
        "job=<7>",
    ):
        assert phrase in demo.text
    closing = demo.output.partition(" hardware in the loop ")[2].partition("Results:")[0]
    assert max(map(len, closing.splitlines())) <= 100
    assert "\x1b" not in demo.output


def test_each_design_is_flashed_and_measured_once(demo):
    for design in ("custom", "finn"):
        # test_stability asks for the second flash.
        for stage, times in (("flashing", 2), ("trial batches", 1)):
            assert demo.output.count(f"zcu104-01/{design} (simulated): {stage}") == times
        assert "the data is synthetic" in demo.message(f"test_accuracy[zcu104-01/{design}]")
        assert demo.message(f"test_timing[zcu104-01/{design}]").startswith("not judged")


@pytest.mark.parametrize(
    ("design", "paced", "ms"), [("custom", 449.33, 2.34), ("finn", 637.75, 2.94)]
)
def test_the_record(demo, design, paced, ms):
    record, result = demo.record, demo.result(design)
    assert (record["format"], record["status"], record["labels"]) == (2, "passed", {"job": "<7>"})
    assert (record["dataset"]["synthetic"], record["dataset"]["partial"]) == (True, False)
    assert (result["simulated"], result["fabric"], result["mismatches"]) == (True, "XNOR engine", 0)
    assert result["accuracy"] == result["golden_accuracy"] > 0.98
    assert result["limits"]["min_accuracy"]["verdict"] == "not judged"
    assert result["paced_fps"] == pytest.approx(paced, abs=0.01)
    assert result["fps_end_to_end"] < result["fps_sustained"] < result["fps"] < result["paced_fps"]
    assert result["fps"] == pytest.approx(paced, rel=0.0005)
    assert (result["busy_share"] > 0.995, result["bottleneck"]) == (True, None)
    assert result["clock_mhz"] == pytest.approx(99.999)
    latency = result["latency_ms"]
    assert (latency["p50"], latency["samples"]) == (pytest.approx(ms, rel=0.005), 200)
    assert 0 <= latency["p90"] - latency["p50"] < 0.021  # one more poll, of two registers

    windows = result["windows"]
    assert [window["fps"] for window in windows] == pytest.approx([paced] * 5, rel=0.001)
    assert 3 <= sum(window["timed_s"] for window in windows) < result["busy_s"]
    assert result["answers_checked"] > 200 + sum(window["images"] for window in windows)
    power = result["power"]["onboard"]
    assert power["idle_w"] == pytest.approx(13.8, abs=0.05)
    assert power["rise_w"] == pytest.approx(0.8, abs=0.03)
    assert power["mj_per_image"] == pytest.approx(1e3 * power["load_w"] / paced, rel=0.005)
    assert power["rails"]["INT"]["load_w"] > power["rails"]["INT"]["idle_w"]
    assert {"bitstream", "hwh", "model"} <= record["designs"][design]["hashes"].keys()


def test_the_tables(demo):
    with (demo.folder / "zcu104-01/finn/images.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len({row["image"] for row in rows}) == len(rows) == 1290
    right = sum(row["label"] == row["board_class"] for row in rows)
    assert right / 1290 == demo.result("finn")["accuracy"]
    assert (demo.folder / "zcu104-01/finn/power.csv").read_text().count(",simulated\n") > 100


def test_junit_says_simulated_and_has_the_figures(demo):
    suites = {suite.get("name"): suite for suite in demo.junit}
    assert list(suites) == ["zcu104-01/custom (simulated)", "zcu104-01/finn (simulated)"]
    finn = suites["zcu104-01/finn (simulated)"]
    properties = {each.get("name"): each.get("value") for each in finn.iter("property")}
    assert float(properties["fps"]) == pytest.approx(demo.result("finn")["fps"], rel=1e-5)
    assert {"accuracy", "mismatches", "latency_ms.p90", "power.onboard.load_w"} <= properties.keys()
    assert all("simulated" in case.get("classname") for case in finn.iter("testcase"))
    assert "test_accuracy[zcu104-01/finn]" in (demo.folder.parent / "pytest.xml").read_text()


@needs_shared
def test_junit_is_valid(demo):
    assert (
        list(xmlschema.XMLSchema(SAMPLES / "junit-10.xsd").iter_errors(demo.folder / "junit.xml"))
        == []
    )


def test_limits_are_proposed_from_it(demo, harness):
    limits = json.loads(harness("limits", demo.folder, "--json").out)["limits"]["finn"]
    assert "min_accuracy" not in limits  # the data was synthetic
    slowest = min(window["fps"] for window in demo.result("finn")["windows"])
    assert limits["min_fps"] == pytest.approx(0.95 * slowest, abs=0.1)
    assert "From a simulated board" in harness("limits", "--results-dir", demo.folder.parent).out


@pytest.mark.parametrize(
    ("fault", "suite", "failing", "phrases"),
    [
        (
            "weight-bit-flip",
            "agreement",
            "test_agreement",
            ["above the limit of 0 images", "synthetic-0", "scores differ"],
        ),
        (
            "slow-clock",
            "throughput",
            "test_fps",
            ["below the limit of 550.0 fps (designs.finn.limits.min_fps in boards.toml)"],
        ),
        (
            "high-power",
            "power",
            "test_power",
            ["12 V input", "above the limit of 16.00 W (designs.finn.limits.max_watts in"],
        ),
    ],
)
def test_the_checks_can_fail(tmp_path, fault, suite, failing, phrases):
    settings = [
        f'boards.zcu104-01.faults=["{fault}"]',
        *["boards.zcu104-01.power=[]"] * (suite != "power"),
    ]
    arguments = [
        f"suites/test_{suite}.py",
        "--board",
        "zcu104-01",
        "--design",
        "finn",
        "--images",
        "600",
        "--seconds",
        "0",
    ]
    run = run_pytest(
        ROOT, *arguments, *(f"--set={setting}" for setting in settings), results=tmp_path
    )
    assert (run.status, run.record["status"], run.record["dataset"]["partial"]) == (
        1,
        "failed",
        True,
    )
    failure = run.junit.find(f".//testcase[@name='{failing}[zcu104-01/finn]']/failure")
    for phrase in phrases:
        assert phrase in failure.get("message")
        assert phrase in run.text
    assert (run.result("finn")["mismatches"] > 0) == (fault == "weight-bit-flip")
