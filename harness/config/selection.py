"""Which designs run on which boards: --board and --design."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from harness.config.lab import LabConfig
from harness.errors import UsageError
from harness.record.target import Target


def select_boards(lab: LabConfig, patterns: Sequence[str]) -> list[str]:
    """Beside real boards a simulated one needs its exact name, so `all` never counts it."""
    real = [name for name in lab.board_names if not lab.is_simulated(name)]
    boards = _match(lab, "board", patterns, lab.board_names, real or lab.board_names)
    if not boards:
        raise UsageError(
            "These tests need a board, and none is named.",
            f"Add --board NAME; {lab.path.name} has {', '.join(lab.board_names) or 'none yet'}.",
        )
    return boards


def select_targets(lab: LabConfig, boards: Sequence[str], patterns: Sequence[str]) -> list[Target]:
    if not lab.design_names:
        raise UsageError(f"{lab.path} has no design.", "Add a [designs.NAME] table to it.")
    named = _match(lab, "design", patterns, lab.design_names, lab.design_names)
    return [
        Target(board, design)
        for board in boards
        for design in dict.fromkeys(named or lab.board(board).designs or lab.design_names)
    ]


def _match(
    lab: LabConfig, kind: str, patterns: Sequence[str], names: list[str], by_wildcard: list[str]
) -> list[str]:
    chosen: list[str] = []
    for pattern in (part.strip() for listed in patterns for part in listed.split(",")):
        glob = "*" if pattern == "all" else pattern
        matches = [glob] if glob in names else [n for n in by_wildcard if fnmatchcase(n, glob)]
        if not matches and any(fnmatchcase(name, glob) for name in names):
            raise UsageError(
                f"--board {pattern} matches only simulated boards, in a lab that has real ones.",
                "Give a simulated board's exact name.",
            )
        if not matches:
            raise lab.unknown(kind, pattern, names)
        chosen += matches
    return list(dict.fromkeys(chosen))
