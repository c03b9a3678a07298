"""`harness plot`, `table` and `load_history`, on one real run whose copies stand for others."""

import copy
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image

from harness import Lab
from harness.history.frame import load_history
from harness.record.folder import open_run
from harness.report.plots import charts_by_name
from tests.support.labs import LabFolder
from tests.support.paths import SAMPLES, needs_shared

pytestmark = pytest.mark.xdist_group("plots")

POWER = {
    "point": "12 V input", "is_board_input": True, "idle_w": 10, "load_w": 12, "rise_w": 2,
    "peak_w": 13, "mj_per_image": 6, "rise_mj_per_image": 1, "images_per_joule": 166,
    "window_mj_per_image": [5, 6, 7], "spread": 0.3, "samples": 50, "resolution_w": 0.01,
    "time_uncertainty_s": 0,
}  # fmt: skip


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    folder = LabFolder(tmp_path_factory.mktemp("lab")).path
    with Lab(folder / "boards.toml", results_dir=folder / "results").connect("sim") as board:
        board.flash("dma").measure(seconds=0)
    return (folder / "results/latest").resolve()


@pytest.fixture
def store(measured, tmp_path, monkeypatch):
    """Stores a run with a result for each given change to the measured one."""
    monkeypatch.chdir(tmp_path)

    def store(*changes, resources=None, hung_at_mhz=None):
        record = json.loads((measured / "run.json").read_text())
        first, build = record["results"][0], record["designs"]["dma"]
        name = f"run-{len(list(tmp_path.glob('results/*')))}"
        record |= {"id": name, "status": "passed", "results": [], "tests": [], "points": []}
        for number, change in enumerate(changes):
            result = (
                first | {"variant": str(number), "limits": {}, "power": {"psu": POWER}} | change
            )
            outcome = result.pop("outcome", "passed")
            record["results"].append(result)
            point = {key: result[key] for key in ("board", "design", "variant", "settings")}
            record["points"].append(point | {"outcome": outcome})
            record["designs"][result["design"]] = own = copy.deepcopy(build)
            own["reports"]["resources"] = (resources or {}).get(result["design"])
            place = tmp_path / f"results/{name}/sim/{result['design']}@{number}"
            shutil.copytree(measured / "sim/dma", place)
        if hung_at_mhz:
            target = {"board": "sim", "design": "dma", "variant": "hung"}
            record["tests"].append({"id": "measure", "outcome": "failed", **target})
            record["settings"]["dma@hung"] = {"clock_mhz": hung_at_mhz}
        (tmp_path / f"results/{name}/run.json").write_text(json.dumps(record))
        return tmp_path / "results" / name

    return store


def at(clock_mhz, fps, **more):
    return {"settings": {"clock_mhz": clock_mhz}, "clock_mhz": clock_mhz, "fps": fps, **more}


def charts_of(*runs):
    return charts_by_name([open_run(str(run)) for run in runs], None)


def texts_of(svg):
    return [each.text for each in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_curve_has_the_mean_the_deviation_and_every_mark(store):
    run = store(
        *(at(50, fps) for fps in (990, 1000, 1010)),
        at(100, 2000, fps_is_lower_bound=True),
        at(150, 3000, mismatches=4),
        hung_at_mhz=200,
    )
    charts = charts_of(run)
    curve = charts["fps-vs-clock"]
    (series,) = curve.series
    assert [(dot.x, dot.y, dot.marks) for dot in series.dots] == [
        (50, 1000, ()),
        (100, 2000, ("lower bound",)),
        (150, 3000, ("overclocked", "wrong answers")),
    ]
    assert (series.dots[0].error, curve.no_result) == (10, (("dma", 200),))
    assert (curve.stamps, curve.y.title) == (("simulated",), "Throughput (fps)")
    # The energy is the same in each repeat, and a lone run has the deviation of its windows.
    assert [dot.error for dot in charts["energy-vs-clock"].series[0].dots] == [0, 1, 1]
    assert "fps-vs-batch" not in charts


def test_a_curve_never_joins_builds_or_simulated_and_real_points(store):
    kinds = ({}, {"simulated": False}, {"hashes": {"bitstream": "0"}})
    run = store(*(at(clock, 9, **kind) for clock in (50, 100) for kind in kinds))
    curve = charts_of(run)["fps-vs-clock"]
    assert [len(series.dots) for series in curve.series] == [2, 2, 2]
    assert [series.label.endswith("simulated") for series in curve.series] == [True, False, True]
    assert curve.stamps == ("partly simulated",)


def test_the_confusion_matrix_counts_every_image(store):
    run = store({})
    table = run / "sim/dma@0/images.csv"
    header = table.read_text().splitlines()[0]
    rows = [f"image,{label},0,{answer},1,,simulated" for label, answer in ("00", "00", "13", "49")]
    table.write_text("\n".join([header, *rows]))
    matrix = charts_of(run)["confusion-matrix.sim.dma"]
    assert matrix.cells == ((0, 0, 2), (1, 3, 1), (4, 5, 1))
    assert matrix.x.names == ("0", "1", "2", "3", "4", "?")


def test_files_keep_text_as_text_and_say_what_is_simulated_or_estimated(store, harness):
    odd = r"$\bad{$ <b>"
    estimate = {"source": "Yosys", "estimated": True, "lut": 900}
    batches = ({"settings": {"batch": size}, "batch": size, "fps": 10 * size} for size in (1, 64))
    run = store(*batches, {"design": odd}, {"design": "finn-e3"}, resources={odd: estimate})
    kinds = ("fps-vs-luts", "latency-vs-batch", "paper-table-4", "fps-by-design")
    printed = harness("plot", "--format=svg", *(f"--only={kind}" for kind in kinds), "--json")
    assert len(json.loads(printed.out)["files"]) == 4
    luts = texts_of(run / "plots/fps-vs-luts.svg")
    assert {odd, "SIMULATED, ESTIMATED", "LUTs"} <= set(luts)
    assert "Time for a batch (ms)" in texts_of(run / "plots/latency-vs-batch.svg")
    paper = set(texts_of(run / "plots/paper-table-4.svg"))
    assert {"the paper's", "ours, simulated", "582.22"} <= paper

    harness("plot", run, "--only=fps-vs-luts", "--format=pdf", "--format=PNG", "--out=figures")
    pdf = (run.parents[1] / "figures/fps-vs-luts.pdf").read_bytes()
    assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)
    assert Image.open(run.parents[1] / "figures/fps-vs-luts.png").width == 3.4 * 300

    assert harness("report", run).status == 0
    page = (run / "report.html").read_text()
    assert "Throughput (fps) against the batch" in page and "<b></text>" not in page


def test_what_cannot_be_drawn_is_refused(store, harness):
    store({})
    for arguments, phrase in (
        (["--only=fps-vs-clock"], "They allow latency-distribution"),
        (["--width=nan"], "--width cannot be"),
        (["--speed-up-over=cpu"], "no fps of cpu"),
        (["absent"], "There is no run absent"),
    ):
        refused = harness("plot", *arguments)
        assert (refused.status, phrase in refused.err) == (4, True)


def test_the_speed_up_is_over_the_fastest_baseline_of_the_same_kind(store, harness):
    cpu = {"design": "cpu", "uses_fpga": False, "clock_mhz": None, "simulated": False}
    run = store(
        cpu | {"fps": 50, "settings": {"batch": 1}},
        cpu | {"fps": 100},
        {"fps": 2500, "simulated": False},
        {"fps": 7000},
    )
    rows = json.loads(harness("table", run, "--json").out)["rows"]
    assert [row["speed-up"] for row in rows] == [0.5, 1, 25, None]
    assert [dot.y for dot in charts_of(run)["speed-up"].series[0].dots] == [1, 25]


def test_a_table_fits_a_page_and_no_choice_of_columns_hides_a_label(store, harness):
    used = {"source": "Yosys", "estimated": True, "lut": 79302, "ff": 44170, "dsp": 902}
    points = (
        at(clock, 20000.5 + repeat * 99, design=design, fps_is_lower_bound=clock > 100)
        for design in ("custom-fast", "finn")
        for clock in (100, 187.5)
        for repeat in (0, 1)
    )
    run = store(*points, resources={"finn": used})
    printed = harness("table", run, "--format=latex")
    body = printed.out.split("\\hline\n")[2].splitlines()
    assert body[3].startswith(r"finn & 187.5\dag{} & ")
    assert r"$\geq$20050.0 $\pm$ 70.0" in body[3] and "79302{*}" in body[3]
    assert len(re.sub(r"\\[a-z]+", "x", body[3]).translate(dict.fromkeys(b"${}"))) < 80
    assert "to fit a page" in printed.err and "\nSimulated: " in printed.out

    chosen = harness("table", run, "--columns=Design, mj_per_image,lut").out.splitlines()
    assert chosen[0] == "| design | mJ per image | LUT |"
    assert any(line.startswith("Simulated") for line in chosen)
    header = harness("table", run, "--columns=lut", "--format=csv").out.splitlines()[0]
    assert header == "LUT,resources,measured on,overclocked"
    refused = harness("table", run, "--columns=fsp")
    assert (refused.status, "no column 'fsp'" in refused.err) == (4, True)


def test_no_failing_or_overclocked_point_passes_for_a_sound_one(store, harness):
    run = store(
        at(50, 1000),
        at(75, 1500, outcome="failed"),
        at(100, 2000),
        at(100, 2000, mismatches=1, outcome="failed"),
        at(150, 3000),
        {"design": "other", "fps": 4000},
    )
    rows = harness("table", run, "--columns=fps").out.splitlines()[2:6]
    assert rows == ["| 1000.0 |", "| 1500.0‡ |", "| 2000.0‡ |", "| 3000.0† |"]
    assert r"dma\ddag{} & " in harness("table", run, "--format=latex").out
    rows = json.loads(harness("table", run, "--columns=fps", "--json").out)["rows"]
    assert [row["passed"] for row in rows] == [True, False, False, True, True]
    assert [row["overclocked"] for row in rows] == [False, False, False, True, False]
    charts = charts_by_name([open_run(str(run))], "dma")
    assert [dot.y for dot in charts["fps-by-design"].series[0].dots] == [1000, 4000]
    assert [dot.y for dot in charts["speed-up"].series[0].dots] == [1, 4]
    assert "It is overclocked, at 150 MHz" in harness("history").out


def test_limits_come_only_from_a_designs_own_settings(store, harness):
    refused = harness("limits", store(at(150, 3000)))
    assert (refused.status, "other clocks or batches" in refused.err) == (4, True)
    own = {"fps": 2000, "windows": []}
    proposed = harness("limits", store(own, at(50, 1000)), "--json")
    assert json.loads(proposed.out)["limits"]["dma"]["min_fps"] == 1900


def test_points_of_other_names_are_compared_by_their_clock(store, harness):
    before, after = store(at(50, 1000), at(150, 3000)), store(at(150, 2700, variant="found"))
    compared = harness("compare", before, after).out
    assert "-10.00%" in compared and "It is overclocked in run-1" in compared


@pytest.mark.parametrize("broken", ["drawing.picture", "sections.latency_charts", "page._trends"])
def test_a_chart_that_raises_leaves_the_rest_of_the_report(store, harness, monkeypatch, broken):
    run = store({})
    monkeypatch.setattr(f"harness.report.{broken}", lambda *_: 1 / 0)
    assert harness("report", run).status == 0
    page = (run / "report.html").read_text()
    assert "PASSED" in page and "Provenance" in page
    assert ("could not be drawn" in page) == (broken == "drawing.picture")


def test_a_sweeps_page_has_a_column_for_each_metric(store, harness):
    run = store(at(50, 1000, metrics={"psnr": 31.25}), at(100, 2000, metrics={"psnr": 29.5}))
    harness("report", run)
    table = (run / "report.html").read_text().partition('id="points"')[2].partition("</table>")[0]
    assert all(cell in table for cell in ("<th>psnr</th>", "<td>31.25</td>", "<td>29.5</td>"))


def test_the_frame_has_numbers_and_a_row_for_each_point(store):
    used = {"source": "utilization.rpt", "estimated": False, "lut": 1234}
    run = store(at(50, 1000), at(190, 3000) | {"clock_mhz": 187.498}, resources={"dma": used})
    frame = load_history(run.parent)
    assert frame.clock_mhz.tolist() == [50, 187.498] and frame.asked_clock_mhz.sum() == 240
    assert (frame.lut.sum(), set(frame.resources)) == (2468, {"implemented"})
    assert frame.overclocked.tolist() == [False, True]
    assert {"batch", "asked_batch", "dsp", "simulated pace"} <= {*frame.select_dtypes("number")}


@needs_shared
@pytest.mark.long
def test_runs_of_the_first_release_can_be_drawn(harness, tmp_path):
    runs = sorted(path.parent for path in (SAMPLES / "results-format-1").rglob("run.json"))
    printed = harness("plot", *runs, "--out", tmp_path, "--format=svg")
    assert printed.status == 0 and "confusion-matrix" in printed.out


def test_only_drawing_loads_matplotlib():
    modules = "harness.cli.main, harness.plugin.recording, harness.report.files"
    check = f"import sys, {modules}; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], timeout=120).returncode == 0
