"""History as one table."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.history.entries import HistoryEntry, Lineage, read_history

if TYPE_CHECKING:
    import pandas

OWN_COLUMNS = {
    *("run", "started", "passed", "dataset", "host", "clock_mhz"),
    *(field.name for field in fields(Lineage)),
}
"""The columns beside the figures and hashes, whose names no metric may take."""


def load_history(folder: str | os.PathLike[str] = "results") -> "pandas.DataFrame":
    """A row for each board and design of each run. A damaged run is left out, with a warning."""
    import pandas

    history = read_history(Path(folder))
    for damage in history.damaged:
        warnings.warn(f"Left out: {damage}", stacklevel=2)
    return pandas.DataFrame(rows_of(history.entries))


def rows_of(entries: Iterable[HistoryEntry]) -> list[dict[str, Any]]:
    return [
        {
            "run": entry.run,
            "started": entry.started,
            **vars(entry.lineage),
            "passed": entry.passed,
            **entry.figures,
            **entry.facts,
            "dataset": entry.dataset,
        }
        for entry in entries
    ]
