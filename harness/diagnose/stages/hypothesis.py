"""The hypothesis that the board does what a step of the build made of the model."""

import time
from collections.abc import Iterator
from contextlib import suppress

from harness.diagnose.case import Case, Finding, OutOfTimeError
from harness.diagnose.stages.culprit import find_culprit
from harness.diagnose.stages.order import stage_files
from harness.diagnose.stages.stage import Stage, open_stage
from harness.errors import UsageError
from harness.golden.sources import ModelReference


def build_step(case: Case) -> Iterator[Finding]:
    """Names the first stage that gives the board's answers."""
    config, golden = case.design.config, case.design.golden
    if config.stages is None:
        return
    reference, before = golden.reference, None
    if golden.model:
        before = Stage(golden.model.path.name, golden.model, reference.inputs)
    refuted = set[str]()
    for file in stage_files(config.stages):
        if time.monotonic() > case.deadline:
            raise OutOfTimeError
        with suppress(UsageError):  # a stage that cannot be run explains nothing
            stage = open_stage(file.path, case.pixels, reference.inputs, before)
            key = stage.model.computation_key([stage.model.graph.output]) + repr(stage.inputs)
            if key not in refuted and (finding := _test(case, stage, before)):
                yield finding
                return
            refuted.add(key)
            before = stage


def _test(case: Case, stage: Stage, before: Stage | None) -> Finding | None:
    built = ModelReference(stage.model, stage.inputs, case.design.golden.reference.units)
    scores, given = case.design.comparison.scores, built.infer(case.pixels[:1]).scores
    if scores is not None and (given is None or given.shape[1] != scores):
        return None
    finding = case.test(
        lambda images: built.infer(case.pixels[images]),
        "build-step",
        f"The first stage of the build that answers like the board is {stage.name}",
        f"Mend that step or the design's `model`. `harness stages {case.design.name}` checks a "
        "build before it is synthesised.",
    )
    culprit = finding and before and find_culprit(before, stage, case.pixels, case.some_wrong)
    if not finding or not before or not culprit:
        return finding
    evidence = f"{finding.diagnosis.evidence} It departs from {before.name} at {culprit}."
    evidence = f"{evidence} {culprit.overflow or ''}".strip()
    return finding._replace(diagnosis=finding.diagnosis.model_copy(update={"evidence": evidence}))
