"""Why accuracy is low where the board agrees with the golden model."""

import math
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from harness.diagnose.agreement import Explanation
from harness.diagnose.case import Case, Finding, Images, OutOfTimeError, best_of_each_cause, spread
from harness.diagnose.chance import beats_chance
from harness.diagnose.variants import Variant, variants_of
from harness.errors import UsageError
from harness.record.result import Diagnosis

_SCREENED, _CONFIRMED = 64, 2000
_MOST_CONFIRMED = 3
_BEYOND_CHANCE = 4  # standard deviations


def explain_accuracy(case: Case, limit: float) -> Explanation:
    labels, everything = case.dataset.labels, np.arange(len(case.dataset))
    is_right = case.expected.classes == labels
    golden = f"The golden model gets {is_right.mean():.2%}"
    if is_right.mean() >= limit:
        return Explanation([], [f"{golden}, so the board's mismatches cost the difference."])

    def classes(variant: Variant, images: Images) -> NDArray[np.int64]:
        return case.in_time(images, lambda few: variant.answers(case, few).classes)

    def hits(variant: Variant, images: Images) -> NDArray[np.bool_]:
        return np.asarray(classes(variant, images) == labels[images])

    missed, known = (spread(everything[part], _SCREENED) for part in (~is_right, is_right))
    sample, promising, found = spread(everything, _CONFIRMED), [], []
    with suppress(OutOfTimeError):
        for variant in variants_of(case, {}):
            with suppress(UsageError):
                if (won := hits(variant, missed).mean()) > 0.5:
                    kept = hits(variant, known).mean() if len(known) else 0
                    promising.append((won + (kept - won) * is_right.mean(), variant))
        for _, variant in sorted(promising, key=lambda each: -each[0])[:_MOST_CONFIRMED]:
            given = classes(variant, sample)
            now, before = given == labels[sample], is_right[sample]
            # A variant that gives every image the commonest class wins many, and explains nothing.
            chance = float(np.mean(given[:, None] == labels[sample]))
            won, lost = (now & ~before).sum(), (before & ~now).sum()
            sampling = 2 * math.sqrt(limit * (1 - limit) / len(sample))
            if (
                won - lost > _BEYOND_CHANCE * math.sqrt(won + lost)
                and now.mean() > limit - sampling
                and beats_chance(int(now.sum()), len(sample), chance)
            ):
                evidence = (
                    f"The golden model {variant.what} gets {now.mean():.2%} of {len(sample):,} "
                    f"images right, against {before.mean():.2%} as it is set up."
                )
                diagnosis = Diagnosis(cause=variant.cause, evidence=evidence, fix=variant.fix)
                found.append(Finding(diagnosis, now.mean()))
    unknown = Diagnosis(
        cause="unknown",
        evidence="No other range, layout or preprocessing that was tried reaches the limit.",
        fix="Check that the model is the one that was trained, and the dataset's labels. "
        "For a network that names no class, set `classifies = false`.",
    )
    remark = (
        f"{golden} too, and the board agrees with it: the model or the data is at fault, "
        "not the hardware."
    )
    return Explanation(best_of_each_cause(found) or [unknown], [remark])
