"""Other ways to show an image to a network: those that get mixed up between training and board."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.config.design import DesignConfig
from harness.config.values import Hook
from harness.data.dataset import Original
from harness.data.layout import InputScale
from harness.data.preprocess import BuiltIn
from harness.designs.input_range import candidate_ranges, format_range, own_range, settled_range
from harness.diagnose.case import Case, Images
from harness.errors import UsageError
from harness.golden.answers import Answers
from harness.golden.model import OnnxModel
from harness.golden.reference import Reference
from harness.golden.sources import ModelReference
from harness.record.result import Cause

_Pixels = NDArray[Any]


class Variant(NamedTuple):
    cause: Cause
    what: str
    """It follows "The golden model"."""
    fix: str
    pixels: Callable[[Images], _Pixels]
    reference: Callable[[], Reference] | None = None
    """Where it is not the design's own."""

    def answers(self, case: Case, images: Images) -> Answers:
        reference = self.reference() if self.reference else case.design.golden.reference
        return reference.infer(self.pixels(images))


def variants_of(case: Case, others: Mapping[str, DesignConfig]) -> Iterator[Variant]:
    """`others` are the lab's other designs."""
    yield from _rearranged(case)
    yield from _other_signedness(case)
    yield from _other_ranges(case)
    yield from _other_preprocessing(case)
    yield from _other_models(case, others)


def _changed(case: Case, change: Callable[[_Pixels], _Pixels]) -> Callable[[Images], _Pixels]:
    return lambda images: np.ascontiguousarray(change(case.pixels[images]))


def _rearranged(case: Case) -> Iterator[Variant]:
    if len(shape := case.design.golden.image_shape) != 3:
        return
    height, width, channels = shape
    if channels == 3:
        yield Variant(
            "swapped-channels",
            "given BGR in place of RGB",
            "Send the channels in the other order, or mend the design or the model.",
            _changed(case, lambda x: x[..., ::-1]),
        )
    layouts: dict[str, Callable[[_Pixels], _Pixels]] = {}
    if channels > 1:
        layouts["reading HWC data as CHW"] = lambda x: np.moveaxis(
            x.reshape(-1, channels, height, width), 1, 3
        )
        layouts["reading CHW data as HWC"] = lambda x: np.moveaxis(x, 3, 1).reshape(-1, *shape)
    if height == width:
        layouts["with rows and columns exchanged"] = lambda x: x.swapaxes(1, 2)
    for what, change in layouts.items():
        fix = "Check `stream.layout`, or the input shape in FINN's driver, against the design."
        yield Variant("wrong-layout", what, fix, _changed(case, change))


def _other_signedness(case: Case) -> Iterator[Variant]:
    kind = case.design.golden.input_type
    if kind.is_real or not 1 < kind.bits <= 32:
        return
    codes, lowest = 1 << kind.bits, int(kind.lowest)
    other_lowest = 0 if lowest else -codes // 2
    other = f"{'U' * bool(lowest)}INT{kind.bits}"
    changes: dict[str, Callable[[_Pixels], _Pixels]] = {
        f"with the top bit inverted, as a design for {other} sees {kind.name}": lambda x: (
            (x.astype(np.int64) - lowest + codes // 2) % codes + lowest
        ),
        f"with each {kind.name} read as {other}": lambda x: (
            (x.astype(np.int64) - other_lowest) % codes + other_lowest
        ),
    }
    for what, change in changes.items():
        fix = (
            f"Declare the input as {other}, with a `preprocess` that gives it, or mend the design."
        )
        yield Variant("signed-input", what, fix, _changed(case, change))


def _other_ranges(case: Case) -> Iterator[Variant]:
    design, golden = case.design, case.design.golden
    board = golden.input_type
    if board.is_real and not _scales_pixels(case):
        return
    present = design.config.input_range or own_range(board)
    # What the board was sent for the two ends of the range.
    given = present if board.is_real else own_range(board)
    if board.fixed:
        given = (present[0] / board.fixed.step, present[1] / board.fixed.step)
    settled = settled_range(golden.model, board)
    for other in candidate_ranges(golden.model, board):
        if np.allclose(other, present, rtol=1e-6, atol=0):
            continue
        change = f"Set `input_range = {format_range(other)}` for {design.name}"
        if settled and other == settled.range:
            fix = f"{change}. {settled.reason}"
        else:
            fix = f"{change}, if the model was trained on that; else the build has the wrong scale."
        yield Variant(
            "wrong-input-range",
            f"given {other[0]:g} to {other[1]:g} in place of {present[0]:g} to {present[1]:g}",
            fix,
            case.pixels.__getitem__,
            partial(golden.reference.varied, inputs=InputScale(given, other)),
        )


def _scales_pixels(case: Case) -> bool:
    """Whether `input_range` has a say in the real numbers that a board gets."""
    config = case.design.config
    is_pixels = config.input_range is not None or case.dataset.original(0).image.dtype == np.uint8
    return is_pixels and not isinstance(config.preprocess, Hook)


def _other_preprocessing(case: Case) -> Iterator[Variant]:
    shape = case.design.golden.image_shape
    if len(shape) != 3 or case.pixels.dtype != np.uint8:
        return

    def pixels(preprocess: BuiltIn, crop: bool, images: Images) -> _Pixels:
        originals = map(case.dataset.original, images.tolist())
        return np.stack(preprocess([_cropped(each) if crop else each for each in originals]))

    plain, few = BuiltIn((shape[0], shape[1]), False, shape[2]), np.array(case.dataset.probes())
    for crop in (False, True) if case.dataset.original(0).roi else (False,):
        for name, preprocess in {"none": plain, "clahe-y": replace(plain, clahe=True)}.items():
            with suppress(ValueError, UsageError):  # the originals may be of any form
                if not np.array_equal(pixels(preprocess, crop, few), case.pixels[few]):
                    yield Variant(
                        "wrong-preprocess",
                        f"after {'cropping to the ROI and ' * crop}"
                        + ("CLAHE on Y" if preprocess.clahe else "a plain resize"),
                        "Preprocess as in training, and only once: "
                        + ("a function that crops" if crop else f'`preprocess = "{name}"`')
                        + f" for {case.design.name}.",
                        partial(pixels, preprocess, crop),
                    )


def _cropped(original: Original) -> Original:
    x1, y1, x2, y2 = original.roi or (0, 0, *original.image.shape[1::-1])
    return Original(original.image[y1 : y2 + 1, x1 : x2 + 1], None)


def _other_models(case: Case, others: Mapping[str, DesignConfig]) -> Iterator[Variant]:
    own, reference = case.design.config, case.design.golden.reference

    @cache
    def reference_of(name: str) -> Reference:
        """Its model and range, in this design's units."""
        model, board = others[name].model, reference.inputs.board
        assert model is not None
        inputs = InputScale(board, others[name].input_range or board)
        return ModelReference(OnnxModel(model), inputs, reference.units)

    firsts = {
        (other.model, other.input_range): name for name, other in reversed(list(others.items()))
    }
    for (model, _), name in firsts.items():
        if model and model != own.model:
            yield Variant(
                "wrong-model",
                f"of the design {name} ({model.name})",
                f"The bitstream was built from that model: check {case.design.name}'s paths.",
                case.pixels.__getitem__,
                partial(reference_of, name),
            )
