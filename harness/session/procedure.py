"""How the measurement of a sweep's point differs from the usual one."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.config.limits import Limit, Waiver
from harness.errors import DesignError
from harness.measure.idle import Idle


class FrozeError(DesignError):
    """The board froze under the design more often than the procedure allows."""


@dataclass(frozen=True)
class Procedure:
    limits: Mapping[str, Limit | Waiver] = field(default_factory=dict)
    """They take the place of the design's."""
    diagnoses: bool = True
    most_images: int | None = None
    measures_power: bool = True
    """The temperature is read either way."""
    idle: Idle | None = None
    """From an earlier measurement. It is measured again if the board has been flashed since."""
    most_freezes: float | None = None
    """After more of them the measurement ends, and the board is not given up for it."""


USUAL = Procedure()
