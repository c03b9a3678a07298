"""One image through the Verilog again, with a probe behind each stage, to find the first wrong one.

The probes go into a second model, so that the one that checks every image loses no speed.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from harness.xnor.rtl.blueprint import Blueprint
from harness.xnor.rtl.folding import FoldedLayer
from harness.xnor.rtl.pipeline import Pipeline
from harness.xnor.rtl.simulation import Simulation
from harness.xnor.rtl.top import TOP, Sources, layer_name
from harness.xnor.rtl.verilator import compile_model

# A stage's data comes a cycle after its `coming`.
_PROBE = """\
  reg probe_{number};
  always @(posedge aclk) begin
    probe_{number} <= aresetn && {coming};
    if (aresetn && probe_{number}) $display("probe {data} %h", {data});
  end
"""
_PROBED = re.compile(r"^probe (\w+) ([0-9a-f]+)$", re.MULTILINE)


class Replay(NamedTuple):
    answer: bytes
    words: dict[str, list[int]]
    """All that passed each probed wire, by the wire's name."""


class Departure(NamedTuple):
    """The first value that differs from the network's. `layer` is None if no probe saw one."""

    account: str
    layer: str | None = None
    """As the Verilog names it, such as conv2, conv2_pool1 or input."""
    position: list[int] | None = None
    """The row and the column in that stage's output, or an input value's place in its order."""
    channel: int | None = None
    actual: int | None = None
    expected: int | None = None
    signal: str | None = None
    word: int | None = None
    """Which of the words on that signal holds the value, counted from 0."""


class _Point(NamedTuple):
    layer: str
    coming: str
    data: str
    bits: int
    values: NDArray[Any]
    """What the stage should give: rows x columns x channels, or flat for the input."""
    places: NDArray[np.intp]
    """For each word and each field in it, the flat place in `values`. -1 stands for padding."""


def replay(sources: Sources, blueprint: Blueprint, frame: bytes, waveform: Path | None) -> Replay:
    """It runs the image alone, from a reset and without stalls."""
    pipeline, top = blueprint.pipeline, sources[f"{TOP}.v"].decode("latin-1")
    any_image = np.full(pipeline.inputs, pipeline.network.lowest_input)
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", lambda comment: " " * len(comment[0]), top)
    module = re.search(rf"\bmodule\s+{TOP}\b[\s\S]*?(?=\bendmodule\b)", code)
    if module:
        # An edited top module may lack some of the wires.
        wires = set(re.findall(r"\w+", module[0]))
        probes = "".join(
            _PROBE.format(number=number, coming=point.coming, data=point.data)
            for number, point in enumerate(_points(pipeline, any_image))
            if {point.coming, point.data} <= wires
        )
        top = top[: module.end()] + probes + top[module.end() :]
    probed = sources | {f"{TOP}.v": top.encode("latin-1")}
    model = compile_model(probed, traced=waveform is not None)
    words = defaultdict[str, list[int]](list)
    with closing(Simulation(model, probed, blueprint, waveform)) as simulation:
        answer = simulation.transfer(frame).answers
        for wire, word in _PROBED.findall(simulation.displayed()):
            words[wire].append(int(word, 16))
    return Replay(answer, dict(words))


def first_departure(
    pipeline: Pipeline, stream: NDArray[Any], replayed: Replay, *, is_right: bool
) -> Departure:
    """`stream` has the image's values as they were sent. `is_right` is said of the replay."""
    if is_right:
        return Departure(
            "the RTL is right when it gets that image alone. The fault depends on the images "
            "before it, on stalls or on a reset."
        )
    unseen = []
    for point in _points(pipeline, stream):
        if point.data not in replayed.words:
            unseen.append(point.data)
        elif departure := _departure(point, replayed.words[point.data]):
            if unseen:
                note = f" No probe saw {', '.join(unseen)}, before it."
                departure = departure._replace(account=departure.account + note)
            return departure
    if unseen:
        return Departure(f"no probed value differs, but no probe saw {', '.join(unseen)}.")
    return Departure(
        "every layer gives the network's values. Either the sender is wrong, or float rounding "
        "decides a threshold in the model, which `harness doctor` would name."
    )


def _departure(point: _Point, words: list[int]) -> Departure | None:
    mask, fields = (1 << point.bits) - 1, range(point.places.shape[1])
    actual = np.array([[word >> at * point.bits & mask for at in fields] for word in words])
    actual = actual[: len(point.places)]
    places = point.places[: len(actual)]
    expected = point.values.take(places)
    wrong = np.argwhere((actual != expected) & (places >= 0))
    if len(wrong):
        word, field = map(int, wrong[0])
        position = list(map(int, np.unravel_index(places[word, field], point.values.shape)))
        channel = position.pop() if len(position) > 1 else None
        where = f"value {position[0]}"
        if channel is not None:
            where = f"row {position[0]}, column {position[1]}, channel {channel}"
        got, wanted = int(actual[word, field]), int(expected[word, field])
        account = (
            f"the first difference is in {point.layer}, at {where}: the RTL has {got} and the "
            f"network {wanted}. That is word {word} on {point.data}."
        )
        return Departure(account, point.layer, position, channel, got, wanted, point.data, word)
    if len(words) != len(point.places):
        account = f"{point.layer} gives {len(words):,} words in place of {len(point.places):,}."
        return Departure(account, point.layer, signal=point.data)
    return None


def _points(pipeline: Pipeline, stream: NDArray[Any]) -> Iterator[_Point]:
    """The stages in order, each with what the network computes there."""
    network, levels = pipeline.network, pipeline.levels
    values = network.levels[stream.astype(np.int64) - network.lowest_input].astype(np.int64)
    codes, in_turn = (values - levels.lowest) // levels.step, np.arange(len(values))[:, None]
    yield _Point("input", "receiver_coming", "receiver_data", levels.bits, codes, in_turn)
    if (order := pipeline.stream_places) is not None:
        values, codes = values[order], codes[order]
        yield _Point("reorder", "reorder_fetch", "reorder_word", levels.bits, codes, in_turn)
    for number, folded in enumerate(pipeline.layers, 1):
        name, layer = layer_name(number, folded), folded.layer
        windows = _windows(values.reshape(layer.input_shape), layer.kernel, layer.stride)
        dots = np.tensordot(windows, layer.weights.astype(np.int64), ((3, 4, 2), (1, 2, 3)))
        if layer.thresholds is None:
            results, bits = (dots + layer.fan_in) // 2, folded.sum_bits
        else:
            results, bits = dots >= layer.thresholds, 1
        yield _flow(name, f"{name}_results", bits, results, folded, pools_done=0)
        for done, pool in enumerate(layer.pools, 1):
            windows = _windows(results, pool.size, pool.stride)
            results = np.where(pool.needs_all, windows.all((3, 4)), windows.any((3, 4)))
            yield _flow(f"{name}_pool{done}", f"{name}_pool{done}", 1, results, folded, done)
        values = np.where(results, 1, -1)


def _windows(image: NDArray[Any], size: tuple[int, int], stride: tuple[int, int]) -> NDArray[Any]:
    """Rows x columns x channels x the window's rows x its columns."""
    return sliding_window_view(image, size, (0, 1))[:: stride[0], :: stride[1]]


def _flow(
    layer: str, wire: str, bits: int, values: NDArray[Any], folded: FoldedLayer, pools_done: int
) -> _Point:
    """A layer goes through its pooled pixels, in each its passes, and then the pools' windows."""
    rows, columns, filters = values.shape
    pixels = np.arange(rows * columns).reshape(rows, columns, 1)
    for pool in folded.layer.pools[pools_done:]:
        windows = np.moveaxis(_windows(pixels, pool.size, pool.stride), 2, -1)
        pixels = windows.reshape(*windows.shape[:2], -1)
    visited = pixels.reshape(math.prod(pixels.shape[:2]), 1, -1, 1)
    channels = np.arange(folded.passes * folded.neurons).reshape(folded.passes, 1, -1)
    places = np.where(channels < filters, visited * filters + channels, -1)
    in_words = places.reshape(-1, folded.neurons)
    return _Point(layer, f"{wire}_coming", f"{wire}_data", bits, values, in_words)
