"""`harness sweep` on the simulated board: its laws, its search and its overhead."""

import json
import random
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.commands import HARNESS, ROOT, CommandError
from benchmarks.figure import Figure, at_least, at_most
from benchmarks.made_up import BOARD, CLOCK_HZ, DESIGN, Shape, write_lab
from harness.record.folder import RunFolder
from harness.record.run import RunRecord

_CLOCKS = "50,75,100,125,150,200"
_BATCHES = ",".join(str(2**power) for power in range(11))
# FINN's DMAs take nine register calls to start and one to see the end, at a modelled 10 us each.
_DRIVER_S = 100e-6
_ZCU104_MHZ = [33.333 * 45 / divider for divider in range(5, 16)]


def _sweep(folder: Path, *arguments: str) -> tuple[dict[str, Any], RunRecord, float]:
    """Returns a green sweep's JSON, its record and its wall time."""
    with tempfile.TemporaryDirectory() as results:
        command = [HARNESS, "sweep", *arguments, "--json", f"--results-dir={results}"]
        began = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        wall_s = time.perf_counter() - began
        if done.returncode:
            raise CommandError(f"{command} ended with {done.returncode}:\n{done.stdout}")
        shown = json.loads(done.stdout)
        return shown, RunFolder(Path(shown["folder"])).read(), wall_s


def _made_up(shape: Shape, *arguments: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        write_lab(Path(folder), shape)
        return _sweep(Path(folder), DESIGN, f"--board={BOARD}", *arguments)[0]


def laws() -> Iterator[Figure]:
    for shape in (Shape(640, latency_s=0.003), Shape(20_000, latency_s=0.0005)):
        points = _made_up(shape, f"--clock-mhz={_CLOCKS}", "--seconds=1")["points"]
        errors = (p["fps"] * shape.cycles / (p["clock_mhz"] * 1e6) - 1 for p in points)
        what = f"{shape.fps:,} fps at 100 MHz"
        yield at_most(f"{what}, against the clock", max(map(abs, errors)), 0.01, "{:.3%}")

        points = _made_up(shape, f"--batch={_BATCHES}", "--seconds=1")["points"]
        latency_s = (shape.latency_s or 0) * 100e6 / CLOCK_HZ
        errors = (
            p["fps"] / p["batch"] * (_DRIVER_S + latency_s + (p["batch"] - 1) / shape.true_fps) - 1
            for p in points
        )
        yield at_most(f"{what}, over batches of 1 to 1,024", max(map(abs, errors)), 0.02, "{:.3%}")


def searches() -> Iterator[Figure]:
    draw, right, probes = random.Random(0), 0, []
    for limit in (draw.uniform(low, low + 10) for low in range(100, 300, 10)):
        keys = f"simulation.fails_above_mhz={limit}", "timeout_s=0.5"
        settings = (f"--set=designs.{DESIGN}.{key}" for key in keys)
        options = "--find-max-clock", "--up-to-mhz=300", "--seconds=0"
        shown = _made_up(Shape(2000), *options, *settings)
        expected = max(mhz for mhz in _ZCU104_MHZ if mhz <= limit)
        right += abs(shown["max_clock_mhz"] - expected) < 0.001
        probes.append(len(shown["points"]) - 1)
    yield at_least("searches of 20 that find the highest makeable clock", right, 20, "{}")
    yield at_most("most measurements beside the confirmation", max(probes), 8, "{}")


def overhead(dataset: str) -> Iterator[Figure]:
    """The first sweep warms the caches."""
    common = "finn", "--board=zcu104-01", f"--dataset={dataset}"
    _sweep(ROOT, *common, "--clock-mhz=300", "--seconds=1")
    _, record, wall_s = _sweep(ROOT, *common, "--clock-mhz=100,125,150,200", "--batch=16,256,1024")
    measuring_s = sum(result.busy_s + result.idle_s for result in record.results)
    what = f"{len(record.results)} points in {wall_s:.0f} s, over their busy_s + idle_s"
    yield at_most(what, wall_s / measuring_s, 1.1, "{:.3f}")


def run(dataset: str) -> Iterator[Figure]:
    yield from laws()
    yield from searches()
    yield from overhead(dataset)
