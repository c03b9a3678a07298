"""A binary layer's single faults, in the terms of the model file and of the generated Verilog."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.designs.design import Design
from harness.diagnose.model_layers import ModelLayer
from harness.record.result import Cause, Diagnosis, Location, MemoryPlace
from harness.xnor.binary import BinaryNetwork, SingleFaults
from harness.xnor.generated import memory_places

_MOST_SHOWN = 3
_MOST_STORED = 10_000


def describe(
    design: Design, layer: ModelLayer, number: int, found: SingleFaults
) -> Iterator[Diagnosis]:
    """`number` is the layer's place in the design's binary network."""
    if found.weights:
        yield _wrong_weight(design, layer, number, found.weights)
    if found.thresholds:
        yield _wrong_threshold(design, layer, number, found.thresholds)


def _wrong_weight(
    design: Design, layer: ModelLayer, number: int, weights: list[tuple[int, int]]
) -> Diagnosis:
    assert isinstance(design.golden.network, BinaryNetwork)
    columns, stored = design.golden.network.origins[number].columns, weights[:_MOST_STORED]
    location = layer.location(
        candidates=[layer.weight_index(channel, columns[place]) for channel, place in stored],
        channel=_only({channel for channel, _ in weights}),
        memories=_memories(design, number, stored),
    )
    names = [f"{location.tensor}{index}" for index in location.candidates]
    where = "" if location.channel is None else f", channel {location.channel}"
    what = f"one weight flipped in {layer.name}{where}"
    fix = "Compare that weight in the build's memory files with the model, and build again."
    return _diagnosis("wrong-weight", what, fix, location, names, len(weights))


def _wrong_threshold(
    design: Design, layer: ModelLayer, number: int, thresholds: dict[int, tuple[int, int]]
) -> Diagnosis:
    tensor = layer.thresholds_tensor()
    shape = layer.graph.shapes[tensor] if tensor else (len(layer.weights),)
    location = layer.location(
        tensor=tensor,
        candidates=[list(map(int, np.unravel_index(channel, shape))) for channel in thresholds],
        channel=_only(set(thresholds)),
        memories=_memories(design, number, [(channel, None) for channel in thresholds]),
    )
    names = [
        f"channel {channel}, off by {least:+}" + ("" if most == least else f" to {most:+}")
        for channel, (least, most) in thresholds.items()
    ]
    what = f"one wrong threshold in {layer.name}, counted in its dot product"
    fix = "Compare that threshold in the build with the model, and check how it is rounded."
    return _diagnosis("wrong-threshold", what, fix, location, names, len(names))


def _memories(
    design: Design, number: int, suspects: Sequence[tuple[int, int | None]]
) -> list[MemoryPlace]:
    return memory_places(design, number, suspects) if design.config.style else []


def _only(channels: set[int]) -> int | None:
    return min(channels) if len(channels) == 1 else None


def _diagnosis(
    cause: Cause, what: str, fix: str, location: Location, names: list[str], count: int
) -> Diagnosis:
    """`names` are those of the location's candidates, and `count` includes any that it omits."""
    if location.memories:
        names = [f"{name} ({place})" for name, place in zip(names, location.memories, strict=True)]
    evidence = f"{what}: {' or '.join(names[:_MOST_SHOWN])}"
    if count > _MOST_SHOWN:
        evidence += f", or one of {count - _MOST_SHOWN:,} others"
    if count > 1:
        fix += " More images may tell the candidates apart."
    return Diagnosis(cause=cause, evidence=evidence, fix=fix, location=location)
