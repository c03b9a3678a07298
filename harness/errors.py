"""The error tree. Its three branches say who has to act."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, Literal

from harness.hidden import masked

Blame = Literal["usage", "rig", "design"]


class HarnessError(Exception):
    """Something that the harness can explain: what happened, and what to do about it."""

    blame: ClassVar[Blame] = "rig"

    def __init__(self, cause: str, fix: str) -> None:
        self.cause, self.fix = masked(cause), masked(fix)
        super().__init__(self.cause, self.fix)

    def __str__(self) -> str:
        return f"{self.cause}\nFix: {self.fix}"


class UsageError(HarnessError):
    """The user's mistake: an option, the boards file, or a file that it names. Exit status 4."""

    blame = "usage"


class RigError(HarnessError):
    """Trouble with the link, the board or a sensor. It says nothing about the design."""


class SetupError(RigError):
    """Trouble with the rig that trying again, or a reboot, would not mend."""


class DesignError(HarnessError):
    """The design under test misbehaved on a working rig."""

    blame = "design"


class Problems(list[UsageError]):
    """Mistakes gathered so that the user hears of them all at once."""

    def add(self, cause: str, fix: str) -> None:
        self.append(UsageError(cause, fix))

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            self.extend(error.problems if isinstance(error, SeveralProblemsError) else [error])

    def raise_any(self, prefix: str = "") -> None:
        distinct = list({str(p): UsageError(prefix + p.cause, p.fix) for p in self}.values())
        if distinct:
            raise distinct[0] if len(distinct) == 1 else SeveralProblemsError(distinct)


class SeveralProblemsError(UsageError):
    def __init__(self, problems: list[UsageError]) -> None:
        super().__init__(" ".join(p.cause for p in problems), " ".join(p.fix for p in problems))
        self.problems = problems

    def __str__(self) -> str:
        listed = (f"- {problem.cause}\n  Fix: {problem.fix}" for problem in self.problems)
        return "\n".join([f"There are {len(self.problems)} problems.", *listed])
