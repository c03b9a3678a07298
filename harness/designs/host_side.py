"""The half of a design that needs no hardware: preprocessing, model and golden reference."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.cache import content_key
from harness.config.design import DesignConfig
from harness.config.values import Hook
from harness.data.dataset import Dataset, Original, Preprocess
from harness.data.layout import InputScale, arrange, image_shape_of
from harness.data.preprocess import UserPreprocess, built_in_for
from harness.data.room import fitting_in_memory
from harness.designs.kinds import kind_of
from harness.designs.kinds.base import Kind
from harness.designs.output_units import declared_units, implied_units, is_classifier
from harness.designs.packing import DataType
from harness.errors import Problems, UsageError
from harness.golden.answers import Answers, Units
from harness.golden.model import OnnxModel
from harness.golden.reference import Reference
from harness.golden.sources import open_reference
from harness.usercode import host_function
from harness.xnor.binary import BinaryNetwork, NotBinaryError, network_of

PIXEL_RANGE = (0.0, 255.0)


@dataclass(frozen=True, eq=False)
class HostSide:
    model: OnnxModel | None
    preprocess: Preprocess
    input_type: DataType
    reference: Reference
    image_shape: tuple[int, ...]
    """The shape of one image after preprocessing."""
    probe: Answers
    """The answers to a few images, which show how many scores there are."""
    sample_hashes: dict[str, str]
    """Of what the user's uncached functions gave for those images.

    No hash of a file shows that such a function has read new weights, so the record has these.
    """
    classifies: bool

    @cached_property
    def network(self) -> BinaryNetwork | NotBinaryError:
        """The model as the XNOR engine takes it, or why it cannot."""
        return network_of(self.model, self.reference.inputs)

    def pixels(self, dataset: Dataset, *, cache: bool = True) -> NDArray[Any]:
        """What the board gets for each image."""
        pixels = dataset.pixels(self.preprocess, cache=cache)
        with fitting_in_memory(f"The dataset {dataset.name}"):
            require_fit(self.input_type, pixels, dataset.names)
        return pixels

    def image_places(self, stream_shape: Sequence[int]) -> NDArray[np.intp]:
        """For each value of a preprocessed image, its place in the stream; shaped like it."""
        return self.places_in_image(stream_shape).argsort().reshape(self.image_shape)

    def model_places(self, stream_shape: Sequence[int]) -> NDArray[np.intp]:
        """For each value of the model's flattened input, its place in the stream."""
        assert self.model is not None
        return self.image_places(stream_shape).take(self.places_in_image(self.model.input_shape))

    def places_in_image(self, shape: Sequence[int]) -> NDArray[np.intp]:
        """For each value of an image that is arranged as `shape`, its place in the image."""
        image = np.arange(math.prod(self.image_shape)).reshape(1, *self.image_shape)
        arranged = arrange(image, shape)
        assert arranged is not None
        return arranged.ravel()


@dataclass(frozen=True)
class _Converted:
    """An accelerator with float or fixed-point input takes its model's values, in that type."""

    inner: Preprocess
    convert: Callable[[NDArray[Any]], NDArray[Any]]
    """Its repr has to say all that it does."""
    dtype: np.dtype[Any]

    @property
    def threads(self) -> int:
        return self.inner.threads

    @property
    def key(self) -> str:
        return content_key(self.inner.key, repr(self.convert))

    @property
    def cacheable(self) -> bool:
        return self.inner.cacheable

    @property
    def sha256(self) -> str:
        return content_key(self.inner.sha256, repr(self.convert))

    def __call__(self, originals: Sequence[Original]) -> Sequence[NDArray[Any]]:
        return [self.convert(image).astype(self.dtype) for image in self.inner(originals)]


def host_side(config: DesignConfig, dataset: Dataset) -> HostSide:
    """For work with no board, in which the model may use every core."""
    return open_host_side(kind_of(config), dataset, threads=0)


def open_host_side(kind: Kind[Any], dataset: Dataset, *, threads: int) -> HostSide:
    config, problems, model, declared = kind.config, Problems(), None, None
    with problems.gathering():
        declared = kind.declared_formats()
    with problems.gathering():
        input_type = declared.input.type if declared else DataType.named(config.stream.input)
    with problems.gathering():
        output_type = declared.output.type if declared else DataType.named(config.stream.output)
    with problems.gathering():
        model = OnnxModel(config.model) if config.model else None
    with problems.gathering():
        wanted = model.input_shape if model else declared.input.shape if declared else None
        preprocess = _preprocess(
            config, dataset, None if wanted is None else image_shape_of(wanted)
        )
    if problems and config.golden:
        with problems.gathering():  # only so that its own mistakes are listed with the others
            open_reference(config, model, InputScale(PIXEL_RANGE, PIXEL_RANGE), Units(), threads=1)
    problems.raise_any()

    board_range = (input_type.lowest, input_type.highest)
    if input_type.is_real and config.input_range and not isinstance(config.preprocess, Hook):
        scale = InputScale(PIXEL_RANGE, config.input_range)
        preprocess = _Converted(preprocess, scale, np.dtype(np.float32))
    model_range = board_range if input_type.is_float else config.input_range or board_range
    if fixed := input_type.fixed:
        preprocess = _Converted(preprocess, input_type.encode, input_type.container)
        model_range = (fixed.lowest * fixed.step, fixed.highest * fixed.step)
    inputs = InputScale(board_range, model_range)
    units = declared_units(config, output_type, kind.binary_scores, dataset)
    reference = open_reference(config, model, inputs, units, threads=threads)

    few = dataset.select(dataset.probes())
    pixels = few.pixels(preprocess, cache=False)
    with problems.gathering():
        require_fit(input_type, pixels, few.names)
    with problems.gathering():
        probe = reference.probe(dataset, pixels)
        if (implied := implied_units(reference, probe, output_type, declared)) != units:
            reference = reference.in_units(implied)
            probe = reference.probe(dataset, pixels)
        if classifies := is_classifier(config, reference, probe, dataset):
            _require_scores_for_classes(reference, probe, dataset)
    problems.raise_any()
    samples = {}
    if not preprocess.cacheable:
        samples["preprocess sample"] = content_key(pixels)
    if not reference.cacheable:
        answers = probe.classes if probe.scores is None else probe.scores
        samples["golden sample"] = content_key(answers)
    return HostSide(
        model, preprocess, input_type, reference, pixels.shape[1:], probe, samples, classifies
    )


def require_fit(input_type: DataType, pixels: NDArray[Any], names: Sequence[str]) -> None:
    if misfit := input_type.first_misfit(pixels):
        raise UsageError(
            f"After preprocessing, {names[misfit[0]]} has the value {pixels[misfit]}, "
            f"which the accelerator's input type {input_type.name} cannot hold.",
            "Give the design a `preprocess` function that returns values of that type.",
        )


def _preprocess(
    config: DesignConfig, dataset: Dataset, shape: tuple[int, ...] | None
) -> Preprocess:
    if isinstance(config.preprocess, Hook):
        return UserPreprocess(host_function(config.preprocess, config))
    with fitting_in_memory(f"The dataset {dataset.name}"):
        first = dataset.original(0)
        return built_in_for(first, shape, config.image_size, clahe=config.preprocess == "clahe-y")


def _require_scores_for_classes(reference: Reference, probe: Answers, dataset: Dataset) -> None:
    if probe.scores is not None and max(2, probe.scores.shape[1]) < len(dataset.class_names):
        raise UsageError(
            f"{reference.label} gives {probe.scores.shape[1]} scores, "
            f"and {dataset.name} has {len(dataset.class_names)} classes.",
            "Name the dataset that it was made for, or set `classifies = false`.",
        )
