"""`harness sim`."""

import os
from typing import Annotated

import typer

from harness.cli.opening import dataset_or_synthetic
from harness.cli.options import DEFAULT_BOARDS_FILE, BoardsFile, DatasetName, Settings
from harness.cli.waiting import wait_until_stopped
from harness.errors import UsageError


def sim(
    board: Annotated[
        str | None,
        typer.Option(help="Take the part and faults of this simulated board of the lab."),
    ] = None,
    name: Annotated[str, typer.Option(help="The board's name in the printed entry.")] = "served",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="On 127.0.0.1. 0 takes a free one.")
    ] = 0,
    password_env: Annotated[
        str | None,
        typer.Option(
            help="Login and sudo ask for the password in this variable. Default: a new key."
        ),
    ] = None,
    dataset: DatasetName = None,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
) -> None:
    """Serve a simulated board with the lab's designs until stopped, and print its entry."""
    from harness.board.ssh.address import Secret
    from harness.config.board import BoardConfig
    from harness.config.lab import LabConfig
    from harness.sim.serving import boards_file_entry, served_board

    lab = LabConfig(boards_file.absolute(), settings or ())
    config = lab.board(board) if board else BoardConfig(simulated=True)
    if config.is_remote:
        raise UsageError(f"{board} has a `host`.", "Name a simulated board that has none.")
    if password_env and not os.environ.get(password_env):
        raise UsageError("The variable that --password-env names is not set.", "Export it.")
    password = Secret(os.environ[password_env]) if password_env else None
    images = dataset_or_synthetic(lab, dataset)

    def left_out(design: str, error: UsageError) -> None:
        typer.echo(f"The board will not know the design {design}. {error}", err=True)

    serving = served_board(
        lab, name, config, images, port=port, password=password, on_left_out=left_out
    )
    with serving as (simulator, designs):
        typer.echo(boards_file_entry(name, simulator, config, designs, password_env) + "\n")
        wait_until_stopped("Serving a simulated board. Ctrl-C stops it.")
