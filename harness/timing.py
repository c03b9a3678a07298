"""The pace of an accelerator, in clock cycles."""

from typing import NamedTuple


class Timing(NamedTuple):
    interval: int
    """Cycles from one answer to the next while input is waiting."""
    latency: int
    """Cycles from an image's first value to its answer. The excess is the pipeline's fill."""
