"""What the record keeps of a sweep and of a search for the highest clock."""

from typing import Literal

from harness.record.build import FrozenPart
from harness.record.result import Settings
from harness.record.target import Target

Failure = Literal["wrong answers", "hang", "freeze", "design error", "too hot", "missed limit"]
Purpose = Literal["point", "probe", "confirmation"]


class Point(FrozenPart):
    """One measurement of a sweep. Its figures are in the result that has the same target."""

    board: str
    design: str
    variant: str
    settings: Settings
    repeat: int = 1
    purpose: Purpose = "point"
    """A clock search makes short probes, on some of the images, and then a confirmation."""
    outcome: Literal["not measured", "passed", "failed", "error"] = "not measured"
    failure: Failure | None = None
    message: str = ""
    clock_mhz: float | None = None
    """As it was read back, also where the design then hung."""
    overclocked: bool = False
    waived: list[str] = []
    """The limits that were not applied, because they are about the design's own settings."""

    @property
    def target(self) -> Target:
        return Target(self.board, self.design, self.variant)


class ClockSearch(FrozenPart):
    board: str
    design: str
    up_to_mhz: float
    built_for_mhz: float
    outcome: Literal["unfinished", "found", "none works", "error"] = "unfinished"
    max_clock_mhz: float | None = None
    """The highest clock at which every answer to the whole dataset agreed, as it was read back."""
    next_clock_mhz: float | None = None
    """The next higher one that the dividers can make."""
    limited_by: Failure | None = None
    """What happened at that one. None if it lies above `up_to_mhz`, and so was not tried."""
    celsius: float | None = None
    """The die's highest temperature in the confirmation."""
    slack_ns: float | None = None
    predicted_mhz: float | None = None
    """The clock whose period is shorter than the .hwh's by that setup slack."""
    caveat: str = (
        "This holds for this board, at this temperature and on these images only. It is no margin "
        "for a product."
    )
