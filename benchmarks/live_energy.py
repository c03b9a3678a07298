"""Energy against the simulated board's true draw, with 3 W bursts, over SSH and pyvisa."""

from collections.abc import Iterator
from contextlib import closing

from benchmarks.commands import ROOT
from benchmarks.figure import Figure, at_most
from harness import Lab
from harness.board.flashed import FlashedDesign
from harness.measure.agreement import Agreement
from harness.measure.energy import power_figures
from harness.measure.meters import meters_of
from harness.measure.phases import run_phases
from harness.record.run import DEFAULT_SECONDS
from harness.session.lease import BoardLease
from harness.sim.describe import describe
from harness.sim.draw import BUSY_RISE_W, IDLE_W, burst_joules

_BOARD, _DESIGN = "zcu104-02", "finn"
_TARGETS = {"onboard": 0.005, "psu": 0.01}


def run(dataset: str) -> Iterator[Figure]:
    """Through the library, because a record does not keep the board's own time."""
    bursts = f'boards.{_BOARD}.faults=["power-bursts"]'
    lab = Lab(ROOT / "boards.toml", set=bursts, dataset=dataset)
    design, pixels = lab.design(_DESIGN), lab.pixels(_DESIGN)
    answers = lab.golden(_DESIGN).answers
    with closing(BoardLease(lab.config, _BOARD, 0, print)) as lease:
        board = lease.connect()
        assert lease.simulator
        lease.simulator.teach(describe(design, lambda: (pixels, answers.result())))
        meters = meters_of(lab.config, board, lease.simulated_instruments)
        accelerator, agreement = (
            FlashedDesign(board, design),
            Agreement(design, lab.dataset, answers),
        )
        phases = run_phases(accelerator, pixels, DEFAULT_SECONDS, agreement, meters, lambda _: None)
    load = phases.load
    rise_w = BUSY_RISE_W + sum(map(burst_joules, load.began, load.ended)) / load.seconds
    for meter in meters:
        assert phases.idle
        power = power_figures(meter.reading(), phases.idle, load)
        error = abs(power.load_w / (IDLE_W + rise_w) - 1)
        yield at_most(f"{meter.name}: energy error", error, _TARGETS[meter.name], "{:.2%}")
        yield at_most(
            f"{meter.name}: error of the rise", abs(power.rise_w / rise_w - 1), 0.1, "{:.1%}"
        )
