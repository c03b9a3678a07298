"""A design's accuracy on the host, with no board."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.data.dataset import Dataset
from harness.designs.host_side import HostSide, host_side
from harness.errors import UsageError
from harness.golden.answers import classes_of
from harness.golden.last_layer import find_last_layer
from harness.golden.sources import FileReference
from harness.xnor.binary import BinaryNetwork, open_engine

Engine = Literal["golden", "xnor"]
Classify = Callable[[NDArray[Any]], NDArray[np.int64]]

_TIMED_BESIDE_CACHE = 512


class Evaluation(NamedTuple):
    images: int
    correct: int | None
    accuracy: float | None
    images_per_s: float | None
    """The engine alone. None for a file of expected outputs, which has no engine."""
    timed_images: int


def evaluate(config: DesignConfig, dataset: Dataset, engine: Engine, *, cache: bool) -> Evaluation:
    golden = host_side(config, dataset)
    pixels, classify = golden.pixels(dataset, cache=cache), classifier(golden, engine)
    is_file = engine == "golden" and isinstance(golden.reference, FileReference)
    looks_up = is_file or (cache and engine == "golden")
    # An answer from the cache says nothing of speed, so then a part of the set is run for that.
    timed = pixels[:0] if is_file else pixels[:_TIMED_BESIDE_CACHE] if looks_up else pixels
    rate = None
    if len(timed):
        classify(timed[:1])
        started = time.perf_counter()
        classes = classify(timed)
        rate = len(timed) / (time.perf_counter() - started)
    if looks_up:
        classes = golden.reference.answers(dataset, pixels).classes
    if not golden.classifies:
        return Evaluation(len(dataset), None, None, rate, len(timed))
    correct = int((classes == dataset.labels).sum()) if dataset.labelled else None
    return Evaluation(len(dataset), correct, dataset.accuracy_of(classes), rate, len(timed))


def classifier(golden: HostSide, engine: Engine) -> Classify:
    if engine == "golden":
        return lambda pixels: golden.reference.infer(pixels).classes
    if not isinstance(golden.network, BinaryNetwork):
        raise UsageError(
            f"The XNOR engine cannot run this model: {golden.network}.", "Use --engine golden."
        )
    assert golden.model is not None
    last = find_last_layer(golden.model.graph)
    assert last is not None
    # It reads the images as they lie, which saves a pass over them.
    order = golden.places_in_image(golden.model.input_shape)[golden.network.input_order]
    xnor, threads = open_engine(replace(golden.network, input_order=order)), os.cpu_count() or 1
    return lambda pixels: classes_of(last.dot_to_scores(xnor.dot_products(pixels, threads=threads)))
