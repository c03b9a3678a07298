"""`harness limits`."""

import json

import typer

from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, Json, ResultsDir, Run
from harness.cli.stored import run_folders


def limits(
    run: Run = "latest",
    results_dir: ResultsDir = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    as_json: Json = False,
) -> None:
    """Propose limits from a run that passed, as tables for the boards file."""
    from harness.judge.proposal import as_toml, propose_limits
    from harness.record.folder import open_run

    _, record = open_run(run, *run_folders(boards_file, results_dir))
    proposed = propose_limits(record)
    simulated = any(result.simulated for result in record.results)
    document = {"run": record.id, "simulated": simulated, "limits": proposed}
    typer.echo(json.dumps(document) if as_json else as_toml(record, proposed))
