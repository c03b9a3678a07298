"""The command line."""

from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from harness.plugin.entry import DEFAULT_BOARDS_FILE

if TYPE_CHECKING:
    from harness.session.plan import Options

_LISTS = {
    "--board": ("NAME", "a board to run on; repeatable, and takes comma lists, globs and `all`"),
    "--design": ("NAME", "the same forms (default: the board's `designs`, else every design)"),
    "--set": ("KEY=VALUE", "override one key of the boards file"),
    "--label": ("KEY=VALUE", "keep this in the record and show it in reports"),
}
_SWITCHES = {
    "--require-baseline": "make it an error that there are no earlier runs to compare with",
    "--require-hardware": "refuse a simulated board, synthetic data or a partial run",
    "--hold-on-failure": "after a failure, keep the board locked and untouched until Ctrl-C",
}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("harness", "hardware in the loop (pytest-pynq-harness)")

    def add(option: str, metavar: str, text: str, **more: object) -> None:
        group.addoption(option, metavar=metavar, help=text, dest=_dest(option), **more)

    for option, (metavar, text) in _LISTS.items():
        add(option, metavar, text, action="append", default=[])
    add("--boards-file", "PATH", "the lab (default: boards.toml in the root folder)")
    add("--dataset", "PATH", "a zip, folder or .npz; or `gtsrb`, or `synthetic`")
    add("--images", "N", "run a seeded subset with every class", type=int)
    add(
        "--seconds", "S", "least measuring time per design; 0 is one pass (default: 25)", type=float
    )
    add(
        "--only-images",
        "FILE",
        "run just the images that this file names, one on each line",
        type=Path,
    )
    add("--series", "NAME", "compare only with earlier runs of this series (default: main)")
    add("--baseline", "RUN", "compare with this one run, and not with the last 20 that passed")
    add("--lock-timeout", "S", "how long to wait for a board in use (default: 600)", type=float)
    add("--results-dir", "PATH", "where runs are kept (default: results/ beside the boards file)")
    for option, text in _SWITCHES.items():
        group.addoption(option, help=text, dest=_dest(option), action="store_true")


def names_a_board(config: pytest.Config) -> bool:
    return bool(config.getoption("--board"))


def boards_file(config: pytest.Config) -> Path:
    return _path(config, "--boards-file") or config.stash[DEFAULT_BOARDS_FILE].resolve()


def results_folder(config: pytest.Config) -> Path:
    return _path(config, "--results-dir") or boards_file(config).parent / "results"


def run_options(config: pytest.Config) -> "Options":
    from harness.session.plan import Options

    fields = {
        "boards": "--board",
        "designs": "--design",
        "settings": "--set",
        "labels": "--label",
        "dataset": "--dataset",
        "images": "--images",
        "only_images": "--only-images",
        "seconds": "--seconds",
        "series": "--series",
        "baseline": "--baseline",
        "require_baseline": "--require-baseline",
        "lock_timeout_s": "--lock-timeout",
        "require_hardware": "--require-hardware",
        "hold_on_failure": "--hold-on-failure",
    }
    given = {field: config.getoption(option) for field, option in fields.items()}
    return Options(
        boards_file(config), **{k: value for k, value in given.items() if value is not None}
    )


def _dest(option: str) -> str:
    return f"harness_{option[2:].replace('-', '_')}"


def _path(config: pytest.Config, option: str) -> Path | None:
    given = config.getoption(option)
    return given and (config.invocation_params.dir / Path(given).expanduser()).resolve()
