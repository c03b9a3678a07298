"""pydantic's findings, said in the terms of the boards file."""

import difflib
import typing
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from harness.config.document import Document, Key
from harness.errors import UsageError


def nearest(word: str, choices: Iterable[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    longer = [choice for choice in by_lower_case if word.lower() in choice]
    return by_lower_case[difflib.get_close_matches(word.lower(), longer or by_lower_case, 1, 0)[0]]


def explain(
    document: Document, table_key: Key, table: type[BaseModel], finding: ErrorDetails
) -> UsageError:
    key = (*table_key, *finding["loc"])
    if finding["type"] == "extra_forbidden":
        known = _table_at(table, finding["loc"][:-1]).model_fields
        return UsageError(
            f"{document.where(key)} is an unknown key.",
            f"The nearest key is `{nearest(str(key[-1]), known)}`.",
        )
    if finding["type"] == "missing":
        return UsageError(f"{document.where(key)} is missing.", "Add it.")
    rule = finding["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if finding["type"] in ("model_type", "dict_type"):
        rule = "should be a table"
    rule = rule.replace("a valid tuple", "a list in [ ]").replace("Tuple", "it")
    if isinstance(finding["input"], dict) and finding["type"] == "value_error":
        return UsageError(f"{document.where(key)} {rule}.", "Correct that table.")
    return UsageError(
        f"{document.where(key)} cannot be {_refused(document, key, finding)}.",
        f"It {rule}." if rule.startswith("should") else f"{rule[0].upper()}{rule[1:]}.",
    )


def _refused(document: Document, key: Key, finding: ErrorDetails) -> str:
    """A value of the wrong type is not repeated, since it may be a command with its password."""
    value = finding["input"]
    if isinstance(value, dict):
        return "this table"
    if isinstance(value, list | tuple):
        return "this list" if value else "an empty list"
    if isinstance(value, str) and finding["type"].endswith("_type"):
        return "text"
    if template := document.templates.get(key):
        return f"the value of {template!r}"
    return repr(value)


def _table_at(table: type[BaseModel], key: Key) -> type[BaseModel]:
    """Parts of the key that are no fields, such as list indices, lead nowhere new."""
    for part in key:
        if field := table.model_fields.get(str(part)):
            table = _table_in(field.annotation) or table
    return table


def _table_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_table_in, typing.get_args(annotation))), None)
