"""The rows of `harness table` as text: which columns there are, and the notes below them."""

from collections.abc import Sequence

from harness.config.explain import nearest
from harness.errors import UsageError
from harness.history.entries import FPS_INCLUDES, FPS_IS
from harness.judge.figures import COLUMNS
from harness.report.notes import describe_processor
from harness.report.points import telling_apart
from harness.report.pooled import RESOURCES, SPEED_UP, SPEED_UP_IS, SPEED_UP_OVER, STATISTICS, Row
from harness.report.tables import PAGE_WIDTH_PT, TextTable

_PLAIN_CONDITIONS = ("design", "board", "measured on", "data", "clock MHz", "batch", "source")
_FURTHER_CONDITIONS = ("all files", "--seconds", "measuring point", "paced fps")
# The last of these are the first to go where the page is too narrow. The user's own metrics follow.
_BY_IMPORTANCE = ("fps", SPEED_UP, "mJ per image", "LUT", "accuracy %", "load W", "p50 ms")
_ONLY_ON_REQUEST = ("p90 ms", "rise W")
_SIGNS = {"a lower bound": "≥", "an upper bound": "≤", "a ratio of lower bounds": "≈"}
_KEYS = {figure.key: figure.column for figure in COLUMNS} | RESOURCES


def columns_named(rows: Sequence[Row], names: str) -> list[str]:
    """By heading or by a figure's key, whatever their case, spaces and signs."""
    titles = _titles(rows)
    if names == "all":
        return [title for title in titles if _has_values(rows, title)]
    known = {_bare(title): title for title in titles}
    known |= {_bare(key): known[_bare(t)] for key, t in _KEYS.items() if t and _bare(t) in known}
    for name in names.split(","):
        if _bare(name) not in known:
            raise UsageError(
                f"These runs have no column {name.strip()!r}. The nearest is "
                f"{nearest(name, titles)}.",
                f"Choose from: {', '.join(titles)}.",
            )
    return list(dict.fromkeys(known[_bare(name)] for name in names.split(",")))


def columns_for_a_page(rows: Sequence[Row]) -> tuple[list[str], list[str]]:
    """Those that tell the rows apart and as many figures as fit, and then the ones that do not."""
    conditions = ["design", *telling_apart(rows, _PLAIN_CONDITIONS, _FURTHER_CONDITIONS)]
    conditions = list(dict.fromkeys(conditions))
    measured = [title for title in _titles(rows) if f"{title} mean" in rows[0]]
    wanted = dict.fromkeys([*_BY_IMPORTANCE, *measured, *RESOURCES.values()])
    figures = [t for t in wanted if t not in _ONLY_ON_REQUEST and _has_values(rows, t)]
    order = [*measured, *RESOURCES.values()]
    order.insert(order.index("fps") + 1, SPEED_UP)
    count = len(figures)
    while True:
        columns = [*conditions, *sorted(figures[:count], key=order.index)]
        if count <= 1 or as_table(rows, columns).latex_width_pt() <= PAGE_WIDTH_PT:
            return columns, figures[count:]
        count -= 1


def only(rows: Sequence[Row], columns: Sequence[str]) -> list[Row]:
    """For CSV and JSON. What says that a figure is not to be taken at face value stays."""
    keys = [key for title in columns for key in rows[0] if _title(key) == title]
    qualifiers = {"fps": FPS_IS, SPEED_UP: SPEED_UP_IS}
    qualifiers |= dict.fromkeys(RESOURCES.values(), "resources")
    keys += [*(qualifiers[title] for title in columns if title in qualifiers), "measured on"]
    if any(row["overclocked"] for row in rows) or "clock MHz" in columns:
        keys.append("overclocked")
    if not all(row["passed"] for row in rows):
        keys.append("passed")
    return [{key: row[key] for key in keys} for row in rows]


def as_table(rows: Sequence[Row], columns: Sequence[str]) -> TextTable:
    if "measured on" not in columns and _common(rows, "measured on") is None:
        columns = [*columns, "measured on"]
    cells = [[_cell(row, title) for title in columns] for row in rows]
    for row, line in zip(rows, cells, strict=True):
        if row["overclocked"] and "clock MHz" not in columns:
            line[0] += "†"
        if not row["passed"]:
            line[0] += "‡"
    return TextTable(columns, cells, notes=_notes(rows, columns))


def _title(key: str) -> str:
    title, _, last = key.rpartition(" ")
    return title if last in STATISTICS else key


def _titles(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(map(_title, rows[0])))


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _has_values(rows: Sequence[Row], title: str) -> bool:
    return any(row.get(f"{title} mean", row.get(title)) is not None for row in rows)


def _common(rows: Sequence[Row], key: str) -> object:
    """The value that all rows have, or None."""
    return rows[0][key] if all(row[key] == rows[0][key] for row in rows) else None


def _cell(row: Row, title: str) -> str:
    value = row.get(f"{title} mean", row.get(title))
    if value is None:
        return "-"
    if f"{title} mean" in row:
        return _mean_and_deviation(row, title)
    if title == SPEED_UP:
        return _SIGNS.get(row[SPEED_UP_IS], "") + (
            f"{value:#.3g}" if value < 100 else f"{value:.0f}"
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    text = f"{value:.10g}" if isinstance(value, float) else str(value)
    if title in RESOURCES.values() and row["resources"] == "estimated":
        return f"{text}*"
    return f"{text}†" if title == "clock MHz" and row["overclocked"] else text


def _mean_and_deviation(row: Row, title: str) -> str:
    mean, deviation, count = (row[f"{title} {part}"] for part in STATISTICS)
    digits = _decimals(title, mean)
    text = f"{'≥' if title == 'fps' and row[FPS_IS] else ''}{mean:.{digits}f}"
    if deviation and round(deviation, digits):
        text += f" ± {deviation:.{digits}f}"
    return f"{text} (of {count})" if count < row["runs"] else text


def _decimals(title: str, value: float) -> int:
    """As many as the figure's own form has, or else enough for five digits."""
    forms = (figure.form for figure in COLUMNS if title.removesuffix(" %") == figure.column)
    form = next(forms, "g")
    if form.endswith("g"):
        return max(0, 4 - int(f"{value:.4e}".partition("e")[2]))
    return int(form[-2])


def _notes(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    """They say all that the rows share, so that it needs no column."""
    notes = []
    if _common(rows, "measured on") == "simulated board":
        notes.append("Simulated: these figures say nothing about hardware.")
    forms = {
        "board": "board {}",
        "data": "data {}",
        "clock MHz": "{:g} MHz",
        "batch": "batch {}",
        "--seconds": "a brief run of {:g} s",
    }
    shared = [
        form.format(value)
        for key, form in forms.items()
        if key not in columns and (value := _common(rows, key)) is not None
    ]
    if shared:
        notes.append(f"All rows: {', '.join(shared)}.")
    fewest, most = min(row["runs"] for row in rows), max(row["runs"] for row in rows)
    if most > 1:
        runs = str(most) if fewest == most else f"{fewest} to {most}"
        notes.append(f"Mean of {runs} runs, ± the sample standard deviation unless it rounds to 0.")
    else:
        notes.append("Each row is one run.")
    if SPEED_UP in columns:
        notes.append(f"The speed-up is in fps, over {rows[0][SPEED_UP_OVER]}.")
    return list(
        dict.fromkeys([*notes, *(note for row in rows for note in _notes_on(row, columns))])
    )


def _notes_on(row: Row, columns: Sequence[str]) -> list[str]:
    design, notes = row["design"], []
    if row["source"] and {*columns} & {f.column for f in COLUMNS if f.is_per_source}:
        notes.append(f"Power: {row['source']}, at the {row['measuring point']}.")
    if row["resources"] == "estimated" and {*columns} & {*RESOURCES.values()}:
        notes.append("* Estimated, not implemented.")
    if row["overclocked"]:
        notes.append("† Overclocked.")
    if not row["uses FPGA"]:
        notes.append(f"{design}: {describe_processor(simulated=row['measured on'] != 'hardware')}")
    elif row[FPS_INCLUDES]:
        notes.append(f"{design}: fps and latency include {row[FPS_INCLUDES]}.")
    if not row["passed"]:
        notes.append("‡ Not every run of this point passed.")
    return notes
