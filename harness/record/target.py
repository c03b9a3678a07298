"""What a test or a measurement is about."""

from typing import NamedTuple


class Target(NamedTuple):
    """A design on a board, or without a design the board alone. Its text names its folder."""

    board: str
    design: str | None
    variant: str = ""
    """It tells apart several measurements of one design in a run, such as at other clocks."""

    def __str__(self) -> str:
        return f"{self.board}/{self.name}" if self.design else self.board

    @property
    def name(self) -> str:
        return "@".join(filter(None, (self.design, self.variant)))
