"""Values that no output may show, such as those of the boards file's variables.

Reading the boards file fills one registry for the process. Errors, `printable` and the stored
record all pass their text through `masked`, which shows each value as the user wrote it: `${NAME}`.

To replace a value such as 22 or "output" everywhere would garble figures and sentences. Those are
replaced only by `fully_masked`, which is for text that is known to quote the boards file.
"""

import json
import re
import shlex
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

STARS = "***"
"""What stands for a secret that no variable holds."""

_PLACEHOLDER = r"\$\{\w+\}"
_NUMBER = re.compile(r"[-+]?[\d.,_]+(e[-+]?\d+)?|0x[\da-f]+", re.IGNORECASE)
_WORDS_OR_DIGEST = re.compile(r"[A-Za-z][a-z]{,10}([-_ ][a-z]{1,10}){,2}|[\da-fA-F]+")
_SHORTEST_SECRET, _SHORTEST_VALUE, _UNMISTAKABLE = 4, 6, 8


class _Hidden(NamedTuple):
    shown_as: str
    is_secret: bool


_hidden: dict[str, _Hidden] = {}
# PYNQ's default password is also its user's name, so a gap in "/home/xilinx" would give it away.
_names = {"xilinx"}


def hide(value: str, shown_as: str, *, is_secret: bool = False) -> None:
    """A secret is replaced even where it is a plain word. A value keeps its first `shown_as`."""
    for spelling in _spellings(value):
        earlier = _hidden.get(spelling, _Hidden(shown_as, is_secret))
        _hidden[spelling] = earlier._replace(is_secret=earlier.is_secret or is_secret)
    _pattern.cache_clear()


def keep_visible(*names: str) -> None:
    """Ids and history rest on these names, so a value that is part of one is left as it is."""
    _names.update(names)
    _pattern.cache_clear()


def masked(text: str) -> str:
    """The text without any value that can be told from ordinary words, figures and names."""
    return _pattern(is_full=False).sub(_replacement, text)


def fully_masked(text: str) -> str:
    """The text without any value, however short. It suits a program that echoes its arguments."""
    return _pattern(is_full=True).sub(_replacement, text)


def shell_line(words: Iterable[str]) -> str:
    """A command for the user to paste, in which the shell or --set puts the values back."""
    return " ".join(map(_shell_word, words))


def _shell_word(word: str) -> str:
    shown = masked(word)
    if shown == word or word.startswith("--set="):
        return shlex.quote(shown)
    pieces = filter(None, re.split(f"({_PLACEHOLDER})", shown))
    return "".join(
        f'"{piece}"' if re.fullmatch(_PLACEHOLDER, piece) else shlex.quote(piece)
        for piece in pieces
    )


def _spellings(value: str) -> set[str]:
    """As it is, as paths and lines are trimmed, and as Python, JSON and shells quote it."""
    plain = {value, value.strip(), value.rstrip("/")}
    quoted = {repr(value)[1:-1], json.dumps(value)[1:-1], value.replace("'", "'\"'\"'")}
    return {spelling for spelling in plain | quoted if spelling.strip()}


def _replacement(match: re.Match[str]) -> str:
    return _hidden[match[0]].shown_as if match[0] in _hidden else match[0]


@lru_cache(maxsize=2)
def _pattern(*, is_full: bool) -> re.Pattern[str]:
    """The longest value comes first. A placeholder matches too, so that nothing is masked twice."""
    values = sorted(_hidden, key=len, reverse=True)
    chosen = (value for value in values if is_full or _is_distinctive(value))
    return re.compile("|".join([*map(_occurrence, chosen), _PLACEHOLDER]))


def _is_distinctive(value: str) -> bool:
    if any(value in name for name in tuple(_names)):
        return False
    if _hidden[value].is_secret:
        return len(value) >= (_SHORTEST_VALUE if _NUMBER.fullmatch(value) else _SHORTEST_SECRET)
    is_ordinary = _NUMBER.fullmatch(value) or _WORDS_OR_DIGEST.fullmatch(value)
    return len(value) >= _SHORTEST_VALUE and not is_ordinary


def _occurrence(value: str) -> str:
    """Only a long secret is also found inside a longer word or figure."""
    literal = re.escape(value)
    if _NUMBER.fullmatch(value):
        return rf"(?<!\w)(?<!\d[.,]){literal}(?!\w|[.,]\d)"
    if _hidden[value].is_secret and len(value) >= _UNMISTAKABLE:
        return literal
    before = r"(?<!\w)" if value[0].isalnum() else ""
    after = r"(?!\w)" if value[-1].isalnum() else ""
    return before + literal + after
