"""The hypothesis that board and golden model differ only where float rounding decides a bit.

Hardware holds one integer threshold per channel, so it settles all of a channel's ties the same
way. The model is run with each doubtful channel nudged up or down, far less than one step of its
sums, until it gives the board's very answers.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.diagnose.case import Case, Finding, Images
from harness.golden.answers import Answers
from harness.golden.rounding import threshold_margins
from harness.golden.sources import ModelReference

_NUDGE_IN_STEPS = 0.02
_ROUNDS = 6
_IMAGES_A_ROUND = 12


def threshold_tie(case: Case) -> Iterator[Finding | None]:
    golden = case.design.golden
    if golden.model is None or not isinstance(golden.reference, ModelReference):
        return
    margins = threshold_margins(golden.model.graph, golden.reference.inputs)
    layers = [layer for layer in margins if layer.at_risk]
    doubtful = [(layer, channel) for layer in layers for channel in layer.at_risk]
    if not doubtful:
        return
    offsets = {layer.tensor: np.zeros(layer.channels.shape, np.float32) for layer in layers}
    reference = ModelReference(
        golden.model, golden.reference.inputs, golden.reference.units, offsets=offsets
    )

    def predict(directions: list[int], images: Images) -> Answers:
        for (layer, channel), direction in zip(doubtful, directions, strict=True):
            nudge = direction * _NUDGE_IN_STEPS * layer.step_sizes[channel]
            offsets[layer.tensor][layer.channels == channel] = nudge
        return reference.infer(case.pixels[images])

    def fitting(images: Images, directions: list[int]) -> int:
        return int(case.fits(partial(predict, directions), images).sum())

    best = max(([way] * len(doubtful) for way in (0, 1, -1)), key=partial(fitting, case.some_wrong))
    # With classes alone, so free a search could fit faults that are no ties.
    for _ in range(_ROUNDS * case.design.comparison.by_scores):
        fits = case.fits(partial(predict, best), case.some_wrong)
        if fits.all():
            break
        few = np.concatenate([case.some_wrong[part][:_IMAGES_A_ROUND] for part in (~fits, fits)])
        start, most = best, fitting(few, best)
        for place, way in np.ndindex(len(doubtful), 2):
            trial = [*best[:place], 2 * way - 1, *best[place + 1 :]]
            if trial != best and (count := fitting(few, trial)) > most:
                best, most = trial, count
        if best is start:
            break
    yield case.test(
        partial(predict, best),
        "threshold-tie",
        f"Float rounding decides {len(doubtful)} thresholds of "
        f"{', '.join(layer.node for layer in layers)}, and the board settles their ties otherwise",
        "Both may be right. Use FINN's streamlined model as the reference, or move those "
        "thresholds midway between two sums; `harness doctor` lists the channels.",
    )
