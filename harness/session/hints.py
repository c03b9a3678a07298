"""Commands for the user to copy, which work from where the run was started."""

import shlex
from pathlib import Path

from harness.record.folder import RunFolder
from harness.record.result import Result
from harness.session.plan import Plan

_SUITE = "suites/test_agreement.py"


def rerun_command(plan: Plan, folder: RunFolder, result: Result, names: Path) -> str:
    options, lab_folder = plan.options, plan.lab.path.parent
    suites = [path for path in (lab_folder / _SUITE, Path.cwd() / _SUITE) if path.exists()]
    words = ["pytest", *map(_near, suites[:1]), *_target(plan, result)]
    words += ["--seconds", "0", "--only-images", _near(names)]
    if folder.path.parent != lab_folder / "results":
        words.append(f"--results-dir={_near(folder.path.parent)}")
    words += [f"--dataset={options.dataset}"] if options.dataset else []
    words += [f"--set={setting}" for setting in options.settings]
    words += ["--set=require_hardware=false"] * plan.lab.require_hardware
    return shlex.join(words)


def accept_command(plan: Plan, run: Path, result: Result) -> str:
    return shlex.join(["harness", "accept", _near(run), *_target(plan, result)])


def _target(plan: Plan, result: Result) -> list[str]:
    words = ["--board", result.board, "--design", result.design]
    is_usual = plan.lab.path == Path.cwd() / "boards.toml"
    return words if is_usual else [*words, f"--boards-file={_near(plan.lab.path)}"]


def _near(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
