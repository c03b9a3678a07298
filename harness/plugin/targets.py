"""Which board and design a test is for."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from harness.record.target import Target

BOARD, DESIGN = "harness_board", "harness_design"
"""The hidden fixtures behind the public ones. A project's own `board` fixture leads to neither."""

TARGET = "harness_target"
MISSED = pytest.StashKey[list[str]]()
"""The limits that a test has failed on."""


def needs_a_board(item: pytest.Item) -> bool:
    return TARGET in getattr(item, "fixturenames", ())


def target_of(item: pytest.Item) -> "Target | None":
    callspec = getattr(item, "callspec", None)
    target: Target | None = callspec and callspec.params.get(TARGET)
    return target
