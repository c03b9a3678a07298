"""What holding a figure to a limit or a baseline comes to."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from harness.errors import HarnessError
from harness.record.result import Judgement
from harness.record.run import RED, CaseRecord, Outcome
from harness.record.target import Target
from harness.record.text import printable


class Verdict(NamedTuple):
    outcome: Outcome
    message: str = ""
    judgements: Mapping[str, Judgement] = {}
    """By the limit's key, with ".SOURCE" after it for a figure of a power source."""
    error: HarnessError | None = None

    @classmethod
    def of(cls, judgements: Mapping[str, Judgement], more: Sequence[str] = ()) -> "Verdict":
        """`more` lines follow the misses, if there are any."""
        if misses := [each.note for each in judgements.values() if each.verdict == "failed"]:
            return cls("failed", "\n".join([*misses, *more]), judgements)
        if any(each.verdict == "passed" for each in judgements.values()):
            return cls("passed", "", judgements)
        return cls("skipped", f"not judged: {next(iter(judgements.values())).note}", judgements)

    @classmethod
    def of_all(cls, verdicts: Sequence["Verdict"]) -> "Verdict":
        """The worst outcome among them, with the message of each one that is red."""
        judgements = {key: each for v in verdicts for key, each in v.judgements.items()}
        red = [verdict for verdict in verdicts if verdict.outcome in RED]
        if any(verdict.outcome == "failed" for verdict in red):
            lines = (line for verdict in red for line in verdict.message.splitlines())
            return cls("failed", "\n".join(dict.fromkeys(lines)), judgements)
        return red[0]._replace(judgements=judgements) if red else cls.of(judgements)

    @classmethod
    def of_error(cls, error: HarnessError) -> "Verdict":
        return cls("failed" if error.blame == "design" else "error", str(error), error=error)

    @property
    def missed(self) -> list[str]:
        """The limits that make it red."""
        return [
            key for key, each in self.judgements.items() if self.error or each.verdict == "failed"
        ]

    def as_case(self, check: str, target: Target) -> CaseRecord:
        """For the record, where the harness makes the check and no test does."""
        return CaseRecord(
            id=f"harness::{check}[{target}]",
            outcome=self.outcome,
            message=printable(self.message),
            missed=self.missed,
            **target._asdict(),
        )


def not_judged(key: str, why: str) -> Verdict:
    return Verdict(
        "skipped", f"not judged: {why}", {key: Judgement(verdict="not judged", note=why)}
    )
