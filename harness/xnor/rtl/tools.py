"""Finding and running the programs that simulate and synthesise Verilog."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.errors import SetupError, UsageError

_PATIENCE_S = 3600
_LINES_SHOWN = 8


def require_tools(*names: str) -> None:
    """Each one's package has the program's name."""
    if missing := [name for name in names if shutil.which(name) is None]:
        packages = " ".join(missing)
        on_conda = packages.replace("g++", "cxx-compiler")
        raise UsageError(
            f"This needs {' and '.join(missing)}, which the PATH does not have.",
            f"Run `sudo apt-get install {packages}`, or `conda install -c conda-forge {on_conda}`.",
        )


def run_tool(command: Sequence[str], folder: Path | None = None) -> str:
    """All that it printed."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=_PATIENCE_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(
            f"{command[0]} did not finish: {error}", "Check that it runs by itself."
        ) from error
    if done.returncode:
        lines = done.stdout.strip().splitlines()
        errors = [line for line in lines if "error" in line.lower()][:_LINES_SHOWN]
        raise SetupError(
            "\n".join([f"{command[0]} failed:", *(errors or lines[-_LINES_SHOWN:])]),
            "If the Verilog was edited, mend it or generate it again. Otherwise check that this "
            "machine has memory and disk space left.",
        )
    return done.stdout
