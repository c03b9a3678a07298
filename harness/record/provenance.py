"""What a rerun has to know of the host."""

import platform
import re
import socket
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import harness
from harness.hidden import STARS
from harness.record.run import Provenance
from harness.record.text import printable

_LIBRARIES = ("pytest", "numpy", "onnxruntime", "paramiko")
_ASSIGNING_OPTIONS = ("--set", "--label")


def gather_provenance(lab_folder: Path, command: Sequence[str]) -> Provenance:
    """The command lacks the values of --set and --label."""
    versions = {"harness": harness.__version__, "python": platform.python_version()}
    commit, _, dirty = _git_describe(lab_folder).partition("-")
    return Provenance(
        command=_without_values(command),
        host=socket.gethostname(),
        git_commit=commit or None,
        git_dirty=bool(dirty),
        versions=versions | {name: metadata.version(name) for name in _LIBRARIES},
    )


def _without_values(command: Sequence[str]) -> list[str]:
    """A setting that is yet to be refused may be a password, under any key."""
    words, option, lacks_value = [], None, False
    for word in command:
        name, equals, rest = word.partition("=")
        is_joined = bool(equals) and name in _ASSIGNING_OPTIONS
        if is_joined or option:
            assignment = rest if is_joined else word
            key = re.split(r'[^\w."-]', assignment)[0]
            words.append(f"{name}={key}={STARS}" if is_joined else f"{key}={STARS}")
            lacks_value = not assignment.partition("=")[2]
        else:
            # In `--set KEY VALUE`, the value is a word of its own.
            words.append(STARS if lacks_value and not word.startswith("-") else word)
            lacks_value = False
        option = word if word in _ASSIGNING_OPTIONS else None
    return list(map(printable, words))


def _git_describe(folder: Path) -> str:
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=5)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip()
