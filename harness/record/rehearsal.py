"""What a rehearsal on a simulated board could not test."""

from harness.record.build import FrozenPart


class RehearsalGap(FrozenPart):
    """The simulated board had no model of the design's registers, so no hardware took part."""

    driver_replaced: str | None = None
    """Why the simulator answered in place of the user's driver. None where the driver answered."""
