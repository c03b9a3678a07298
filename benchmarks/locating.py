"""Seeded faults in three binary networks: how often, and how soon, the diagnosis names them.

Each simulated board's answers come from the XNOR engine with the changed weights. Times are CPU
seconds, which a busy host does not stretch, and a search that takes too many of them is a miss.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.commands import ROOT
from benchmarks.figure import Figure, at_least, at_most
from harness.config.lab import LabConfig
from harness.data.choose import open_dataset
from harness.data.dataset import Dataset
from harness.data.layout import arrange
from harness.designs.prepare import prepare_design
from harness.diagnose.agreement import explain_mismatches
from harness.diagnose.case import Case
from harness.diagnose.model_layers import layers_of
from harness.record.result import Diagnosis
from harness.session.diagnosis import PATIENCE_S
from harness.xnor.binary import BinaryNetwork, open_engine

_SAMPLE_MODEL = "W1A1_MODEL"
"""The variable that names a third network, with inputs from 0 to 1 and no CLAHE."""
_SEED, _FLIPS, _FEW_IMAGES = 2104, 100, 430
_FAR_DEADLINE_S = 600


class Flip(NamedTuple):
    layer: int
    channel: int
    weight: int


class Outcome(NamedTuple):
    causes: list[Diagnosis]
    cpu_seconds: float


class Subject:
    """A design with a dataset, whose board's answers can be made up."""

    def __init__(self, name: str, settings: list[str], dataset: Dataset) -> None:
        lab = LabConfig(ROOT / "boards.toml", [f"designs.{name}.{each}" for each in settings])
        self.dataset, self.design = dataset, prepare_design(name, lab.design(name), dataset)
        self.others = {each: lab.design(each) for each in lab.design_names if each != name}
        golden = self.design.golden
        assert golden.model and isinstance(golden.network, BinaryNetwork)
        self.pixels, self.network = golden.pixels(dataset), golden.network
        self.expected = golden.reference.answers(dataset, self.pixels)
        self.layers = layers_of(golden.model.graph, golden.reference.inputs)
        inputs = arrange(self.pixels, golden.model.input_shape)
        assert inputs is not None
        self.inputs = inputs

    def draw(self, random: np.random.RandomState, layer: int) -> Flip:
        chosen = self.network.layers[layer]
        return Flip(layer, random.randint(chosen.filters), random.randint(chosen.fan_in))

    def outputs_with(self, *flips: Flip) -> NDArray[Any]:
        layers = list(self.network.layers)
        for layer, channel, weight in flips:
            weights = layers[layer].weights.copy()
            weights[channel].flat[weight] *= -1
            layers[layer] = replace(layers[layer], weights=weights)
        dots = open_engine(replace(self.network, layers=tuple(layers))).dot_products(self.inputs)
        answers = self.design.golden.reference.of_dot_products(dots)
        return self.design.comparison.as_outputs(answers)

    def wrong(self, outputs: NDArray[Any]) -> NDArray[np.intp]:
        images = np.arange(len(outputs))
        return images[~self.design.comparison.agrees(outputs, self.expected, images)]

    def diagnose(self, outputs: NDArray[Any]) -> Outcome:
        began = time.process_time()
        given = self.design, self.dataset, self.pixels, self.expected, outputs
        case = Case(*given, self.wrong(outputs), time.monotonic() + _FAR_DEADLINE_S)
        causes = explain_mismatches(case, self.others, None).causes
        return Outcome(causes, time.process_time() - began)

    def index_of(self, flip: Flip) -> list[int]:
        column = self.network.origins[flip.layer].columns[flip.weight]
        return self.layers[flip.layer].weight_index(flip.channel, column)


def subjects_for(dataset: Dataset) -> list[Subject]:
    designs: list[tuple[str, list[str]]] = [("custom", []), ("finn", [])]
    if model := os.environ.get(_SAMPLE_MODEL):
        settings = [f"model={Path(model).absolute()}", "preprocess=none"]
        designs.append(("custom", [*settings, "input_range=[0, 1]"]))
    return [Subject(name, settings, dataset) for name, settings in designs]


def single_flips(subjects: list[Subject], seed: int, count: int) -> Iterator[Figure]:
    random, images = np.random.RandomState(seed), len(subjects[0].dataset)
    places = [(each, layer) for each in subjects for layer in range(len(each.layers))]
    outcomes, hits, right_layers, wrong_layers = [], 0, 0, 0
    for turn in range(count):
        subject, layer = places[turn % len(places)]
        flip = subject.draw(random, layer)
        if not len(subject.wrong(outputs := subject.outputs_with(flip))):
            continue
        outcomes.append(outcome := subject.diagnose(outputs))
        named = {each.location.layer for each in outcome.causes if each.location}
        wrong_layers += bool(named - {subject.layers[layer].name})
        right_layers += named == {subject.layers[layer].name}
        first = outcome.causes[0]
        if first.cause == "wrong-weight" and first.location and outcome.cpu_seconds <= PATIENCE_S:
            candidates = first.location.candidates
            hits += len(candidates) <= 3 and subject.index_of(flip) in candidates
    what = f"{len(subjects)} networks, {images:,} images: {len(outcomes)} of {count} flips show"
    figure = at_least(f"{what}, and are among 3 candidates", hits / len(outcomes), 0.95, "{:.1%}")
    yield figure if images > _FEW_IMAGES else Figure(figure.what, figure.measured)
    yield Figure("the right layer is named", f"{right_layers} times")
    yield at_most("a wrong layer is named", wrong_layers, 0, "{} times")
    cpu = [each.cpu_seconds for each in outcomes]
    what = f"the longest diagnosis, beside a median of {np.median(cpu):.1f} s"
    yield at_most(what, max(cpu), 20, "{:.1f} s")


def other_faults(subjects: list[Subject], seed: int, count: int) -> Iterator[Figure]:
    """Two flips that each show beside the other, and some images with another image's answer."""
    random, outcomes = np.random.RandomState(seed), list[Outcome]()
    while len(outcomes) < count:
        subject = subjects[len(outcomes) // 2 % len(subjects)]
        flips = [subject.draw(random, random.randint(len(subject.layers))) for _ in range(2)]
        both = subject.outputs_with(*flips)
        if any(np.array_equal(both, subject.outputs_with(flip)) for flip in flips):
            continue
        spoiled = subject.outputs_with()
        images = random.choice(len(spoiled), random.randint(2, 50), replace=False)
        spoiled[images] = spoiled[np.roll(images, 1)]
        outcomes += [subject.diagnose(both), subject.diagnose(spoiled)]
    named = sum(any(each.location for each in outcome.causes) for outcome in outcomes)
    yield at_most(f"of {count} double flips and random answers, located", named, 0, "{}")


def run(dataset: str) -> Iterator[Figure]:
    whole = open_dataset(dataset, synthetic_by_default=False)
    for images in (whole, whole.subset(_FEW_IMAGES)):
        subjects = subjects_for(images)
        yield from single_flips(subjects, _SEED, _FLIPS)
        yield from other_faults(subjects, _SEED, 12)
