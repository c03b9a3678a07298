"""One table of text, as Markdown or LaTeX, or for the console. Its cells stay text in each."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rich import box
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from harness.record.text import printable

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "±": r"$\pm$"}
    | {"≥": r"$\geq$", "≤": r"$\leq$", "≈": r"$\approx$", "†": r"\dag{}", "*": "{*}"}
    | {"‡": r"\ddag{}"}
)

PAGE_WIDTH_PT = 345
"""The text of LaTeX's article class. Springer's and two-column pages are wider."""
_COLUMN_GAP_PT = 7


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    title: str = ""
    notes: Sequence[str] = ()

    def markdown(self) -> str:
        def escaped(text: str) -> str:
            return re.sub(r"([\\`*_<>\[\]|&~$])", r"\\\1", _one_line(text))

        lines = [f"| {' | '.join(map(escaped, row))} |" for row in (self.header, *self.rows)]
        lines.insert(1, "|---" * len(self.header) + "|")
        parts = [f"**{escaped(self.title)}**"] if self.title else []
        return "\n\n".join([*parts, "\n".join(lines), *map(escaped, self.notes)]) + "\n"

    def latex(self) -> str:
        """It needs no package. The notes are printed, since they say what is simulated."""

        def line(cells: Sequence[str]) -> str:
            return " & ".join(_one_line(cell).translate(_LATEX) for cell in cells) + r" \\"

        sides = "".join(
            "r" if all(re.match(r"[-≥≤≈\d]", row[at]) for row in self.rows) else "l"
            for at in range(len(self.header))
        )
        lines = [
            rf"{{\footnotesize\setlength{{\tabcolsep}}{{{_COLUMN_GAP_PT / 2}pt}}",
            rf"\begin{{tabular}}{{{sides}}}",
            r"\hline",
            *(line(cells) for cells in self._heading_lines() if any(cells)),
            r"\hline",
            *map(line, self.rows),
            r"\hline",
            r"\end{tabular}\par\smallskip",
            *(_one_line(note).translate(_LATEX) for note in self.notes),
            r"\par}",
        ]
        return "\n".join(lines) + "\n"

    def latex_width_pt(self) -> float:
        columns = zip(*self._heading_lines(), *self.rows, strict=True)
        return sum(_COLUMN_GAP_PT + max(map(_width_pt, column)) for column in columns)

    def _heading_lines(self) -> list[Sequence[str]]:
        """A heading's last word, which is often its unit, goes on a second line."""
        halves = ([*title.rsplit(" ", 1), ""][:2] for title in self.header)
        return list(zip(*halves, strict=True))

    def __rich__(self) -> Group:
        columns = (Column(Text(title), overflow="fold") for title in self.header)
        table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
        for row in self.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        title = [Text(printable(self.title), "bold")] if self.title else []
        return Group(*title, table, *(Text(printable(note)) for note in self.notes), Text())


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _width_pt(text: str) -> float:
    """In Computer Modern at 8 points, with each kind of character rounded up."""

    def width(sign: str) -> float:
        if sign in " .,-:ijlft()":
            return 3.4
        if sign.isdigit():
            return 4.3
        return 4.8 if sign.islower() and sign not in "mw" else 7.2

    return sum(map(width, text))
