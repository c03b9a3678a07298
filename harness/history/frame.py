"""History as one table."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.history.entries import HistoryEntry, Lineage, Setup, read_history
from harness.record.estimates import resources_of

if TYPE_CHECKING:
    import pandas

_RESOURCES = ("lut", "lutram", "ff", "bram_tiles", "uram", "dsp")
_NUMBERS = ("clock_mhz", "batch", "asked_clock_mhz", "asked_batch", "simulated pace", *_RESOURCES)
OWN_COLUMNS = {
    *("run", "started", "passed", "dataset", "host", "overclocked", "resources", *_NUMBERS),
    *(field.name for field in fields(Lineage)),
}
"""The columns beside the figures and hashes, whose names no metric may take."""


def load_history(folder: str | os.PathLike[str] = "results") -> "pandas.DataFrame":
    """A row for each measured point of each run. A damaged run is left out, with a warning."""
    import pandas

    history = read_history(Path(folder))
    for damage in history.damaged:
        warnings.warn(f"Left out: {damage}", stacklevel=2)
    frame = pandas.DataFrame(rows_of(history.entries))
    # A column in which every value is absent would otherwise hold objects.
    empty = (name for name in _NUMBERS if name in frame and frame[name].isna().all())
    return frame.astype(dict.fromkeys(empty, float))


def rows_of(entries: Iterable[HistoryEntry]) -> list[dict[str, Any]]:
    return [
        {
            "run": entry.run,
            "started": entry.started,
            **vars(entry.lineage),
            "passed": entry.passed,
            **entry.figures,
            **entry.facts,
            **(_numbers(entry.setup) if entry.setup else {}),
            "dataset": entry.dataset,
        }
        for entry in entries
    ]


def _numbers(setup: Setup) -> dict[str, Any]:
    """Two of them take the place of facts, which are text."""
    used = resources_of(setup.reports) if setup.reports else None
    return {
        "clock_mhz": setup.clock_mhz,
        "batch": setup.batch,
        "asked_clock_mhz": setup.settings.clock_mhz,
        "asked_batch": setup.settings.batch,
        "overclocked": setup.overclocked,
        "simulated pace": setup.paced_fps,
        **{name: getattr(used, name, None) for name in _RESOURCES},
        "resources": used and ("estimated" if used.estimated else "implemented"),
    }
