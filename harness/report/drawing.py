"""From a chart to a picture. Only this module imports matplotlib, which takes half a second."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from harness.record.text import printable
from harness.report.charts import Axis, Chart, Dot, Mark

_FONT_PT, _SMALL_PT = 8, 6.5
_LETTER_IN, _SMALL_LETTER_IN = 0.058, 0.051  # the mean width of DejaVu Sans, with some room
_LINE_IN, _SMALL_LINE_IN = 0.15, 0.115
_PLOT_HEIGHT_IN, _ROW_IN = 1.65, 0.19
_LONGEST_LABEL = 56
_MOST_NAMED_CLASSES = 60
_FAR_APART = 30
_ALARM = "#B2182B"

_STYLE: dict[Any, Any] = {
    "font.size": _FONT_PT,
    "xtick.labelsize": _FONT_PT - 1,
    "ytick.labelsize": _FONT_PT - 1,
    "text.parse_math": False,  # a design's name may hold dollar signs
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "harness",  # the same chart gives the same file
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "grid.color": "#d8d8d8",
    "grid.linewidth": 0.4,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "hatch.linewidth": 0.5,
}
# Files carry no date, so that an unchanged figure is unchanged in git too.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
    "png": {},
}

# Okabe and Ito's colours, which colour-blind readers tell apart. In grey the shapes do that.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#333333")
_MARKERS = "osDp^vh<>"
_DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_HATCHES = ("", "/////", ".....", "xxxx")
# An arrow's tail is at the origin, so that it starts at its dot.
_ARROW_UP = [(0, 0), (0, 1), (-0.22, 0.68), (0, 1), (0.22, 0.68), (0, 1), (0, 0)]
_MARKS: dict[Mark, dict[str, Any]] = {
    "overclocked": {"marker": "o", "markersize": 8.5, "color": "#333333"},
    "lower bound": {"marker": _ARROW_UP, "markersize": 17, "color": "#333333"},
    "upper bound": {"marker": -np.array(_ARROW_UP), "markersize": 17, "color": "#333333"},
    "wrong answers": {"marker": "x", "markersize": 9, "color": _ALARM, "markeredgewidth": 1.2},
    "did not pass": {"marker": "s", "markersize": 8.5, "color": _ALARM},
}

_Legend = list[tuple[Artist, str]]


class _Margins(NamedTuple):
    """In inches. They are counted from the text, as matplotlib's layout would double the time."""

    left: float
    right: float
    top: float
    bottom: float


def picture(chart: Chart, form: str, width_in: float) -> bytes:
    """A file's content, as "svg", "pdf" or "png". The user's matplotlibrc plays no part."""
    content = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        if form == "svg":  # its text is set by the viewer, who has more fonts
            warnings.filterwarnings("ignore", "Glyph", UserWarning)
        _figure(chart, width_in).savefig(content, format=form, dpi=300, metadata=_METADATA[form])
    return content.getvalue()


def inline_svg(chart: Chart, width_in: float) -> str:
    """For a page, which has its own background and in which no two elements may share an id."""
    svg = picture(chart, "svg", width_in).decode()
    svg = re.sub(r'<g id="patch_1">.*?</g>', "", svg[svg.index("<svg") :], count=1, flags=re.S)
    return re.sub(r'(?<=<g) id="\w+\.?\w*"| xmlns(:xlink)?="[^"<>]*"(?=[^<]*>)', "", svg)


def _figure(chart: Chart, width_in: float) -> Figure:
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1))
    if chart.style == "matrix":
        legend = _Legend()
        margins, height_in = _draw_matrix(axes, chart, width_in)
    else:
        legend = _draw_bars(axes, chart) if chart.style == "bars" else _draw_plot(axes, chart)
        is_bars = chart.style == "bars"
        labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
        lines = [label.split("\n") for label in labels]
        letters = max((len(line) for label in lines for line in label), default=0)
        left = _LETTER_IN * letters + (0.16 if is_bars else 0.32)
        margins = _Margins(min(left, width_in / 2), 0.14, 0.08, 0.38)
        rows = len(chart.x.names) * max(len(chart.series), 0.7 * max(map(len, lines), default=1))
        height_in = _ROW_IN * (rows + 1) if is_bars else _PLOT_HEIGHT_IN
        axes.yaxis.set_label_coords((0.16 - margins.left) / _between(margins, width_in), 0.5)
        axes.xaxis.set_label_coords(0.5, -0.22 / height_in)
    _frame(axes, chart, legend, margins, width_in, height_in)
    return figure


def _between(margins: _Margins, width_in: float) -> float:
    return width_in - margins.left - margins.right


def _frame(
    axes: Axes, chart: Chart, legend: _Legend, margins: _Margins, width_in: float, height_in: float
) -> None:
    """Sizes the figure, with the stamps and the legend above the plot, and the notes below."""
    figure = axes.get_figure(root=True)
    assert figure is not None
    labels = [_short(label) for _, label in legend]
    entry_in = 0.42 + _SMALL_LETTER_IN * max(map(len, labels), default=0)
    columns = max(1, int((width_in - 0.1) / entry_in))
    legend_in = _LINE_IN * math.ceil(len(labels) / columns)
    letters = int((width_in - 0.1) / _SMALL_LETTER_IN)
    stamp = textwrap.fill(", ".join(chart.stamps).upper(), letters * 2 // 3)  # capitals are wide
    stamp_in = _LINE_IN * len(stamp.splitlines())
    notes = textwrap.wrap(printable(" ".join(chart.notes)), letters)
    bottom = margins.bottom + _SMALL_LINE_IN * len(notes) + (0.04 if notes else 0)
    total = bottom + height_in + margins.top + legend_in + stamp_in

    figure.set_size_inches(width_in, total)
    box = np.array([margins.left, bottom, _between(margins, width_in), height_in])
    axes.set_position(tuple(box / ([width_in, total] * 2)))
    axes.set_title("", y=1)  # a given place spares matplotlib from measuring every label for one
    inches = figure.dpi_scale_trans
    if chart.stamps:
        style: dict[str, Any] = {"color": _ALARM, "weight": "bold", "size": _SMALL_PT, "va": "top"}
        figure.text(width_in - 0.05, total - 0.04, stamp, ha="right", transform=inches, **style)
    if legend:
        figure.legend(
            [handle for handle, _ in legend],
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, 1 - stamp_in / total),
            ncols=columns,
            fontsize=_SMALL_PT,
            frameon=False,
            borderaxespad=0,
            columnspacing=1.2,
            labelspacing=0.65,
            handlelength=2.4,
            handletextpad=0.5,
        )
    for number, line in enumerate(reversed(notes)):
        place = 0.05, 0.05 + number * _SMALL_LINE_IN
        figure.text(*place, line, size=_SMALL_PT, color="#444444", transform=inches)


def _draw_plot(axes: Axes, chart: Chart) -> _Legend:
    legend = _Legend()
    looks = zip(chart.series, cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
    for series, colour, marker, dashes in looks:
        xs, ys = [dot.x for dot in series.dots], [dot.y for dot in series.dots]
        handle: Artist
        if chart.style == "columns":
            corners = [
                [(x - 0.4, 0), (x - 0.4, y), (x + 0.4, y), (x + 0.4, 0)] for x, y, *_ in series.dots
            ]
            handle = axes.add_collection(PolyCollection(corners, facecolors=colour))
        elif chart.style == "traces":
            (handle,) = axes.plot(xs, ys, color=colour, linestyle=dashes, linewidth=0.8)
        else:
            (handle,) = axes.plot(xs, ys, color=colour, linestyle=dashes, marker=marker)
            if chart.style == "dots":  # pale inside, so that one does not hide another
                handle.set(linestyle="none", markersize=6, markerfacecolor=(colour, 0.45))
            _draw_errors(axes, series.dots)
        if series.label:
            legend.append((handle, series.label))

    dots = [dot for series in chart.series for dot in series.dots]
    for mark, look in _MARKS.items():
        if marked := [(dot.x, dot.y) for dot in dots if mark in dot.marks]:
            (handle,) = axes.plot(*np.transpose(marked), linestyle="none", fillstyle="none", **look)
            legend.append((handle, mark))
    for design, x in chart.no_result:
        axes.axvline(x, color=_ALARM, linestyle=":", linewidth=0.8)
        upright: dict[str, Any] = {"rotation": 90, "ha": "right", "va": "center", "color": _ALARM}
        words = f"{_short(design, 20)}: no result"
        middle = axes.get_xaxis_transform()
        axes.annotate(words, (x, 0.35), (-2, 0), middle, "offset points", size=_SMALL_PT, **upright)
    for number, (start, end) in enumerate(chart.bands):
        axes.axvspan(start, end, color="#777777", alpha=0.2 if number % 2 else 0.1, linewidth=0)

    axes.margins(0.06, 0.12)
    axes.grid(axis="y")
    _scale(axes, "x", chart.x, [*(dot.x for dot in dots), *(x for _, x in chart.no_result)])
    _scale(axes, "y", chart.y, [dot.y for dot in dots])
    if chart.style == "columns":
        axes.set_ylim(max(0, min(dot.y for dot in dots) // 5 * 5 - 5), 100)
    return legend


def _draw_errors(axes: Axes, dots: Sequence[Dot]) -> None:
    look: dict[str, Any] = {"fmt": "none", "ecolor": "#222222", "elinewidth": 0.6, "capsize": 2.5}
    if upright := [(dot.x, dot.y, dot.error) for dot in dots if dot.error]:
        x, y, error = np.transpose(upright)
        axes.errorbar(x, y, yerr=error, capthick=0.6, zorder=1.8, **look)
    if level := [(dot.x, dot.y, dot.x_error) for dot in dots if dot.x_error]:
        x, y, error = np.transpose(level)
        axes.errorbar(x, y, xerr=error, capthick=0.6, zorder=1.8, **look)


def _draw_bars(axes: Axes, chart: Chart) -> _Legend:
    """They start at zero and carry their values, so their marks are in words."""
    legend, thickness = _Legend(), 0.8 / len(chart.series)
    looks = zip(chart.series, cycle(_COLOURS), cycle(_HATCHES))
    longest = max(dot.y + dot.error for series in chart.series for dot in series.dots)
    for number, (series, colour, hatch) in enumerate(looks):
        rows = [dot.x - 0.4 + (number + 0.5) * thickness for dot in series.dots]
        lengths = [dot.y for dot in series.dots]
        bars = axes.barh(rows, lengths, thickness, color=colour, hatch=hatch, edgecolor="white")
        for row, dot in zip(rows, series.dots, strict=True):
            _draw_errors(axes, [Dot(dot.y, row, x_error=dot.error)])
            end = dot.y + dot.error + longest / 50
            axes.text(end, row, dot.text, va="center", size=_SMALL_PT)
        if series.label:
            legend.append((bars[0], series.label))
    axes.set_yticks(range(len(chart.x.names)), [_row_name(name) for name in chart.x.names])
    axes.set_ylim(len(chart.x.names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    _scale(axes, "x", chart.y, [])
    axes.locator_params(axis="x", nbins=4)
    letters = max(len(dot.text) for series in chart.series for dot in series.dots)
    axes.set_xlim(0, longest * (1.06 + 0.036 * letters))
    return legend


def _draw_matrix(axes: Axes, chart: Chart, width_in: float) -> tuple[_Margins, float]:
    """Its colours are logarithmic, or the diagonal would hide every confusion."""
    size = len(chart.x.names)
    counts = np.zeros((size, size))
    rows, columns, amounts = np.transpose(chart.cells)
    counts[rows, columns] = amounts
    names = [_short(name, 34) for name in chart.y.names]
    is_named = size <= _MOST_NAMED_CLASSES
    letters = max(map(len, names)) if is_named else 4
    margins = _Margins(min(0.36 + _SMALL_LETTER_IN * letters, width_in / 2.4), 0.62, 0.06, 0.42)
    side_in = _between(margins, width_in)
    cell_pt = 72 * side_in / size

    shades = LinearSegmentedColormap.from_list("", ["#c6dbef", "#4292c6", "#08306b"])
    most = max(10, counts.max())
    image = axes.imshow(counts, shades, LogNorm(1, most), interpolation="none", aspect="auto")
    scale = axes.figure.colorbar(image, axes.inset_axes((1 + 0.06 / side_in, 0, 0.08 / side_in, 1)))
    scale.set_label("Images", labelpad=1)
    _show_plain_numbers(scale.ax.yaxis)
    axes.spines[:].set_visible(True)
    axes.set_xlabel(chart.x.title)
    axes.set_ylabel(chart.y.title)
    if is_named:
        font_pt = min(_SMALL_PT, cell_pt * 0.8)
        axes.set_xticks(range(size), chart.x.names, size=font_pt, rotation=90 if size > 12 else 0)
        axes.set_yticks(range(size), names, size=font_pt)
        axes.tick_params(length=1.5, width=0.4, pad=1.5)
        for row, column, count in chart.cells:
            ink = "white" if count > most**0.45 else "black"
            fitting_pt = min(_SMALL_PT, 1.4 * cell_pt / max(2, len(str(count))))
            axes.text(
                column,
                row,
                str(count),
                ha="center",
                va="center_baseline",
                size=fitting_pt,
                color=ink,
            )
    return margins, side_in


def _scale(axes: Axes, side: str, axis: Axis, values: Sequence[float]) -> None:
    own: PlotAxis = getattr(axes, f"{side}axis")
    set_scale, set_limits = getattr(axes, f"set_{side}scale"), getattr(axes, f"set_{side}lim")
    axes.autoscale_view()
    own.set_label_text(_short(axis.title))
    own.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=axis.scale == "whole"))
    if axis.scale == "doubling":
        set_scale("log", base=2)
        places = sorted(set(values))
        own.set_ticks(places[:: math.ceil(len(places) / 7)])
    elif axis.scale == "wide" and values and 0 < _FAR_APART * min(values) < max(values):
        set_scale("log")
        is_vast = max(values) > 1000 * min(values)
        own.set_major_locator(ticker.LogLocator(subs=[1] if is_vast else [1, 3], numticks=20))
    elif axis.scale == "wide":
        set_limits(0, max(own.get_view_interval()[1], 1.1 * max(values, default=0)))
    elif axis.scale == "steady":
        low, high = own.get_data_interval()
        half = max(0.62 * (high - low), abs(high) / 200) or 1
        set_limits((low + high) / 2 - half, (low + high) / 2 + half)
    _show_plain_numbers(own)


def _show_plain_numbers(axis: PlotAxis) -> None:
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value + 0:,.10g}"))
    axis.set_minor_locator(ticker.NullLocator())


def _row_name(text: str) -> str:
    return textwrap.fill(_short(text), 26)


def _short(text: str, most: int = _LONGEST_LABEL) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= most else f"{line[: most // 2]}…{line[1 - most // 2 :]}"
