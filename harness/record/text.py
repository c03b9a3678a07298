"""Text from users and boards, made safe for JSON, XML and terminals, and free of secrets."""

import re

from harness.hidden import masked

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
_LONGEST = 50_000


def printable(text: str) -> str:
    """Hidden values are masked, and control characters escaped. A long text keeps its two ends."""
    # Masking comes before the cut, which could leave half of a secret.
    text = masked(_COLOUR_CODE.sub("", text)).replace("\r\n", "\n")
    if len(text) > _LONGEST:
        half = _LONGEST // 2
        text = f"{text[:half]}\n[{len(text) - _LONGEST:,} characters left out]\n{text[-half:]}"
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def marked(name: object, *, simulated: bool) -> str:
    return f"{name} (simulated)" if simulated else str(name)
