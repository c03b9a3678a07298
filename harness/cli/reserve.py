"""`harness reserve`."""

from contextlib import ExitStack, closing
from typing import Annotated

import typer

from harness.cli.options import DEFAULT_BOARDS_FILE, Boards, BoardsFile, Settings
from harness.cli.waiting import wait_until_stopped
from harness.hidden import masked


def reserve(
    boards: Boards = None,
    lock_timeout: Annotated[
        float, typer.Option(min=0, help="How long to wait for a board in use.")
    ] = 600,
    boards_file: BoardsFile = DEFAULT_BOARDS_FILE,
    settings: Settings = None,
) -> None:
    """Hold boards for work by hand until stopped. Runs wait for them, also while you reboot one."""
    from harness.config.lab import LabConfig
    from harness.config.selection import select_boards
    from harness.session.lease import BoardLease, check_access

    lab = LabConfig(boards_file.absolute(), settings or ())
    # In one order, so that two of these commands cannot deadlock.
    names = sorted(select_boards(lab, boards or ()))
    for name in names:
        check_access(lab, name)
    with ExitStack() as held:
        accesses = []
        for name in names:
            access = BoardLease(
                lab, name, lock_timeout, lambda holder: typer.echo(f"Waiting: held by {holder}")
            )
            accesses.append(held.enter_context(closing(access)))
            board = access.connect()
            typer.echo(
                f"Holding {name}{' (simulated)' * board.simulated}: "
                + masked(f"{access.address.user}@{access.address}")
            )

        def keep() -> None:
            for access in accesses:
                access.keep()

        wait_until_stopped("Ctrl-C lets go.", keep)
