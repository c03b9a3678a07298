"""All that decides an accelerator's Verilog: its pipeline, and the form of its two streams."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.xnor.rtl.pipeline import Pipeline


@dataclass(frozen=True)
class Stream:
    """Value i of a beat takes bits i*w to i*w + w - 1."""

    beat_bits: int
    value_bits: int
    per_beat: int
    values: int
    """Of one image."""

    @property
    def beats(self) -> int:
        return self.values // self.per_beat

    @property
    def beat_bytes(self) -> int:
        return self.beat_bits // 8


@dataclass(frozen=True, eq=False)
class Blueprint:
    pipeline: Pipeline
    input: Stream
    input_values: NDArray[np.int64]
    """What each pattern of an input value's bits stands for."""
    output: Stream
    gives_popcounts: bool
    """Else dot products."""
    ends_packet_at_each_image: bool
    """Else TLAST follows the image that came with TLAST."""
