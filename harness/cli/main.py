"""The entry point: it lists the commands, and turns errors into messages and exit statuses."""

import sys
import traceback
from functools import partial
from typing import Annotated

import typer

import harness
from harness import log
from harness.cli.classify import classify
from harness.cli.doctor import doctor
from harness.cli.evaluate import evaluate
from harness.cli.fetch import fetch
from harness.cli.fold import fold
from harness.cli.history import accept, compare, history
from harness.cli.init import init
from harness.cli.limits import limits
from harness.cli.plot import plot
from harness.cli.report import paper, report, table
from harness.cli.reserve import reserve
from harness.cli.rtl import rtl
from harness.cli.sim import sim
from harness.cli.stages import stages
from harness.cli.sweep import sweep
from harness.cli.train import train
from harness.errors import HarnessError, UsageError
from harness.record.text import printable

app = typer.Typer(
    help="Tools around the hardware-in-the-loop suites. To run those: pytest suites/ --board NAME",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(harness.__version__)
        raise typer.Exit


@app.callback()
def _common(
    context: typer.Context,
    verbose: Annotated[
        int, typer.Option("-v", count=True, help="Show each step; -vv shows all.")
    ] = 0,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    if verbose:
        context.with_resource(log.shown(partial(typer.echo, err=True), verbose))


_FOR_THE_LAB = (init, doctor, fetch, sim, reserve, sweep)
_FOR_NETWORKS = (evaluate, classify, train, fold, stages)
_FOR_STORED_RUNS = (report, history, compare, accept, table, plot, limits, paper)
for command in (*_FOR_THE_LAB, *_FOR_STORED_RUNS, *_FOR_NETWORKS):
    app.command()(command)
app.add_typer(rtl)


def _print_crash(_kind: object, error: BaseException, _frames: object) -> None:
    print(printable("".join(traceback.format_exception(error))), end="", file=sys.stderr)


def main() -> None:
    sys.excepthook = _print_crash
    try:
        app()
    except HarnessError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(4 if isinstance(error, UsageError) else 1)
