"""A design's Verilog under Verilator, held to the golden model score by score."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.board.batches import Answered
from harness.config.design import CompareConfig, DesignConfig
from harness.data.dataset import Dataset
from harness.errors import UsageError
from harness.golden.answers import Answers
from harness.measure.agreement import Agreement, Mismatch
from harness.timing import Timing
from harness.xnor.generated import compile_rtl
from harness.xnor.generation import unbuilt_design
from harness.xnor.rtl.probes import Departure, first_departure, replay
from harness.xnor.rtl.verilator import Model

_CYCLES_PER_TRANSFER = 1_000_000  # a few seconds
_FEWEST_PER_TRANSFER = 8


class Verification(NamedTuple):
    model: Model
    answers_checked: int
    mismatching: list[Mismatch]
    resets: int
    counted: Timing
    """The longest that were seen without stalls."""
    departure: Departure | None
    """Where the first mismatching image goes wrong."""


def choose_images(dataset: Dataset, count: int | None) -> Dataset:
    """Verilog is slow to simulate, so fewer images than classes will do."""
    if count is None or count >= len(dataset):
        return dataset
    if count >= len(np.unique(dataset.labels)):
        return dataset.subset(count)
    return dataset.select(np.linspace(0, len(dataset) - 1, count).astype(int).tolist())


def verify(
    name: str,
    config: DesignConfig,
    dataset: Dataset,
    *,
    stress: bool,
    waveform: Path | None,
    on_progress: Callable[[int], None],
) -> Verification:
    """Under `stress`, each transfer comes again with stalls, and a reset hits each stage's work.

    `waveform` gets the first mismatching image, or the first image if all are right.
    """
    if waveform:
        _require_writable(waveform)
    # However lenient the design is with a board, RTL is held to each of the model's own scores.
    exact = CompareConfig(fraction_bits=config.compare.fraction_bits)
    strict = config.model_copy(update={"golden": None, "compare": exact})
    design = unbuilt_design(name, strict, dataset)
    rtl, pixels = compile_rtl(design), design.golden.pixels(dataset)
    pipeline = rtl.blueprint.pipeline
    expected = Future[Answers]()
    expected.set_result(design.golden.reference.answers(dataset, pixels))
    agreement = Agreement(design, dataset, expected)
    size = max(_FEWEST_PER_TRANSFER, _CYCLES_PER_TRANSFER // pipeline.timing.interval)
    # The time between two answers takes two images, if need be the same one.
    order = np.resize(np.arange(len(dataset)), max(2, len(dataset)))
    transfers = np.array_split(order, -(-len(order) // size))
    interval = latency = resets = 0

    with closing(rtl.start()) as simulation:

        def run(images: NDArray[np.intp], stall_seed: int | None = None) -> list[int]:
            done = simulation.transfer(design.pack(pixels[images]), stall_seed=stall_seed)
            agreement.add(Answered(images, design.output.unpack(done.answers)))
            return list(map(int, done.cycles))

        for number, images in enumerate(transfers):
            cycles = run(images)
            interval, latency = max(interval, int(np.diff(cycles).max())), max(latency, cycles[0])
            if stress:
                run(images, stall_seed=number)
            on_progress(int(images[-1]) + 1)
        if stress:
            stages = np.array(pipeline.stage_cycles)
            enough_for_every_stage = design.pack(pixels[np.resize(order, len(stages))])
            for cycle in stages.cumsum() - np.random.RandomState(0).randint(stages - 1):
                simulation.interrupt(enough_for_every_stage, int(cycle))
                resets += 1
                run(order[[resets % len(order)]])
    checked, counted = int(agreement.answers.sum()), Timing(interval, latency)
    mismatching, departure = agreement.mismatches(), None
    if mismatching or waveform:
        image = mismatching[0].position if mismatching else 0
        frame = design.pack(pixels[[image]])
        replayed = replay(rtl.sources, rtl.blueprint, frame, waveform)
        if mismatching:
            outputs, golden = design.output.unpack(replayed.answer), expected.result()
            is_right = design.comparison.agrees(outputs, golden, np.array([image]))[0]
            values = design.input.unpack(frame).ravel()
            departure = first_departure(pipeline, values, replayed, is_right=bool(is_right))
    return Verification(rtl.model, checked, mismatching, resets, counted, departure)


def _require_writable(waveform: Path) -> None:
    """Verilator says nothing of a file that it cannot open, and the simulation comes first."""
    if waveform.suffix.lower() != ".vcd":
        raise UsageError(f"The waveform {waveform} would be a VCD file.", "End its name in .vcd.")
    try:
        waveform.open("ab").close()
    except OSError as error:
        raise UsageError(
            f"The waveform {waveform} cannot be written: {error.strerror}.", "Name another file."
        ) from error
