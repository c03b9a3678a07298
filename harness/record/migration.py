"""run.json in an earlier format, brought up to date as it is read. The file stays as it is."""

from typing import Any

_FABRIC_KINDS = {"RTL under Verilator": "rtl", "golden answers": "golden answers"}


def from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had these facts only in the words of its messages, which no longer change."""
    for result in record.get("results", []):
        fabric = result.get("fabric") or ""
        kinds = (kind for words, kind in _FABRIC_KINDS.items() if fabric.startswith(words))
        result["fabric_kind"] = next(kinds, None)
    for test in record.get("tests", []):
        if "The first bad run is" in test.get("message", ""):
            test["missed"] = ["regression."]
    return record | {"format": 2}
