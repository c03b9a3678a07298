"""A binary layer's single faults, in the terms of the model file and of the generated Verilog."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.designs.design import Design
from harness.diagnose.model_layers import ModelLayer
from harness.record.result import Diagnosis, MemoryPlace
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
    return Diagnosis(
        cause="wrong-weight",
        evidence=f"one weight flipped in {layer.name}{where}: "
        + _listed(names, location.memories, len(weights)),
        fix="Compare that weight in the build's memory files with the model, and build again."
        + _advice(len(weights)),
        location=location,
    )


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
    return Diagnosis(
        cause="wrong-threshold",
        evidence=f"one wrong threshold in {layer.name}, counted in its dot product: "
        + _listed(names, location.memories, len(names)),
        fix="Compare that threshold in the build with the model, and check how it is rounded."
        + _advice(len(names)),
        location=location,
    )


def _memories(
    design: Design, number: int, suspects: Sequence[tuple[int, int | None]]
) -> list[MemoryPlace]:
    return memory_places(design, number, suspects) if design.config.style else []


def _only(channels: set[int]) -> int | None:
    return min(channels) if len(channels) == 1 else None


def _listed(names: list[str], memories: list[MemoryPlace], count: int) -> str:
    if memories:
        names = [f"{name} ({place})" for name, place in zip(names, memories, strict=True)]
    more = f", or one of {count - _MOST_SHOWN:,} others" if count > _MOST_SHOWN else ""
    return " or ".join(names[:_MOST_SHOWN]) + more


def _advice(candidates: int) -> str:
    return " More images would tell the candidates apart." if candidates > 1 else ""
