"""fps against the simulated fabric's true rate. The board's clock makes these hold on any host."""

import random
import re

import numpy as np
import pytest

from benchmarks.made_up import BOARD, DESIGN, Shape, board_for, write_lab
from harness.designs.stand_in import axi_dma
from tests.board.test_drivers import write_axi_build

SPEED = "suites/test_throughput.py"


def drawn(seed):
    draw = random.Random(seed)
    fps = 10 ** draw.uniform(1.5, 6)
    size = min(10 ** draw.uniform(1.875, 5.17), 1e9 / fps)
    latency_s = draw.choice([None, 10 ** draw.uniform(-4, -1)])
    kind = draw.choice(["finn", "axi-dma"])
    return Shape(fps, round(size), latency_s, images=draw.randint(1, 60), kind=kind)


@pytest.fixture
def run(lab):
    def run(shape, *settings, seconds=1, suites=(SPEED,), board=()):
        write_lab(lab.path, shape)
        options = [f"--set=designs.{DESIGN}.{setting}" for setting in settings]
        options += [f"--set=boards.{BOARD}.{setting}" for setting in board]
        run = lab.pytest(*suites, "--board", BOARD, "--seconds", seconds, *options)
        return run, run.result(DESIGN)

    return run


def outcome(run, test):
    return run.outcomes[f"{test}[{BOARD}/{DESIGN}]"]


def message(run, test):
    return run.message(f"{test}[{BOARD}/{DESIGN}]")


@pytest.mark.parametrize(
    "shape", [*map(drawn, range(5)), Shape(5000, 150_528, 0.1, images=9)], ids=str
)
def test_any_shape_and_speed(tmp_path, shape):
    with board_for(tmp_path, shape) as board:
        result = board.flash(DESIGN).measure(seconds=0.5).result
    assert 0.99 * shape.true_fps < result.fps <= shape.true_fps
    assert result.paced_fps == pytest.approx(shape.true_fps)
    latency_ms = 1e3 * max(shape.latency_s or 0, 1 / shape.true_fps)
    assert latency_ms < result.latency_ms.p50 < latency_ms + 0.15
    assert np.ptp([window.timed_s for window in result.windows]) < 1e-6
    assert result.mismatches == 0


def test_copying_the_inputs_is_not_timed(run):
    run, result = run(Shape(1e6, 784), "limits.min_fps=990000")
    assert (run.status, result["fps_is_lower_bound"], result["bottleneck"]) == (0, False, None)
    assert result["fps"] == pytest.approx(1e6, rel=0.002)
    assert result["answers_checked"] > 990_000 and result["busy_share"] > 0.99


def test_sending_the_answers_is_not_timed(run):
    shape = Shape(1e6, 75, outputs=44, images=50_000)
    run, result = run(shape, "limits.min_fps=990000", board=["simulator.link_mb_s=40"])
    assert (run.status, result["fps_is_lower_bound"], result["bottleneck"]) == (0, False, None)
    assert result["fps"] == pytest.approx(1e6, rel=0.002)
    assert result["fps_end_to_end"] < 40e6 / 88


def test_latency_is_not_taken_for_the_interval(run):
    run, result = run(Shape(455, latency_s=0.045, images=1), "limits.min_fps=450", seconds=2)
    assert (run.status, result["fps"]) == (0, pytest.approx(455, rel=0.002))
    batch_s = 0.045 + (result["batch"] - 1) / 455
    assert result["fps_sustained"] == pytest.approx(result["batch"] / batch_s, rel=0.025)
    assert f"sustain {result['fps_sustained']:.1f} fps" in run.text
    assert f"({result['fps_sustained']:.1f})" in run.text
    assert result["bottleneck"] == "short run"


def test_a_transfer_for_each_image_gives_a_rate_that_the_driver_can_follow(run):
    shape = Shape(10_000, kind="axi-dma")
    run, result = run(shape, "stream.tlast=image", "limits.min_fps=9900")
    assert (run.status, result["fps"]) == (0, pytest.approx(10_000, rel=0.005))


@pytest.mark.long
def test_a_transfer_for_each_image_that_costs_the_design_nothing_hides_no_verdict(run):
    run, result = run(
        Shape(5000, kind="axi-dma"),
        *("stream.tlast=image", "limits={min_fps=5100, max_rise_watts=0.85}"),
        suites=(SPEED, "suites/test_power.py"),
        board=['power=["onboard"]'],
    )
    assert (result["fps_is_lower_bound"], result["busy_share"] > 0.99) == (False, True)
    assert (outcome(run, "test_fps"), outcome(run, "test_rise_over_idle")) == ("failed", "passed")


@pytest.mark.long
def test_memory_for_one_image_is_named(run):
    shape = Shape(100, 150_528, images=5)
    run, result = run(shape, "limits.min_fps=500", seconds=0, board=["simulator.cma_mib=2"])
    assert (result["batch"], result["fps_is_lower_bound"]) == (1, True)
    assert "the bottleneck is the largest batch" in message(run, "test_fps")


@pytest.mark.parametrize(
    ("limit", "verdict"), [pytest.param(9000, "passed", marks=pytest.mark.long), (50_000, "error")]
)
def test_where_the_driver_is_the_limit_fps_is_a_lower_bound(run, limit, verdict):
    shape = Shape(100_000, kind="axi-dma")
    run, result = run(shape, "stream.tlast=image", f"limits.min_fps={limit}", seconds=0.3)
    assert (result["fps_is_lower_bound"], result["bottleneck"]) == (True, "driver")
    assert outcome(run, "test_fps") == verdict
    assert f">={result['fps']:,.1f}" in run.text and "fps is a lower bound" in run.text
    assert 'lower_bound="true"' in (run.folder / "metrics.txt").read_text()
    assert "fps is a lower bound" in (run.folder / "report.html").read_text()
    assert "fps is a lower bound" in run.junit.findtext(".//system-out")
    if verdict == "error":
        assert "the bottleneck is the harness's driver" in message(run, "test_fps")


@pytest.mark.long
def test_a_dma_that_takes_one_image_at_a_time_is_kept_fed(lab, run):
    build = write_axi_build(lab, axi_dma(8, 16, length_bits=14))
    _, result = run(Shape(500, 12_288, 0.01, kind="axi-dma"), build)
    assert result["fps"] == pytest.approx(500, rel=0.002)


def test_a_design_that_throttles_fails_in_its_slow_windows(run):
    shape = Shape(1000, images=500)
    run, result = run(shape, "limits.min_fps=120", seconds=0, board=['faults=["throttling"]'])
    slow = [window for window in result["windows"] if window["fps"] < 120]
    assert result["fps"] > 120 and [w["fps"] for w in slow] == pytest.approx([100] * 4, rel=0.015)
    assert outcome(run, "test_fps") == "failed"
    name = f"window 5 ({slow[-1]['began_s']:.1f} to {slow[-1]['ended_s']:.1f} s)"
    assert f"{name}: throughput is {slow[-1]['fps']:.1f} fps" in message(run, "test_fps")
    assert "window 1" not in message(run, "test_fps") and "speed is uneven" in run.text


SLEEPER = """
import time

class Driver:
    {more}

    def __init__(self, overlay):
        pass

    def infer(self, images):
        time.sleep({seconds})
        return images[:, :10]
"""


@pytest.fixture
def driven(lab, run):
    def driven(source, *settings, images=1000, **options):
        lab.write("driver.py", source)
        shape = Shape(1e6, images=images, kind="python")
        return run(shape, "driver=driver.py:Driver", *settings, **options)

    return driven


def test_windows_hold_equal_time_so_a_slow_stretch_counts_in_full(driven):
    """1,000 fps, and a tenth of it for 77% of the time."""
    more = "max_batch = 50\n    streamed = 0"
    source = SLEEPER.format(more=more, seconds="len(images) / (100 if self.is_slow else 1000)")
    source = source.replace(
        "        time.sleep",
        "        self.streamed += len(images) == 50\n"
        "        self.is_slow = self.streamed > 16\n        time.sleep",
    )
    # The trial batches end with one of 50, so 15 of the pass's 20 are fast, which gives 307.7 fps.
    run, result = driven(source, "limits.min_fps=900", seconds=0)
    images = sum(window["images"] for window in result["windows"])  # a loop may add a slow batch
    seconds = 0.75 + (images - 750) / 100
    assert images >= 1000 and result["fps"] == pytest.approx(images / seconds, rel=0.02)
    assert [w["timed_s"] for w in result["windows"]] == pytest.approx([seconds / 5] * 5, rel=0.05)
    assert outcome(run, "test_fps") == "failed"


@pytest.mark.long
def test_a_python_drivers_cost_for_each_call_is_the_designs(driven):
    source = SLEEPER.format(more="max_batch = 4", seconds=0.02)
    run, result = driven(source, "limits.min_fps=300", images=100, seconds=0)
    assert result["fps"] == pytest.approx(200, rel=0.05) and not result["fps_is_lower_bound"]
    assert outcome(run, "test_fps") == "failed"


@pytest.mark.long
def test_a_python_driver_that_works_in_steps_is_not_flattered(driven):
    source = SLEEPER.format(more="", seconds="0.1 * -(-len(images) // 100)")
    run, result = driven(source, "limits.min_fps=1050", images=50, seconds=1)
    assert result["fps"] <= 1000 and outcome(run, "test_fps") != "passed"
    assert result["latency_ms"]["samples"] <= 30


@pytest.mark.long
def test_a_python_driver_may_wait_as_pynqs_interrupts_do(driven):
    waiting = "asyncio.get_event_loop().run_until_complete(asyncio.sleep(0.5))"
    source = SLEEPER.format(more="max_batch = 1", seconds=0).replace("time.sleep(0)", waiting)
    run, result = driven(f"import asyncio{source}", images=1, seconds=0)
    assert (run.status, run.record["retries"]) == (0, []) and result["latency_ms"]["p50"] >= 500


@pytest.mark.long
def test_a_python_drivers_cpu_time_costs_twelve_times_as_much(driven):
    source = SLEEPER.format(more="max_batch = 1", seconds=0).replace(
        "time.sleep(0)",
        "end = time.thread_time() + 0.002\n        while time.thread_time() < end: pass",
    )
    _, result = driven(source, images=20, seconds=0)
    assert result["latency_ms"]["p50"] == pytest.approx(24, rel=0.1)


def test_end_to_end_counts_only_what_crossed_the_link(run):
    shape = Shape(18_000, 1000, images=8000)
    _, result = run(shape, seconds=2, board=["simulator.link_mb_s=4"])
    assert result["fps"] == pytest.approx(shape.true_fps, rel=0.001)
    assert 3200 < result["fps_end_to_end"] < 4100
    assert result["busy_share"] > 0.99


def test_the_clock_is_read_after_the_setup_hook(lab, run):
    lab.write("hooks.py", "import pynq\ndef go(overlay):\n    pynq.Clocks.fclk0_mhz = 75\n")
    run, result = run(Shape(1000), "setup=hooks.py:go", "limits.min_fps=8000")
    assert result["clock_mhz"] == pytest.approx(75, rel=1e-4)
    assert result["fps"] == pytest.approx(750, rel=0.001)
    assert "at 75 MHz an image took 100,0" in message(run, "test_fps")


def test_a_power_limit_never_passes_on_a_mostly_idle_accelerator(run):
    limits = "limits={max_watts=16, max_rise_watts=2, max_mj_per_image=99, max_celsius=85}"
    run, result = run(
        Shape(1e6, 3072, 0.1), limits, suites=["suites/test_power.py"], board=['power=["onboard"]']
    )
    assert result["busy_share"] == pytest.approx(0.09, abs=0.01)  # 11 ms of work, and 100 of fill
    for test in ("test_power", "test_rise_over_idle", "test_energy", "test_temperature"):
        assert outcome(run, test) == "error"
        assert "the bottleneck is the largest batch" in message(run, test)


@pytest.mark.long
def test_half_an_image_a_second(run):
    suites = (SPEED, "suites/test_stability.py")
    run, result = run(Shape(0.5, images=10), "timeout_s=1", seconds=0, suites=suites)
    assert (run.status, result["fps"]) == (0, pytest.approx(0.5, rel=0.001))
    assert result["latency_ms"] == pytest.approx({"p50": 2000, "p90": 2000, "samples": 5}, rel=1e-3)
    assert result["busy_s"] == pytest.approx(6 + 10 + 20, rel=0.01)
    for stage in ("streaming", "inferring"):
        assert re.search(rf"{stage}, \d+/\d+ images", run.text)
