"""The boards file as nested dictionaries, after --set and ${VAR}."""

import os
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.config.secrets import hide_passwords, hide_variables
from harness.errors import UsageError
from harness.hidden import hide, keep_visible, masked
from harness.userfiles import read_user_text

Key = tuple[str | int, ...]

_VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")
_NAMED_TABLES = (("boards",), ("designs",), ("instruments",))


@dataclass(frozen=True)
class Document:
    path: Path
    values: dict[str, Any]
    overridden: tuple[Key, ...]
    unset_variables: dict[Key, str]
    templates: dict[Key, str] = field(default_factory=dict)
    """The texts that have variables in them, as they were written."""

    def where(self, key: Key) -> str:
        """Names the key, and the file or option that gave it its value."""
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)[1:]
        return f"--set {dotted}" if self.is_overridden(key) else f"{dotted} in {self.path.name}"

    def is_overridden(self, key: Key) -> bool:
        return any(key[: len(setting)] == setting for setting in self.overridden)


def read_document(path: Path, settings: Sequence[str] = ()) -> Document:
    if not path.exists():
        raise UsageError(
            f"The boards file {path} does not exist.",
            "Name yours with --boards-file, or start a lab with `harness init FOLDER`.",
        )
    values = read_toml(path, "boards file")
    overridden = tuple(_override(values, setting) for setting in settings)
    unset: dict[Key, str] = {}
    templates: dict[Key, str] = {}
    return Document(path, _expand(values, (), unset, templates), overridden, unset, templates)


def read_toml(path: Path, purpose: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_user_text(path, purpose))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}.",
            "Correct that line. Text needs straight quotes, and a path with "
            "backslashes single ones.",
        ) from error


def split_assignment(option: str, text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        # Only the key is repeated, since what follows it may be a password.
        start = re.split(r"[^\w.-]", text.strip())[0]
        raise UsageError(f"{option} {start} has no KEY=VALUE form.", f"Write {option} KEY=VALUE.")
    return key.strip(), value.strip()


def _override(values: dict[str, Any], setting: str) -> Key:
    dotted, text = split_assignment("--set", setting)
    *tables, last = key = tuple(quoted or bare for quoted, bare in _KEY_PART.findall(dotted)) or (
        "",
    )
    for name in tables:
        values = values.setdefault(name, {})
        if not isinstance(values, dict):
            raise UsageError(
                f"--set {dotted}: {name} is a value, not a table.", f"Set {name} as a whole."
            )
    try:
        # Bare words and numbers stay text, which the key's own type then reads.
        is_toml = text.startswith(("[", "{", '"', "'"))
        values[last] = tomllib.loads(f"value = {text}")["value"] if is_toml else text
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f"--set {dotted}: what follows the = is no TOML value.",
            f"""Quote text inside lists and tables, as in --set '{dotted}=["a", "b"]'.""",
        ) from error
    return key


_KEY_PART = re.compile(r'"([^"]+)"|([^."]+)')


def _expand(value: Any, key: Key, unset: dict[Key, str], templates: dict[Key, str]) -> Any:
    """Fills in the variables, and hides their values from all output."""
    if isinstance(value, dict):
        keep_visible(*(value if key in _NAMED_TABLES else ()))
        return {name: _expand(item, (*key, name), unset, templates) for name, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, (*key, index), unset, templates) for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value

    # An empty variable counts as unset, since "${OUT}/deploy" would become "/deploy".
    names = [name for escaped, name in _VARIABLE.findall(value) if not escaped]
    variables = {name: os.environ[name] for name in names if os.environ.get(name)}
    if missing := [name for name in names if name not in variables]:
        unset[key] = missing[0]
    # $${NAME} stands for the text ${NAME}.
    text = _VARIABLE.sub(
        lambda match: match[0][1:] if match[1] else variables.get(match[2], match[0]), value
    )
    hide_variables(variables)
    hide_passwords(str(key[-1]), text)
    if variables:
        # As a whole, "admin:${PIN}" can be recognized even where the variable's value cannot.
        templates[key] = masked(value)
        hide(text, templates[key])
    return text
