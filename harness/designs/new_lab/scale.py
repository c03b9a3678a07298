"""The keys that bring the data, the board and the model to one scale, each with its reason."""

from pathlib import Path

import numpy as np

from harness.config.design import DesignConfig
from harness.data.dataset import Dataset
from harness.designs.input_range import (
    Range,
    SettledRange,
    candidate_ranges,
    format_range,
    own_range,
    settled_range,
)
from harness.designs.kinds import kind_of
from harness.designs.new_lab.draft import Draft, Key
from harness.designs.new_lab.range_trial import Score, rivals_of, try_ranges, winner_of
from harness.designs.packing import DataType
from harness.golden.model import OnnxModel

_NO_REHEARSAL = (
    "A simulated board computes with the same range, so only a real one can show that it is wrong."
)
_QUANTISE = '''\
"""The dataset has the model's own inputs, and the board takes the codes that stand for them."""

import numpy as np

MODEL_LOW, MODEL_HIGH = {model}  # the design's `input_range`
CODES = np.arange({lowest}, {highest} + 1, {step}, dtype=np.{container})


def quantise(image, roi):
    places = (image.astype(float) - MODEL_LOW) / (MODEL_HIGH - MODEL_LOW) * (len(CODES) - 1)
    return CODES[places.round().clip(0, len(CODES) - 1).astype(int)]
'''
_TO_BITS = '''\
"""The dataset writes its bits in another way than the board takes them."""

import numpy as np


def quantise(image, roi):
    return np.where(image > 0, 1, {lowest}).astype(np.int8)
'''
_WIDEST_QUANTISED = 16


def add_scale(draft: Draft, config: DesignConfig, dataset: Dataset | None) -> None:
    """`config` is the draft so far, as a run would read it."""
    declared = kind_of(config).declared_formats()
    board = declared.input.type if declared else DataType.named(config.stream.input)
    if board.is_real and dataset and dataset.original(0).image.dtype != np.uint8:
        return  # The board and the model both get the dataset's values as they are.
    if isinstance(config.golden, Path) and not board.is_real:
        return  # A file of answers takes no input that could be scaled.

    model = OnnxModel(config.model) if config.model else None
    settled = settled_range(model, board)
    if settled and dataset and (source := _conversion(dataset, board, settled.range)):
        draft.files["preprocess.py"] = source
        note = (
            f"The dataset's values are no {board.name} values, so they are taken for the model's "
            "own inputs, and preprocess.py turns them into the board's."
        )
        draft.keys["preprocess"] = Key("preprocess.py:quantise", note)
        key = _derived(settled)
    elif dataset and dataset.labelled and not (settled and settled.is_declared):
        key = _by_labels(
            try_ranges(config, dataset, candidate_ranges(model, board)), settled, board
        )
    elif settled:
        key = _derived(settled)
    else:
        key = _left_open(board, "`harness init --dataset` with labels would try the usual ones.")
    if settled and key.value == settled.range == own_range(board):
        key = Key(key.value, f"{key.note} No `input_range` is needed.", is_example=True)
    draft.keys["input_range"] = key


def _derived(settled: SettledRange) -> Key:
    return Key(settled.range, f"{settled.reason} So the model gets {format_range(settled.range)}.")


def _by_labels(scores: list[Score], settled: SettledRange | None, board: DataType) -> Key:
    winner = winner_of(scores)
    derived = next((each for each in scores if settled and each.range == settled.range), None)
    # A quantiser may also lie inside the accelerator, which then takes pixels and not its codes.
    if settled and not (winner and derived and winner.clearly_beats(derived)):
        return _derived(settled)
    if not scores:
        return _left_open(board, "No range could be tried on the dataset.")
    tried = len(scores[0].hits)
    if winner is None:
        best = max(each.accuracy for each in scores)
        why = f"The labels of {tried} inputs do not decide it: the best range got {best:.1%}."
        return _left_open(board, why)
    others = [each for each in scores if not each.is_alike(winner) or each is derived]
    others.sort(key=lambda each: -each.accuracy)
    note = (
        f"The labels chose `input_range = {format_range(winner.range)}`, with which the reference "
        f"got {winner.accuracy:.1%} of {tried} inputs right."
    )
    if close := rivals_of(winner, others):
        note += f" Check it, because these did about as well: {_listed(close)}. {_NO_REHEARSAL}"
    else:
        note += f" The next best: {_listed(others[:2])}."
    if derived:
        note += f" The model alone had suggested {_listed([derived])}."
    return Key(winner.range, note)


def _left_open(board: DataType, why: str) -> Key:
    low, high = own_range(board)
    note = (
        f"`input_range` is left out, because nothing in the build settles it. {why} The reference "
        f"now gets the values {low:.0f} to {high:.0f} as they are. If it was trained on others, "
        f"set the key to what those two stand for, such as [0, 1]. {_NO_REHEARSAL}"
    )
    return Key((0, 1), note, is_example=True)


def _listed(scores: list[Score]) -> str:
    return ", ".join(f"{format_range(each.range)} with {each.accuracy:.1%}" for each in scores)


def _conversion(dataset: Dataset, board: DataType, model: Range) -> str | None:
    """A preprocess.py for floats or bits that the board cannot take. Pixels could mean anything."""
    values = np.concatenate([dataset.original(index).image.ravel() for index in dataset.probes()])
    if board.bits > _WIDEST_QUANTISED or board.first_misfit(values) is None:
        return None
    if board.bits == 1 and np.isin(values, (-1, 0, 1)).all():
        return _TO_BITS.format(lowest=board.lowest)
    if not (values % 1).any():
        return None
    return _QUANTISE.format(
        model=format_range(model).strip("[]"),
        lowest=board.lowest,
        highest=board.highest,
        step=2 if board.name == "BIPOLAR" else 1,
        container=board.container.name,
    )
