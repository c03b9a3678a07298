"""Commands for the user to copy, which work from where the run was started."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from harness.hidden import shell_line
from harness.record.result import Result

if TYPE_CHECKING:
    from harness.session.lab import Lab

_SUITE = "suites/test_agreement.py"


def rerun_command(lab: "Lab", result: Result, names: Path) -> str:
    lab_folder = lab.config.path.parent
    suites = [path for path in (lab_folder / _SUITE, Path.cwd() / _SUITE) if path.exists()]
    words = ["pytest", *map(_near, suites[:1]), *_target(lab, result)]
    words += ["--seconds", "0", "--only-images", _near(names)]
    if lab.results_dir != lab_folder / "results":
        words.append(f"--results-dir={_near(lab.results_dir)}")
    if isinstance(lab.given_dataset, str | os.PathLike):
        words.append(f"--dataset={lab.given_dataset}")
    settings = list(lab.settings)
    if result.settings != lab.config.settings(result.design):
        given = result.settings.model_dump(exclude_none=True)
        settings += (f'designs."{result.design}".{key}={value}' for key, value in given.items())
    if lab.config.require_hardware:
        settings.append("require_hardware=false")
    return shell_line([*words, *(f"--set={setting}" for setting in settings)])


def accept_command(lab: "Lab", run: Path, result: Result) -> str:
    return shell_line(["harness", "accept", _near(run), *_target(lab, result)])


def _target(lab: "Lab", result: Result) -> list[str]:
    words = ["--board", result.board, "--design", result.design]
    is_usual = lab.config.path == Path.cwd() / "boards.toml"
    return words if is_usual else [*words, f"--boards-file={_near(lab.config.path)}"]


def _near(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
