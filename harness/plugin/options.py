"""The command line. Each option but --boards-file is the keyword of `Lab` with the same name."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.plugin.entry import DEFAULT_BOARDS_FILE

if TYPE_CHECKING:
    from harness.record.target import Target
    from harness.session.lab import Lab

_LIST: dict[str, Any] = {"action": "append"}
_SWITCH: dict[str, Any] = {"action": "store_true"}
_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "--board NAME": (
        "a board to run on; repeatable, and takes comma lists, globs and `all`",
        _LIST,
    ),
    "--design NAME": ("the same forms (default: the board's `designs`, else every design)", _LIST),
    "--set KEY=VALUE": ("override one key of the boards file", _LIST),
    "--label KEY=VALUE": ("keep this in the record and show it in reports", _LIST),
    "--boards-file PATH": ("the lab (default: boards.toml in the root folder)", {}),
    "--dataset PATH": ("a file or folder of inputs; or `gtsrb`, or `synthetic`", {}),
    "--images N": ("run a seeded subset with every class", {"type": int}),
    "--seconds S": (
        "least measuring time per design; 0 is one pass (default: 25)",
        {"type": float},
    ),
    "--only-images FILE": ("run just the images that this file names, one on each line", {}),
    "--series NAME": ("compare only with earlier runs of this series (default: main)", {}),
    "--baseline RUN": ("compare with this one run, and not with the last 20 that passed", {}),
    "--lock-timeout S": ("how long to wait for a board in use (default: 600)", {"type": float}),
    "--results-dir PATH": ("where runs are kept (default: results/ beside the boards file)", {}),
    "--require-baseline": ("make it an error that there are no runs to compare with", _SWITCH),
    "--require-hardware": ("refuse a simulated board, synthetic data or a partial run", _SWITCH),
    "--hold-on-failure": (
        "after a failure, keep the board locked and untouched until Ctrl-C",
        _SWITCH,
    ),
}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "hardware in the loop (pytest-pynq-harness)")
    for usage, (text, more) in _OPTIONS.items():
        option, *metavar = usage.split()
        more = more | {"metavar": metavar[0]} if metavar else more
        group.addoption(option, help=text, dest=f"harness_{_keyword(option)}", **more)


def names_a_board(config: pytest.Config) -> bool:
    return bool(config.getoption("--board"))


def boards_file(config: pytest.Config) -> Path:
    return _path(config, "--boards-file") or config.stash[DEFAULT_BOARDS_FILE].resolve()


def results_folder(config: pytest.Config) -> Path:
    return _path(config, "--results-dir") or boards_file(config).parent / "results"


def selection(config: pytest.Config) -> tuple[list[str], list["Target"]]:
    """The boards and designs that are named. It is quicker than a lab, which loads numpy."""
    from harness.config.lab import LabConfig
    from harness.config.selection import select_boards, select_targets

    lab = LabConfig(boards_file(config), config.getoption("--set") or ())
    boards = select_boards(lab, config.getoption("--board") or ())
    return boards, select_targets(lab, boards, config.getoption("--design") or ())


def lab_of(config: pytest.Config) -> "Lab":
    from harness.session.lab import Lab

    options = (usage.split()[0] for usage in _OPTIONS)
    given = {_keyword(option): config.getoption(option) for option in options}
    given |= {"boards_file": boards_file(config), "results_dir": results_folder(config)}
    return Lab(**{keyword: value for keyword, value in given.items() if value is not None})


def _keyword(option: str) -> str:
    return option[2:].replace("-", "_")


def _path(config: pytest.Config, option: str) -> Path | None:
    given = config.getoption(option)
    return given and (config.invocation_params.dir / Path(given).expanduser()).resolve()
