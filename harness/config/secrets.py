"""Finding what the boards file holds that no output may show."""

import os
import re
from collections.abc import Iterable, Mapping

from harness.hidden import STARS, hide, masked

_SECRET_WORDS = "pass(?:word|wd|phrase)?|pwd?|secret|token|credentials?"
_SECRET_KEY = re.compile(f"(?:^|_)(?:{_SECRET_WORDS})$", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(f"(?:{_SECRET_WORDS}|key|pin|auth)(?:$|[_0-9])", re.IGNORECASE)
_VARIABLE_NAME = re.compile("[A-Z_][A-Z0-9_]*")
_PASSWORDS_IN_TEXT = (
    # This is user:password@host, and neither ssh://user@host nor the jump hosts a:22,user@b.
    re.compile(r"(?<![^\s/,])(?P<lead>[^\s/:@,]*:)(?!//|\d+,)(?P<password>\S+)@"),
    re.compile(rf"(?P<lead>\b(?:{_SECRET_WORDS})=)(?P<password>[^\s&]+)", re.IGNORECASE),
)


def hide_variables(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        hide(value, f"${{{name}}}", is_secret=bool(_SECRET_VARIABLE.search(name)))


def hide_passwords(key: str, text: str) -> None:
    """Hides those that a key's text names, is or contains."""
    if key == "password_env":
        if password := os.environ.get(text):
            hide(password, f"${{{text}}}", is_secret=True)
        elif not _VARIABLE_NAME.fullmatch(text):  # the password itself may have been typed there
            _hide_typed(text)
    elif _SECRET_KEY.search(key):
        _hide_typed(text)
    for found in _matches(text):
        _hide_typed(found["password"], lead=found["lead"])


def _matches(text: str) -> Iterable[re.Match[str]]:
    return (found for pattern in _PASSWORDS_IN_TEXT for found in pattern.finditer(text))


def _hide_typed(password: str, lead: str = "") -> None:
    """With the text that leads up to it, even a short password can be recognized."""
    if "${" in password:  # its variable is not set, and the message about that has to name it
        return
    hide(password, STARS, is_secret=True)
    if lead:
        shown = masked(password)
        hide(lead + password, lead + (STARS if shown == password else shown), is_secret=True)
