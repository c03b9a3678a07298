"""Experiments on the board: do the wrong answers come again, and what do they depend on?"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from harness.board.flashed import FlashedDesign
from harness.diagnose.case import Case, Finding, Images
from harness.record.result import Diagnosis

_MOST_IMAGES = 64
_SECONDS_A_PASS = 0.5


class Resent(NamedTuple):
    repeats: bool
    remark: str
    finding: Finding | None = None


def send_again(
    case: Case, accelerator: FlashedDesign, reflash: Callable[[], FlashedDesign]
) -> Resent:
    count = int(np.clip(_SECONDS_A_PASS / accelerator.batch_time.interval_s, 2, _MOST_IMAGES))
    images = case.some_wrong[:count]
    # The second time each comes after other neighbours, which also gives a lone image some.
    others = np.resize(np.concatenate([case.some_right, case.some_wrong[::-1]]), len(images))
    sequence = np.concatenate([images, np.column_stack([others, images]).ravel()])

    def answers(flashed: FlashedDesign) -> tuple[NDArray[Any], NDArray[Any]]:
        outputs = flashed.infer(case.pixels[sequence])
        return outputs[: len(images)], outputs[len(images) + 1 :: 2]

    first, second = answers(accelerator)
    same = int((_same(first, case.outputs[images]) & _same(second, first)).sum())
    sent = f"Sent again, {same} of {len(images)} images got the same wrong answer twice more"
    if same == len(images):
        return Resent(True, f"{sent}: the difference repeats.")
    right = int((_is_right(case, images, first) & _is_right(case, images, second)).sum())
    remark = (
        f"{sent} and {right} the right one: the fault moves, which points to timing, "
        "power or state."
    )
    runs: list[tuple[NDArray[Any], NDArray[Any]]] = []
    while len(runs) < 2 and time.monotonic() < case.deadline:
        runs.append(answers(reflash()))
    if len(runs) < 2 or not all(_same(*pair).all() for pair in zip(*runs, strict=True)):
        return Resent(False, remark)
    if not (changed := int((~_same(*runs[0])).sum())):
        return Resent(False, remark)
    diagnosis = Diagnosis(
        cause="stale-state",
        evidence=f"The answers to {changed} of {len(images)} images depend on the images before "
        "them, in exactly the same way after each of two flashes.",
        fix="Something keeps its contents between images: clear line buffers, accumulators and "
        "counters at the end of each frame.",
    )
    return Resent(False, remark, Finding(diagnosis, changed / len(images)))


def _same(left: NDArray[Any], right: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(np.isclose(left, right, rtol=0, atol=0, equal_nan=True).all(1))


def _is_right(case: Case, images: Images, outputs: NDArray[Any]) -> NDArray[np.bool_]:
    return case.design.comparison.agrees(outputs, case.expected, images)
