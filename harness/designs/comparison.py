"""How a design's answers will be compared, from what it declares."""

import math

import numpy as np
from numpy.typing import NDArray

from harness.config.design import CompareConfig, DesignConfig, OutputOrder
from harness.data.layout import long_axes
from harness.designs.host_side import HostSide
from harness.designs.packing import StreamFormat
from harness.errors import UsageError
from harness.golden.answers import Comparison
from harness.golden.model_output import OutputForm


def declared_comparison(config: DesignConfig, golden: HostSide, output: StreamFormat) -> Comparison:
    compare, reference, expected = config.compare, golden.reference, golden.probe.scores
    source, top_k = reference.label, reference.units.top_k
    given = output.values - config.stream.skip_outputs
    wanted = top_k or (given if expected is None else expected.shape[1])
    is_one_class = given == 1 and (expected is None or wanted > 1)
    gives_classes = top_k is not None or (is_one_class and config.classifies is not False)
    if given < (top_k or 1 if gives_classes else wanted):
        raise UsageError(
            f"The accelerator gives {given} scores per image, and {source} {wanted}.",
            "Name the model that the bitstream was built from. If the accelerator names the "
            f"{given} best classes, set `compare.top_k = {given}`.",
        )

    has_scores = expected is not None and not gives_classes
    by_scores = has_scores if compare.by is None else compare.by == "scores"
    if by_scores and not has_scores:
        raise UsageError(
            f'`compare.by` is "scores", and {"the accelerator" if gives_classes else source} '
            "gives only the class.",
            'Compare by "class".',
        )
    if not by_scores and not gives_classes and wanted == 1:
        raise UsageError("One score names no class to compare.", 'Compare by "scores".')
    if by_scores and expected is not None and not reference.declares_units and (expected % 1).any():
        # Where the highest output is no class, comparing only that would hide most faults.
        by_class = ' Or compare by "class".' if golden.classifies else ""
        raise UsageError(
            f"{source} gives fractions, and the accelerator's {output.type.name} scores "
            "are integers.",
            "Set `compare.fraction_bits` if they are fixed-point, or name a `golden` function "
            f"that returns the accelerator's integers.{by_class}",
        )
    _check_tolerances(compare, output, by_scores=by_scores)
    lsb = 2.0 ** -(compare.fraction_bits or 0) if output.type.is_float else 1
    order = compare.order or _order_of_the_driver(reference.form, output.shape)
    return Comparison(
        scores=None if gives_classes else wanted,
        to_model=reference.to_model,
        by_scores=by_scores,
        tolerance=compare.tolerance_lsb * lsb,
        any_tied_class=compare.ties == "any",
        atol=compare.atol,
        rtol=compare.rtol,
        top_k=top_k or 1,
        by_ranking=(top_k or 1) > 1 and compare.by != "class",
        places=places_in(order, reference.form),
        classifies=golden.classifies or (config.classifies is None and not by_scores),
    )


def places_in(order: OutputOrder, form: OutputForm) -> NDArray[np.intp] | None:
    """For each of the model's scores, its place in a row that is sent in that order."""
    if order == "model":
        return None
    if len(long_axes(form.unflattened)) < 2:
        raise UsageError(
            f'`compare.order` is "{order}", and the reference gives no feature map.',
            "Remove it, or let the `golden` function return each map with all its axes.",
        )
    scores = np.arange(math.prod(form.unflattened)).reshape(form.unflattened)
    sent = np.moveaxis(scores, 0, -1) if order == "channels-last" else np.moveaxis(scores, -1, 0)
    return sent.ravel().argsort()


def _order_of_the_driver(form: OutputForm, sent: tuple[int, ...]) -> OutputOrder:
    """FINN's layers work channels-last, and the Transpose back may be left out of the hardware.

    The driver does not make up for that, so its output shape tells which order it returns.
    """
    shape, axes = form.unflattened, long_axes(sent)
    if len(axes) < 2 or long_axes((*shape[1:], *shape[:1])) != axes or shape[0] == 1:
        return "model"
    # With as many channels as rows and columns, both orders have the same shape.
    return "channels-last" if long_axes(shape) != axes or form.is_channels_first else "model"


def _check_tolerances(compare: CompareConfig, output: StreamFormat, *, by_scores: bool) -> None:
    for key in ("tolerance_lsb", "atol", "rtol"):
        if getattr(compare, key) and not by_scores:
            raise UsageError(
                f"`compare.{key}` is set, and only classes are compared.", "Remove it."
            )
    if compare.tolerance_lsb and output.type.is_float and compare.fraction_bits is None:
        raise UsageError(
            "`compare.tolerance_lsb` is set, and FLOAT32 scores have no LSB of one size.",
            "Set `compare.atol` in its place, or `compare.fraction_bits` to give an LSB a size.",
        )
