"""The kinds of value that the tables of a boards file share."""

import math
import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from harness.errors import UsageError


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def from_lab_folder(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


LabPath = Annotated[Path, AfterValidator(from_lab_folder)]
"""A path that starts from the folder of the boards file."""


class Hook(NamedTuple):
    """A function or class in one of the user's Python files."""

    file: Path
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


def parse_hook(text: Any, info: ValidationInfo) -> Hook | None:
    match = re.fullmatch(r"(.+\.py):(\w+)", text) if isinstance(text, str) else None
    return Hook(from_lab_folder(Path(match[1]), info), match[2]) if match else None


def _hook(text: Any, info: ValidationInfo) -> Hook:
    if hook := parse_hook(text, info):
        return hook
    raise ValueError('should have the form "file.py:name"')


LabHook = Annotated[Hook, BeforeValidator(_hook)]


def _duration(text: Any) -> timedelta:
    units = {"m": "minutes", "min": "minutes", "h": "hours", "d": "days"}
    if match := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *(m|min|h|d)", str(text).strip().lower()):
        return timedelta(**{units[match[2]]: float(match[1])})
    raise ValueError('should be a number with a unit, such as "90m", "18h" or "2d"')


Duration = Annotated[timedelta, BeforeValidator(_duration)]


def _whole_number(value: Any) -> Any:
    """--set and ${VAR} give text, which for a register is usually hexadecimal."""
    return int(value, 16) if isinstance(value, str) and value[:2].lower() == "0x" else value


RegisterNumber = Annotated[int, BeforeValidator(_whole_number)]


def require_seconds(option: str, seconds: float) -> None:
    if not 0 <= seconds < math.inf:
        raise UsageError(f"{option} cannot be {seconds:g}.", "Give a number of seconds from 0 up.")
