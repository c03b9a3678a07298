"""Idle power that several measurements share."""

from typing import NamedTuple

from harness.board.flashed import FlashedDesign
from harness.measure.meter import SourceReading
from harness.measure.windows import Spans


class Idle(NamedTuple):
    """It holds for one flash only, since idle power follows the design and its clock."""

    flashed: FlashedDesign
    spans: Spans
    readings: dict[str, SourceReading]
    """By source."""
