"""The link, and how busy the agent keeps a fast accelerator."""

import statistics
import subprocess
import time
from collections.abc import Iterator

from benchmarks.commands import ROOT, run_suites
from benchmarks.figure import Figure, at_least
from benchmarks.serving import served
from harness import Lab

_AT_ONCE = "--set=designs.finn.cycles_per_image=1"


def run(dataset: str) -> Iterator[Figure]:
    with served(_AT_ONCE) as board:
        settings = [option.removeprefix("--set=") for option in (board.options[1], _AT_ONCE)]
        lab, times = Lab(ROOT / "boards.toml", set=settings, dataset=dataset), []
        pixels = lab.pixels("finn")
        with lab.connect("served") as connected:
            accelerator = connected.flash("finn")
            accelerator.infer(pixels)  # from now on the board remembers these answers
            for _ in range(7):
                began = time.perf_counter()
                accelerator.infer(pixels, batch=1024)
                between = time.perf_counter()
                subprocess.run([*board.ssh, "cat >/dev/null"], input=pixels.tobytes(), check=True)
                times.append((between - began, time.perf_counter() - between))
    ours, openssh = (
        pixels.nbytes / 1e6 / statistics.median(each) for each in zip(*times, strict=True)
    )
    what = (
        f"images in and answers back {ours:.0f} MB/s, OpenSSH to the same server {openssh:.0f} MB/s"
    )
    yield at_least(what, ours / openssh, 1, "{:.2f} times")

    fast = ("--board=zcu104-01", "--design=finn", "--set=designs.finn.cycles_per_image=5000")
    (result,) = run_suites(dataset, "suites/test_throughput.py", *fast, "--seconds=10")[1].results
    later = result.windows[1:]
    busy = (
        sum(w.images for w in later)
        / (result.paced_fps or 1)
        / (later[-1].ended_s - later[0].began_s)
    )
    yield at_least("kept busy at 20,000 fps, after the first window", busy, 0.99, "{:.2%}")
