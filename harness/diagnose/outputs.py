"""Hypotheses in which the network is right, and its answers are spoilt on their way out."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from harness.config.design import OutputOrder
from harness.designs.comparison import places_in
from harness.diagnose.case import Case, Finding, Images
from harness.diagnose.chance import beats_chance
from harness.golden.answers import Answers
from harness.record.result import Diagnosis

_Words = NDArray[np.uint8]

_CONSTANT_SHARE = 0.99
_FARTHEST_SLIP = 16
_MOST_STUCK_BITS = 4
_SHIFTS = (*range(-8, 0), *range(1, 9))


def constant_output(case: Case) -> Iterator[Finding | None]:
    rows, counts = np.unique(case.outputs, axis=0, return_counts=True)
    share = counts.max() / len(case.outputs)
    if share < _CONSTANT_SHARE or len(case.wrong) <= len(case.outputs) / 2:
        return
    # Where the golden model hardly varies either, one answer for all images is no sign of a fault.
    golden = case.design.comparison.as_outputs(case.expected)
    chance = np.unique(golden, axis=0, return_counts=True)[1].max() / len(golden)
    if beats_chance(int(counts.max()), len(golden), chance):
        answer = ", ".join(f"{value:g}" for value in rows[counts.argmax()][:6])
        diagnosis = Diagnosis(
            cause="constant-output",
            evidence=f"{counts.max():,} of {len(case.outputs):,} images get the same answer "
            f"({answer}{', ...' * (rows.shape[1] > 6)}).",
            fix="Check that the weights are loaded (`setup`, runtime_weights/), that the core is "
            "out of reset, and that the DMA writes to the output buffer.",
        )
        yield Finding(diagnosis, 1.0)


def dropped_frame(case: Case) -> Iterator[Finding | None]:
    comparison, count = case.design.comparison, len(case.dataset)

    def fits(slips: list[int], images: Images) -> NDArray[np.bool_]:
        """Images that got their own answer fit too: frames slip only after the lost one."""
        outputs = case.outputs[images]
        found = [comparison.agrees(outputs, case.expected, (images + n) % count) for n in slips]
        return np.asarray(np.any(found, axis=0) | ~np.isin(images, case.wrong))

    slips = sorted(range(-_FARTHEST_SLIP, _FARTHEST_SLIP + 1), key=abs)[1:]
    best = max(slips, key=lambda slip: fits([slip], case.some_wrong).sum())
    # Where answers are often alike, only a slip by one and the same distance can beat chance.
    for tried in ([best], slips):
        yield case.weigh(
            partial(fits, tried),
            "dropped-frame",
            f"The board gives a neighbour's answer, mostly that of the image {abs(best)} "
            f"{'later' if best > 0 else 'earlier'}",
            "A frame is lost or repeated inside the design: check its FIFOs and its handling of "
            "TVALID, TREADY and TLAST.",
            guesses=len(tried),
        )


def wrong_output_order(case: Case) -> Iterator[Finding | None]:
    comparison, form = case.design.comparison, case.design.golden.reference.form

    def fits(order: OutputOrder, images: Images) -> NDArray[np.bool_]:
        other = replace(comparison, places=places_in(order, form))
        return other.agrees(case.outputs[images], case.expected, images)

    for order in get_args(OutputOrder) if comparison.by_scores else ():
        yield case.weigh(
            partial(fits, order),
            "wrong-output-order",
            "The board sends the right feature map with its axes in another order",
            f'Set `compare.order = "{order}"` for {case.design.name}.',
        )


def stuck_output_bit(case: Case) -> Iterator[Finding | None]:
    if not case.has_words:
        return
    stream = case.design.output

    def bits_of(outputs: NDArray[Any]) -> NDArray[np.uint8]:
        """Only of the words that are compared, since padding scores are often plain zeros."""
        words = np.frombuffer(case.design.pack_outputs(outputs), np.uint8).reshape(
            len(outputs), -1, stream.word_bytes
        )
        skipped, comparison = case.design.skipped_outputs, case.design.comparison
        first = min(-(-skipped // stream.per_word), words.shape[1] - 1)
        end = max(first + 1, (skipped + (comparison.scores or comparison.top_k)) // stream.per_word)
        return np.unpackbits(
            words[:, first:end].reshape(-1, stream.word_bytes), 1, bitorder="little"
        )

    given, wanted = bits_of(case.outputs), bits_of(case.expected_outputs(case.some_wrong))
    is_stuck = (given.min(0) == given.max(0)) & (wanted != given[0]).any(0)
    if 0 < is_stuck.sum() <= _MOST_STUCK_BITS and len(np.unique(case.outputs, axis=0)) > 1:
        mask, level = (np.packbits(b, bitorder="little") for b in (is_stuck, given[0] & is_stuck))
        bits = " and ".join(f"bit {bit} at {given[0, bit]}" for bit in np.flatnonzero(is_stuck))
        yield case.test(
            partial(_with_words, case, lambda words: words & ~mask | level),
            "stuck-output-bit",
            f"Every output word has {bits}",
            "Look for an unconnected or constant TDATA bit, or a port that is too narrow.",
        )


def output_byte_order(case: Case) -> Iterator[Finding | None]:
    stream = case.design.output
    size = max(1, stream.type.bits // 8)
    orders = {"the bytes of each output word": np.arange(stream.word_bytes)[::-1]}
    if 1 < size < stream.word_bytes and not stream.word_bytes % size:
        in_values = np.arange(stream.word_bytes).reshape(-1, size)
        orders["the bytes of each score"] = in_values[:, ::-1].ravel()
        orders["the scores in each output word"] = in_values[::-1].ravel()
    for what, order in orders.items() if case.has_words else ():
        yield case.test(
            partial(_with_words, case, partial(np.take, indices=order, axis=1)),
            "output-byte-order",
            f"The board has {what} reversed",
            "The stream is little-endian, with the first value in the lowest bits of TDATA.",
        )


def wrong_score_form(case: Case) -> Iterator[Finding | None]:
    design, stream = case.design, case.design.output
    if not design.comparison.by_scores:
        return

    def predict(change: Callable[[NDArray[Any]], NDArray[Any]], images: Images) -> Answers:
        return case.as_answers(
            design.unpack_outputs(design.pack_outputs(change(case.expected_outputs(images))))
        )

    reference = design.golden.reference
    last, fraction_bits = reference.last_layer, reference.units.fraction_bits
    if last and last.binary and fraction_bits is None:
        forms: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
            "dot": lambda popcounts: 2 * popcounts - last.inputs,
            "popcount": lambda dot_products: (dot_products + last.inputs) / 2,
        }
        for form, change in forms.items():
            yield case.test(
                partial(predict, change),
                "wrong-score-form",
                f"The board sends {'2P - N' if form == 'dot' else 'the popcount P'}",
                f'Set `scores = "{form}"` in [designs.{design.name}].',
            )
    for shift in _SHIFTS if fraction_bits is not None and not stream.type.is_float else ():
        bits = (fraction_bits or 0) + shift
        fix = f"Set `compare.fraction_bits = {bits}` for {design.name}."
        if reference.units.fixed:
            fix = f"Give {design.name} an output type with {bits} bits after the point."
        yield case.weigh(
            partial(_is_scaled, case, 2.0**shift),
            "wrong-score-form",
            f"The board's scores are the golden ones times {2.0**shift:g}",
            fix,
        )


def _is_scaled(case: Case, factor: float, images: Images) -> NDArray[np.bool_]:
    assert case.expected.scores is not None
    comparison, wanted = case.design.comparison, case.expected.scores[images]
    distance = np.abs(comparison.scores_of(case.outputs[images]) - factor * wanted)
    # Both sides were rounded.
    slack = (comparison.allowed_error(wanted) + 0.5) * max(1, factor) + 0.5
    return np.asarray((distance <= slack).all(1))


def _with_words(case: Case, change: Callable[[_Words], _Words], images: Images) -> Answers:
    design = case.design
    words = np.frombuffer(design.pack_outputs(case.expected_outputs(images)), np.uint8)
    changed = change(words.reshape(-1, design.output.word_bytes))
    return case.as_answers(design.unpack_outputs(changed.tobytes()))
