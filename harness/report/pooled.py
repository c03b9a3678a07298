"""`harness table`: mean, deviation and count over runs, for the user's own paper."""

import hashlib
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from harness.errors import UsageError
from harness.history.entries import FPS_INCLUDES, FPS_IS, HistoryEntry, entry_of
from harness.judge.figures import COLUMNS, Figure, figures_of, qualified
from harness.record.run import RunRecord
from harness.report.tables import TextTable

_RESOURCES = {"lut": "LUT", "ff": "FF", "bram_tiles": "BRAM", "dsp": "DSP"}


def pool(records: Iterable[RunRecord], left_out: list[str]) -> list[dict[str, Any]]:
    """A row for each build, board, dataset and power source. Simulated runs keep their own rows."""
    groups = defaultdict[tuple[object, ...], list[HistoryEntry]](list)
    rows: dict[tuple[object, ...], dict[str, Any]] = {}
    seen, figures = set[str](), {f.key: f for f in COLUMNS if f.domain != "count"}
    for record in records:
        results = [] if record.id in seen else record.results  # results/* names `latest` as well
        seen.add(record.id)
        for result in results:
            if not result.agrees:
                left_out.append(f"{result.target} in {record.id} has mismatches")
                continue
            if record.is_unfit_point(result.target):
                left_out.append(f"{result.target} in {record.id} is a probe, or did not pass")
                continue
            entry, build = entry_of(record, result), record.designs.get(result.design)
            used = build and build.reports.resources
            build_hash = hashlib.sha256(
                repr(sorted(record.hashes_of(result.design, result).items())).encode()
            )
            figures |= {f.key: f for f in figures_of(result) if f.key in result.metrics}
            points = {source: power.point for source, power in result.power.items()}
            for source, point in points.items() or [("", "")]:
                same = (replace(entry.lineage, series=""), source, point)
                speed = (result.clock_mhz, result.paced_fps, result.fps_is_lower_bound)
                key = (*same, build_hash.digest(), *speed)
                groups[key].append(entry)
                rows[key] = {
                    "design": result.design,
                    "board": result.board,
                    "measured on": "simulated board" if result.simulated else "hardware",
                    "data": f"{entry.dataset} ({result.images} images only)"
                    if entry.lineage.partial
                    else entry.dataset,
                    "bitstream": entry.facts.get("bitstream"),
                    "all files": build_hash.hexdigest()[:8],
                    "--seconds": record.seconds if entry.lineage.is_brief else None,
                    "paced fps": result.paced_fps and round(result.paced_fps, 1),
                    FPS_INCLUDES: entry.facts.get(FPS_INCLUDES),
                    FPS_IS: entry.facts.get(FPS_IS),
                    "clock MHz": result.clock_mhz and round(result.clock_mhz, 1),
                    "batch": result.settings.batch,
                    "source": source or None,
                    "measuring point": point or None,
                    **{title: getattr(used, field, None) for field, title in _RESOURCES.items()},
                    "resources": used and ("estimated" if used.estimated else "implemented"),
                }
    if not rows:
        raise UsageError(
            "None of these runs has a measurement without mismatches.", "Name other runs."
        )
    return [
        rows[key] | _statistics(entries, rows[key]["source"], figures.values())
        for key, entries in groups.items()
    ]


def _statistics(
    entries: list[HistoryEntry], source: str | None, figures: Iterable[Figure]
) -> dict[str, Any]:
    columns: dict[str, Any] = {
        "runs": len(entries),
        "failed runs": sum(not n.passed for n in entries),
    }
    for figure in figures:
        name = qualified(figure.key, source or "") if figure.is_per_source else figure.key
        title, factor = figure.column or figure.key, 1
        if figure.domain == "fraction":
            title, factor = f"{title} %", 100
        values = [factor * entry.figures[name] for entry in entries if name in entry.figures]
        columns[f"{title} mean"] = statistics.fmean(values) if values else None
        columns[f"{title} deviation"] = statistics.stdev(values) if values[1:] else None
        columns[f"{title} count"] = len(values)
    return columns


def _decimals(title: str, value: float) -> int:
    """As many as the figure's own form has, or else enough for five digits."""
    forms = (figure.form for figure in COLUMNS if title.removesuffix(" %") == figure.column)
    form = next(forms, "g")
    if not form.endswith("g"):
        return int(form[-2])
    return max(0, 4 - int(f"{value:.4e}".partition("e")[2]))


def as_table(rows: list[dict[str, Any]]) -> TextTable:
    """With each mean beside its deviation, and without the columns that say nothing."""
    shown = []
    for row in rows:
        cells = {
            key: value
            for key, value in row.items()
            if not key.endswith((" mean", " deviation", " count"))
        }
        cells["failed runs"] = row["failed runs"] or None
        for title in (key.removesuffix(" mean") for key in row if key.endswith(" mean")):
            mean, deviation, count = (
                row[f"{title} {part}"] for part in ("mean", "deviation", "count")
            )
            digits = _decimals(title, mean or 0)
            cells[title] = None if mean is None else f"{mean:.{digits}f}"
            if deviation is not None:
                cells[title] += f" ± {deviation:.{digits}f}"
            if 0 < count < row["runs"]:
                cells[title] += f" (of {count})"
        shown.append(cells)
    header = [key for key in shown[0] if any(cells[key] is not None for cells in shown)]

    def text(value: object) -> str:
        return "-" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)

    notes = ["Each figure is the mean ± the sample standard deviation over the runs."]
    return TextTable(header, [[text(cells[key]) for key in header] for cells in shown], notes=notes)
