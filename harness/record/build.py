"""What is known of a design's build before it runs."""

import math
from datetime import datetime

from pydantic import BaseModel, ConfigDict


class Part(BaseModel):
    """A piece of the record."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class FrozenPart(Part):
    model_config = ConfigDict(frozen=True)


class Cycles(Part):
    """FINN's estimate."""

    source: str
    interval: int
    latency: int
    slowest: str | None = None


class Resources(Part):
    source: str
    estimated: bool
    lut: float
    lutram: float | None = None
    ff: float | None = None
    bram_tiles: float | None = None
    uram: float | None = None
    dsp: float | None = None


class EstimatedPower(Part):
    """Vivado's estimate for the chip. It is not comparable with a board's input power."""

    source: str
    on_chip_w: float
    dynamic_w: float | None = None


class Slack(Part):
    source: str
    routed: bool
    """Else it is an estimate, from before routing or from the accelerator out of context."""
    date: str | None = None
    setup_ns: float | None = None
    hold_ns: float | None = None
    pulse_width_ns: float | None = None
    unclocked_pins: int = 0
    unconstrained_pins: int = 0
    """Vivado does not time the paths to such pins, so the slacks say nothing about them."""

    @property
    def has_untimed_logic(self) -> bool:
        return bool(self.unclocked_pins or self.unconstrained_pins)

    @property
    def by_kind(self) -> dict[str, float]:
        """Untimed logic has a slack of -inf, so that each copy of test_timing fails on it."""
        kinds = {"setup": self.setup_ns, "hold": self.hold_ns, "pulse width": self.pulse_width_ns}
        if pins := self.unclocked_pins:
            kinds[f"no clock reaches {pins} of the pins, so that unclocked logic's"] = -math.inf
        if pins := self.unconstrained_pins:
            kinds[f"no constraint covers {pins} of the pins, so that untimed logic's"] = -math.inf
        return {kind: ns for kind, ns in kinds.items() if ns is not None}

    @property
    def worst_ns(self) -> float:
        return min(self.by_kind.values(), default=math.inf)


class BuildReports(Part):
    part: str | None = None
    cycles: Cycles | None = None
    rtlsim_fps: float | None = None
    resources: Resources | None = None
    power: EstimatedPower | None = None
    slack: Slack | None = None
    rtl_sha256: str | None = None
    """Of the design's generated Verilog. An estimate of its resources is found by this."""


class Build(Part):
    kind: str
    bitstream: str | None
    """None for the stand-in of a design that names none."""
    uses_fpga: bool = True
    """Else it has no bitstream, not even a stand-in, and no part."""
    stand_in: bool
    part: str | None
    built: datetime | None
    hashes: dict[str, str]
    """SHA-256 of the bitstream, the .hwh, the model, and each hook and weight file."""
    unchanged_since: str | None = None
    """The first of the runs up to this one that had the same bitstream."""
    reports: BuildReports = BuildReports()
