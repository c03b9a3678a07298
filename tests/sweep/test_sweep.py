"""`harness sweep` and `Lab.sweep`."""

import json
import random
import signal
from datetime import datetime

import pytest

from harness import Lab
from harness.designs.bitstream import STAND_IN_DESIGN
from harness.history.entries import read_history
from harness.session.sweep.climb import highest_working
from harness.session.sweep.clock_search import planned_search
from tests.conformance.vivado_designs import add_finn_build
from tests.support.paths import SAMPLES, needs_shared
from tests.verdicts.labs import SECOND_BOARD, red_cases

CYCLES = 50_000
ZCU104_MHZ = [1499.985 / divider for divider in range(30, 4, -1)]


@pytest.fixture(autouse=True)
def _any_accuracy(lab):
    """The small lab's labels are noise."""
    lab.add("limits.min_accuracy = 0\n")


def open_lab(lab, faults=(), seconds=0, images=64, **keys):
    settings = {f"designs.finn.{key.replace('__', '.')}": value for key, value in keys.items()}
    settings |= {"designs.finn.timeout_s": 0.3, "boards.sim.faults": faults}
    return Lab(lab.path / "boards.toml", seconds=seconds, images=images, set=settings)


@pytest.fixture
def sweep(lab, harness):
    def run(*arguments):
        return harness(
            "sweep", "--boards-file", lab.path / "boards.toml", "--seconds=0", *arguments
        )

    return run


def test_a_failing_point_is_a_result_and_the_sweep_goes_on(lab, sweep, harness):
    keys = ["simulation.fails_above_mhz=140", "timeout_s=0.3", "limits.min_fps=1900"]
    settings = [f"--set=designs.finn.{key}" for key in keys]
    done = sweep(
        "finn", "--board=sim", "--clock-mhz=150,200,50", "--images=64", "--json", *settings
    )
    wrong, hung, slow = json.loads(done.out)["points"]
    assert done.status == 1 and "3/3 done" in done.err
    assert (wrong["failure"], wrong["overclocked"]) == ("wrong answers", True)
    assert wrong["mismatches"] > 0
    assert (hung["failure"], hung["fps"], round(hung["clock_mhz"], 1)) == ("hang", None, 187.5)
    assert (slow["outcome"], slow["waived"], slow["simulated"]) == ("passed", ["min_fps"], True)
    assert slow["fps"] == pytest.approx(50e6 / CYCLES, rel=0.01)

    results = lab.path / "results"
    history = {e.lineage.settings: e.passed for e in read_history(results).entries}
    assert history == {"150MHz": False, "200MHz": False, "50MHz": True}
    table = harness("table", "latest", "--format=csv", "--results-dir", results)
    assert len(table.out.strip().splitlines()) == 2
    page = (results / "latest/report.html").read_text()
    assert "wrong answers at 150 MHz, hang at 187.5 MHz" in page and "NOT JUDGED at 3 of" in page


@pytest.mark.long
def test_fps_at_a_fixed_batch_follows_latency_and_interval(lab, harness):
    """The last batch is larger than the dataset."""
    own = open_lab(lab, simulation__latency_cycles=400_000)
    done = own.sweep("finn", "sim", batch=[1, 10, 100], repeats=2)
    assert done.passed and done.record.results == done.results
    names = ["batch1", "batch10", "batch100"]
    assert [r.variant for r in done.results] == [*names, *(f"{name}-2" for name in names)]
    for result in done.results:
        seconds = (400_000 + (result.batch - 1) * CYCLES) / 100e6 + 100e-6  # ten register calls
        assert result.fps == pytest.approx(result.settings.batch / seconds, rel=0.01)
        assert not result.fps_is_lower_bound
    log = (done.folder / "harness.log").read_text()
    assert [log.count(step) for step in ("logging in", "> flash ", "> store ")] == [1, 1, 2]
    assert "other clocks or batches" in harness("limits", done.folder).err


@pytest.mark.long
def test_boards_share_the_points_and_power_follows_the_clock(lab):
    lab.add(SECOND_BOARD)
    settings = {f"boards.{name}.power": ["onboard"] for name in ("sim", "b")}
    own = Lab(lab.path / "boards.toml", seconds=1, set=settings)
    done = own.sweep("finn", ["sim", "b"], clock_mhz=[50, 150], batch=[100, 300])
    assert done.passed and [r.board for r in done.results] == ["sim", "sim", "b", "b"]
    assert [r.idle_s > 0 for r in done.results] == [True, False, True, False]
    rises = [result.power["onboard"].rise_w for result in done.results]
    assert rises == pytest.approx([0.4, 0.4, 1.2, 1.2], abs=0.1)


@pytest.mark.long
def test_own_settings_are_held_to_every_limit_and_trouble_stays_with_its_point(lab):
    own = open_lab(lab, batch=16, limits__min_fps=5000)
    done = own.sweep("finn", "sim", batch=[16, 10**9, 32])
    assert [point.outcome for point in done.points] == ["failed", "error", "passed"]
    assert done.points[0].failure == "missed limit" and "cannot run" in done.points[1].message
    assert [result.batch for result in done.results] == [32] and not done.passed


@pytest.mark.long
def test_a_freeze_fails_its_own_point_only(lab):
    lab.write("boards.toml", (lab.path / "boards.toml").read_text().replace("power = []", SWITCHED))
    done = open_lab(lab, ["frozen"]).sweep("finn", "sim", batch=[4, 8])
    assert [(p.outcome, p.failure) for p in done.points] == [("failed", "freeze"), ("passed", None)]


SWITCHED = """power = []
power_cycle = { instrument = "psu", channel = 1 }
[instruments.psu]
simulated = true
profile = "rs-hmp"
"""


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_sweep_keeps_its_points(lab, number):
    arguments = "sweep", "finn", "--board=sim", "--clock-mhz=150,0.5,50", "--seconds=0"
    with lab.start_harness(*arguments) as running:
        running.wait_for("0.5MHz (simulated): latency")
        running.process.send_signal(number)
        run = lab.latest(running)
    assert (run.status, run.record["status"]) == (2, "interrupted")
    assert [point["outcome"] for point in run.record["points"]] == ["passed", *["not measured"] * 2]
    assert len(run.record["results"]) == 1 and (run.folder / "report.html").exists()
    assert "1 passed, 2 not measured" in run.text and "Traceback" not in run.text
    assert not [name for name in red_cases(run.junit) if "MHz" in name]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("finn --clock-mhz=50,fast", "cannot be '50,fast'"),
        ("finn --clock-mhz=nan", "`clock_mhz` cannot be nan"),
        ("finn --batch=0", "`batch` cannot be 0"),
        ("finn --repeats=0", "--repeats cannot be 0"),
        ("finn --repeats=99999999999999999999", "1,000 points"),
        ("fin", "The nearest is finn"),
        ("finn --find-max-clock", "go together"),
        ("finn --find-max-clock --up-to-mhz=-1", "cannot be -1"),
        ("finn --find-max-clock --up-to-mhz=200 --clock-mhz=50", "its own clocks"),
        ("finn dma --find-max-clock --up-to-mhz=200", "one design"),
    ],
)
def test_a_mistake_is_refused_before_a_run_is_made(lab, sweep, arguments, said):
    done = sweep("--board=sim", *arguments.split())
    assert done.status == 4 and said in done.err and not (lab.path / "results").exists()


def test_the_climb_finds_the_highest_clock_in_few_and_small_steps():
    draw, start = random.Random(0), 15
    for _ in range(500):
        limit, tried = draw.uniform(50, 320), list[int]()
        thorough_limit = limit * draw.choice([1, 0.9])

        def works(place, limit=limit, tried=tried):
            assert place <= max([start, *(p for p in tried if ZCU104_MHZ[p] <= limit)]) + 3
            tried.append(place)
            return ZCU104_MHZ[place] <= limit

        confirms = [mhz <= thorough_limit for mhz in ZCU104_MHZ]
        found = highest_working(len(ZCU104_MHZ), start, works, confirms.__getitem__)
        assert found == (sum(confirms) - 1 if any(confirms) else None)
        assert len(tried) == len(set(tried)) <= 8


def test_a_search_survives_the_hang_that_it_causes(lab, sweep):
    keys = ["simulation.fails_above_mhz=190", "timeout_s=0.3", "limits.max_mismatches=1000"]
    settings = [f"--set=designs.finn.{key}" for key in keys]
    options = "--find-max-clock", "--up-to-mhz=300", "--images=64", "--json"
    done = sweep("finn", "--board=sim", *options, *settings)
    shown = json.loads(done.out)
    assert (done.status, shown["max_clock_mhz"]) == (0, pytest.approx(187.498, abs=1e-3))
    steps = [(round(p["clock_mhz"]), p["failure"]) for p in shown["points"]]
    assert steps == [
        (100, None), (125, None), (167, None), (250, "hang"), (187, None),
        (214, "wrong answers"), (187, None),
    ]  # fmt: skip
    (search,) = shown["searches"]
    assert search["limited_by"] == "wrong answers" and "temperature" in search["caveat"]
    (entry,) = read_history(lab.path / "results").entries
    assert (entry.lineage.settings, entry.passed) == ("187.498MHz", True)


@pytest.mark.long
def test_a_search_probes_a_sample_and_stays_under_both_bounds(lab, monkeypatch):
    monkeypatch.setattr("harness.session.sweep.clock_search._PROBE_IMAGES", 50)
    done = open_lab(lab, images=None).find_max_clock("finn", "sim", up_to_mhz=120)
    assert done.max_clock_mhz == pytest.approx(115.38, abs=0.01)
    assert [result.images for result in done.record.results] == [50, 50, 300]
    assert done.record.searches[0].limited_by is None

    settings = {"boards.sim.power": ["onboard"], "designs.finn.limits.max_celsius": 47}
    own = Lab(lab.path / "boards.toml", seconds=1, set=settings)
    (search,) = own.find_max_clock("finn", "sim", up_to_mhz=300).record.searches
    assert search.limited_by == "too hot" and search.celsius <= 47


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "status", "outcome", "said"),
    [
        ("stuck-output-bit", "failed", "none works", "works at no clock from 99.999 down to"),
        ("slow-clock", "error", "error", "after its dividers were set"),
    ],
)
def test_a_search_without_a_result_is_red(lab, fault, status, outcome, said):
    done = open_lab(lab, [fault]).find_max_clock("finn", "sim", up_to_mhz=300)
    assert (done.record.status, done.record.searches[0].outcome) == (status, outcome)
    assert done.max_clock_mhz is None and said in done.record.tests[0].message
    assert all(entry.lineage.settings for entry in read_history(lab.path / "results").entries)


@needs_shared
def test_the_prediction_of_a_real_builds_slack(lab):
    report = (SAMPLES / "finn/zcu104_eeg_a/report/post_route_timing.rpt").read_text()
    lab.write("timing.rpt", report.replace("top_wrapper", STAND_IN_DESIGN))
    add_finn_build(lab, "eeg", built=datetime(2022, 1, 27, 20, 30))
    lab.add('reports = "timing.rpt"\n')
    search = planned_search("sim", Lab(lab.path / "boards.toml").design("eeg"), 100)
    assert (search.built_for_mhz, search.slack_ns) == (20, 37.177)
    assert search.predicted_mhz == pytest.approx(77.98, abs=0.01)


@pytest.mark.long
def test_the_simulator_spoils_more_as_the_clock_rises(lab):
    own = open_lab(lab, images=None, simulation__fails_above_mhz=124.99, compare__by="class")
    pixels, expected = own.pixels("finn"), own.golden("finn").classes
    with own.connect("sim") as board:
        accelerators = (board.flash("finn", clock_mhz=mhz) for mhz in (116, 125, 137, 150))
        wrong = [(each.classify(pixels) != expected).sum() for each in accelerators]
        assert 0 == wrong[0] < wrong[1] < wrong[2] < wrong[3]
        singles = board.flash("finn", clock_mhz=125).infer(pixels[:9], batch=1)
        assert (singles != own.golden("finn").scores[:9]).any()
