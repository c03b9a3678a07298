"""Where the commands that read runs find them."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.options import DEFAULT_BOARDS_FILE
from harness.record.text import printable

if TYPE_CHECKING:
    from rich.console import Console

SpeedUpOver = Annotated[
    str | None,
    typer.Option(metavar="DESIGN", help="The speed-up's base. Default: the design with no FPGA."),
]


def run_folders(boards_file: Path, results_dir: Path | None) -> list[Path]:
    """The lab's `history` first, if it has one. --results-dir alone means just that folder."""
    from harness.config.lab import LabConfig

    has_lab = boards_file.exists() or boards_file != DEFAULT_BOARDS_FILE
    lab = LabConfig(boards_file.absolute()) if has_lab else None
    if results_dir:
        return [results_dir]
    history = lab.history if lab else None
    return [*filter(None, [history]), boards_file.parent / "results"]


def warn_of(damaged: Iterable[str]) -> None:
    for damage in damaged:
        typer.echo(f"Left out: {printable(damage)}.", err=True)


def console() -> "Console":
    from rich.console import Console

    from harness.report.summary import WIDTH

    plain = Console(highlight=False)
    return plain if plain.is_terminal else Console(highlight=False, width=WIDTH + 20)
