"""run.json in an earlier format, brought up to date as it is read. The file stays as it is."""

from contextlib import suppress
from typing import Any

_FORMAT = 2
_FABRIC_KINDS = {"RTL under Verilator": "rtl", "golden answers": "golden answers"}


class NewerFormatError(ValueError):
    """Its text follows the run's name in a message."""


def up_to_date(stored: Any) -> Any:
    """What is damaged is passed on, so that validation names what is wrong with it."""
    with suppress(AttributeError, TypeError):
        if (number := stored.get("format", 1)) > _FORMAT:
            raise NewerFormatError(f"is of format {number}, which only a newer harness can read")
        if number == 1:
            return _from_format_1(stored)
    return stored


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had these facts only in the words of its messages, which no longer change."""
    diagnosed = {}
    for result in record.get("results", []):
        diagnosed[result.get("board"), result.get("design")] = result.get("diagnosed")
        for judgement in result.get("limits", {}).values():
            judgement["missed"] = judgement.get("verdict") == "failed"
        fabric = result.get("fabric") or ""
        kinds = (kind for words, kind in _FABRIC_KINDS.items() if fabric.startswith(words))
        result["fabric_kind"] = next(kinds, None)
    for test in record.get("tests", []):
        message, limit = (
            test.get("message", ""),
            diagnosed.get((test.get("board"), test.get("design"))),
        )
        if "The first bad run is" in message:
            test["missed"] = ["regression."]
        elif limit and "\nCause: " in message:
            test["missed"] = [limit]
    return record | {"format": 2}
