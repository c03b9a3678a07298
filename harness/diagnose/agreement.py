"""Why the board disagrees with the golden model."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.board.flashed import FlashedDesign
from harness.config.design import DesignConfig
from harness.diagnose import outputs
from harness.diagnose.case import Case, Finding, Images, OutOfTimeError, best_of_each_cause
from harness.diagnose.locator import Locator
from harness.diagnose.resend import Resent, send_again
from harness.diagnose.rounding import is_finer_than_the_board, mere_rounding
from harness.diagnose.stages.hypothesis import build_step
from harness.diagnose.ties import threshold_tie
from harness.diagnose.variants import Variant, variants_of
from harness.errors import HarnessError, UsageError
from harness.golden.sources import FileReference, ModelReference
from harness.record.result import Diagnosis

_Hypotheses = Callable[[], Iterable[Finding | None]]

_ON_OUTPUTS = (
    outputs.constant_output,
    outputs.wrong_score_form,
    outputs.wrong_output_order,
    outputs.output_byte_order,
    outputs.stuck_output_bit,
    outputs.dropped_frame,
)


class Bench(NamedTuple):
    """A board that may be experimented on."""

    accelerator: FlashedDesign
    reflash: Callable[[], FlashedDesign]


class Explanation(NamedTuple):
    causes: list[Diagnosis]
    """The best first."""
    remarks: list[str]
    repeats: bool | None = None


def explain_mismatches(
    case: Case, others: Mapping[str, DesignConfig], bench: Bench | None
) -> Explanation:
    """The host tests its hypotheses while the board gets the images again."""
    findings, finished = list[Finding](), threading.Event()
    locator = Locator(case, others)
    has_model = not isinstance(case.design.golden.reference, FileReference)

    crashes: list[Exception] = []

    def on_host() -> None:
        try:
            _collect((partial(test, case) for test in _ON_OUTPUTS), findings)
            _collect([partial(build_step, case)], findings)
            if has_model:
                _collect((partial(_on_model, case, v) for v in variants_of(case, others)), findings)
                _collect([partial(threshold_tie, case)], findings)
            if _may_lie_in_a_layer(findings):
                locator.search()
            finished.set()
        except OutOfTimeError:
            pass
        except Exception as error:
            crashes.append(error)

    # A daemon, because one call of the user's reference may outlast the deadline.
    host = threading.Thread(target=on_host, daemon=True)
    host.start()
    resent, remark = None, "The board is held untouched, so nothing was sent again."
    if bench:
        try:
            if not has_model:
                on_board = (v for v in variants_of(case, {}) if v.reference is None)
                _collect((partial(_on_board, case, v, bench) for v in on_board), findings)
            resent = send_again(case, *bench)
            remark = resent.remark
        except (HarnessError, OutOfTimeError) as error:
            remark = f"The images could not be sent again. {getattr(error, 'cause', '')}".strip()
    host.join(max(0, case.deadline - time.monotonic()))
    causes, remarks = _ranked(list(findings), resent), list[str]()
    # Wrong weights and wrong logic give the same answers each time.
    if resent is None or resent.repeats:
        located, undecided, remarks = locator.conclusion()
        causes = (located + causes + undecided) or mere_rounding(case)
    if crashes and not causes:  # else it would pass for a search that ran out of time
        raise crashes[0]
    if not causes and resent and resent.repeats:
        remark += " That points to logic or weights."
        if is_finer_than_the_board(case):
            remark += (
                " It may also be the design's own arithmetic: the golden scores lie between the "
                "steps of the output type, so the reference is not bit-accurate."
            )
    causes = causes or [_unknown(case, is_thorough=finished.is_set() and locator.is_done)]
    return Explanation(causes, [*remarks, remark], resent.repeats if resent else None)


def _may_lie_in_a_layer(findings: list[Finding]) -> bool:
    """A layer without weights makes the output constant, so the search goes on after that."""
    is_constant = any(each.diagnosis.cause == "constant-output" for each in findings)
    return is_constant or all(each.share < 1 for each in findings)


def _collect(hypotheses: Iterable[_Hypotheses], findings: list[Finding]) -> None:
    for test in hypotheses:
        # A reference that refuses such input explains nothing, and reordered floats may be NaN.
        with suppress(UsageError), np.errstate(invalid="ignore", over="ignore"):
            findings.extend(filter(None, test()))


def _on_model(case: Case, variant: Variant) -> Iterator[Finding | None]:
    what = f"The board answers like the golden model {variant.what}"
    yield case.test(partial(variant.answers, case), variant.cause, what, variant.fix)


def _on_board(case: Case, variant: Variant, bench: Bench) -> Iterator[Finding | None]:
    """A file of expected outputs cannot be asked about other inputs, but the board can."""

    def agrees(images: Images) -> NDArray[np.bool_]:
        given = bench.accelerator.infer(variant.pixels(images))
        return case.design.comparison.agrees(given, case.expected, images)

    what = f"The expected outputs are the board's own {variant.what}"
    yield case.weigh(partial(case.in_time, work=agrees), variant.cause, what, variant.fix)


def _ranked(findings: list[Finding], resent: Resent | None) -> list[Diagnosis]:
    causes = best_of_each_cause(findings)
    if resent and resent.repeats:  # The answers stayed the same among other neighbours.
        causes = [each for each in causes if each.cause != "dropped-frame"]
    # A lost frame also makes answers depend on their neighbours, and says more.
    if resent and resent.finding and all(each.cause != "dropped-frame" for each in causes):
        causes.append(resent.finding.diagnosis)
    return causes


def _unknown(case: Case, *, is_thorough: bool) -> Diagnosis:
    has_layers = isinstance(case.design.golden.reference, ModelReference)
    advice = "each layer with testbench/layers/" if has_layers else "layer by layer"
    tested = "No hypothesis" if is_thorough else "No hypothesis that there was time for"
    return Diagnosis(
        cause="unknown",
        evidence=f"{tested} gives the board's answers to the {len(case.wrong):,} images.",
        fix=f"Run testbench/input.hex through your testbench, and compare {advice}.",
    )
