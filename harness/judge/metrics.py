"""The names of a design's own metrics, and the limits on them that hold for the images that ran."""

import re
from collections.abc import Iterable, Mapping

from harness.config.limits import Limit, Waiver
from harness.data.dataset import Dataset
from harness.designs.design import Design
from harness.errors import Problems
from harness.history.frame import OWN_COLUMNS
from harness.judge.figures import FIGURES, LIMITS, limits_on

_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


def check_metrics(design: Design, limits: Iterable[str]) -> None:
    """`limits` are keys. One on a metric that the function does not give could never apply."""
    if (metrics := design.metrics) is None:
        return
    problems = Problems()
    taken = {*FIGURES, *OWN_COLUMNS, *design.build_record().hashes}
    for name in metrics.names:
        if not _PLAIN_NAME.fullmatch(name):
            problems.add(
                f"{metrics.label} gives a metric called {name!r}.",
                "Name it with up to 64 letters, digits and underscores, starting with a letter.",
            )
        elif name in taken or LIMITS.keys() & limits_on(name):
            problems.add(
                f"{metrics.label} gives a metric called {name!r}, a name that the harness uses.",
                f"Give it another name, such as own_{name}.",
            )
    known = {*LIMITS, *(key for name in metrics.names for key in limits_on(name))}
    for key in sorted(set(limits) - known):
        problems.add(
            f"The limit {key} can never apply, since {metrics.label} gives only "
            f"{', '.join(metrics.names)}.",
            "Correct the limit's name. If it is for another design, set it for that one alone.",
        )
    problems.raise_any(f"Design {design.name}: ")


def metric_waivers(limits: Mapping[str, Limit], dataset: Dataset) -> dict[str, Waiver]:
    """Nothing is known of how a metric varies with the images, so only the whole set is judged."""
    if dataset.synthetic:
        why = "the data is synthetic"
    elif dataset.part_of:
        why = f"the limit is about all {len(dataset.part_of):,} images, and {len(dataset):,} ran"
    else:
        return {}
    return {key: Waiver(why) for key, limit in limits.items() if limit.key not in LIMITS}
