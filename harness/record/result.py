"""The figures of one design on one board."""

import math
from typing import Literal

from pydantic import ConfigDict, PositiveFloat, PositiveInt

from harness.record.build import FrozenPart
from harness.record.rehearsal import RehearsalGap
from harness.record.target import Target
from harness.record.text import marked

TOLERATED_SHARE = 0.01
"""Of the time. To lose less is to have no bottleneck."""
MOSTLY_IDLE = 0.5
REGRESSION = "regression."
"""With a figure's name, a key of a result's `limits`."""

Bottleneck = Literal["driver", "largest batch", "short run", "checking"]


def ceiling(fps: float, harness_share: float) -> float:
    """The most that the accelerator may reach if the harness costs it no time."""
    if harness_share <= TOLERATED_SHARE:
        return fps
    return fps / (1 - harness_share) if harness_share < 1 else math.inf


def is_above(clock_mhz: float | None, built_for_mhz: float | None) -> bool:
    # Vivado and pynq differ by 0.001% over the same crystal.
    return (clock_mhz or 0) > 1.0001 * (built_for_mhz or math.inf)


class Settings(FrozenPart):
    """What a design is asked to run at. None is the .hwh's clock, or the calibrated batch."""

    clock_mhz: PositiveFloat | None = None
    batch: PositiveInt | None = None

    def __str__(self) -> str:
        parts = [f"{self.clock_mhz:g}MHz"] if self.clock_mhz else []
        return "-".join([*parts, f"batch{self.batch}"] if self.batch else parts)


class Window(FrozenPart):
    began_s: float
    ended_s: float
    """Both from the start of the measurement, on the board's clock, as in power.csv."""
    timed_s: float
    """The part of it that counts, which is the same in each window."""
    images: int
    fps: float
    harness_share: float = 0


class Latency(FrozenPart):
    p50: float
    p90: float
    samples: int


class RailPower(FrozenPart):
    idle_w: float
    load_w: float


class Power(FrozenPart):
    point: str
    is_board_input: bool
    instrument: str | None = None
    """Its own word on what it is."""
    idle_w: float
    load_w: float
    rise_w: float
    peak_w: float
    """The highest sample; the sensor averages over what is shorter."""
    mj_per_image: float | None
    rise_mj_per_image: float | None
    images_per_joule: float | None
    """These rest on the fps, and are None without it."""
    window_mj_per_image: list[float]
    spread: float
    """The range of those, as a fraction of their mean."""
    samples: int
    resolution_w: float
    """The smallest step between readings that was seen."""
    time_uncertainty_s: float
    """Of a sample's place on the board's time axis."""
    rails: dict[str, RailPower] = {}
    """They hang off the measuring point, so they are never added to it or to each other."""


class ScoreErrors(FrozenPart):
    """How far the mismatching scores lie from the golden ones, in the model's units."""

    largest: float
    mean: float
    """Of the scores that are out of tolerance."""
    largest_lsb: int | None
    """None for floats."""
    golden_range: float
    has_nan: bool
    overflows: bool
    """A golden score lies outside the range of the board's output type."""
    same_class: int | None
    """The images whose every answer had the golden class. None for a design with no classes."""
    passing_atol: float | None


class Judgement(FrozenPart):
    verdict: Literal["passed", "failed", "not judged"]
    limit: float | None = None
    set_in: str | None = None
    measured: float | None = None
    missed: bool = False
    """It is so also for a limit that was not judged because its test did not run."""
    note: str = ""
    """The miss, or why it was not judged."""


Cause = Literal[
    "swapped-channels",
    "wrong-layout",
    "wrong-input-range",
    "signed-input",
    "wrong-preprocess",
    "dropped-frame",
    "stuck-output-bit",
    "output-byte-order",
    "wrong-score-form",
    "constant-output",
    "stale-state",
    "wrong-model",
    "build-step",
    "threshold-tie",
    "wrong-output-order",
    "rounding",
    "unknown",
]


class Diagnosis(FrozenPart):
    cause: Cause
    evidence: str
    fix: str = ""


class Retry(FrozenPart):
    board: str
    design: str | None
    trouble: str
    remedy: str
    froze: bool = False
    """The board turned out to have frozen or rebooted, and not just to have lost its link."""


class Readings(FrozenPart):
    """What was measured. A figure that could not be is None, and `troubles` says why."""

    model_config = ConfigDict(extra="allow")  # a stored result keeps every field that it has

    board: str
    design: str
    variant: str = ""
    settings: Settings = Settings()
    seconds: float | None = None
    """The least measuring time that was asked for, if it is not the run's."""
    hashes: dict[str, str] = {}
    """Of the files that this board was flashed with and held to."""
    simulated: bool
    uses_fpga: bool = True
    """Else the board's processor computed the answers, and there is no clock."""
    fabric: str | None = None
    fabric_kind: str | None = None
    """What computed the answers on a simulated board, in words and as a kind."""
    rehearsal_gap: RehearsalGap | None = None
    images: int
    answers_checked: int
    """Every loop, the latency runs and the trial batches count."""
    accuracy: float | None
    golden_accuracy: float | None
    compared_by: Literal["scores", "class", "top-k"]
    classifies: bool = True
    score_errors: ScoreErrors | None = None
    mismatches: int
    """Images with at least one wrong answer."""
    fps: float | None
    """The steady rate, without the pipeline's fill and the gaps between batches.

    With a fixed batch it is that batch over its time, which includes the fill.
    """
    fps_is_lower_bound: bool = False
    harness_share: float = 0
    """Of the time behind `fps`, how much may be owed to our driver or to our short batches."""
    fps_sustained: float | None = None
    """With the fill and the gaps. Power was measured at this rate."""
    busy_share: float | None = None
    """Of that time, how much the accelerator is known to have spent at its steady rate."""
    bottleneck: Bottleneck | None = None
    """What took most of the rest."""
    fps_end_to_end: float | None
    """Of the first pass, in which each image and each answer crosses the link."""
    fps_includes_user_code: bool = False
    paced_fps: float | None = None
    """The rate that a simulated fabric was paced at."""
    batch: int
    clock_mhz: float | None
    """As it was read back."""
    built_for_mhz: float | None = None
    latency_ms: Latency | None
    busy_s: float
    idle_s: float
    windows: list[Window]
    power: dict[str, Power] = {}
    celsius: float | None = None
    """The die's highest temperature."""
    metrics: dict[str, float] = {}
    """Figures that have no field of their own, such as those of the design's `metrics`."""
    missing_metrics: dict[str, str] = {}
    """For each of the design's metrics that got no value, the reason."""
    sensor_notes: dict[str, str] = {}
    """By name, what was wrong with one of the board's sensors. A note alone fails nothing."""
    troubles: dict[str, str] = {}
    retries: list[Retry] = []
    freezes: int | None = None
    mismatching_sha256: str | None = None
    """Of the mismatching images' places in the dataset, so that boards can be compared."""

    @property
    def target(self) -> Target:
        return Target(self.board, self.design, self.variant)

    @property
    def place(self) -> str:
        return marked(self.target, simulated=self.simulated)

    @property
    def is_mostly_idle(self) -> bool:
        return self.busy_share is not None and self.busy_share < MOSTLY_IDLE

    @property
    def is_overclocked(self) -> bool:
        return is_above(self.clock_mhz, self.built_for_mhz)

    @property
    def has_a_pace(self) -> bool:
        """Else the simulated fabric was given no cycle count, and its speed is arbitrary."""
        return bool(self.paced_fps) or not self.simulated


class Result(Readings):
    """The readings, and what was concluded from them. A new conclusion makes a new result."""

    limits: dict[str, Judgement] = {}
    diagnosis: list[Diagnosis] = []
    """The likeliest first."""
    diagnosed: str | None = None
    """The limit whose miss that explains."""
    remarks: dict[str, list[str]] = {}
    """What else is known of a miss, by its limit."""
    repeats: bool | None = None
    """Whether the mismatching images got the same wrong answers when they were sent again."""
    rerun: str | None = None
    """The command that runs just those images."""

    @property
    def agrees(self) -> bool:
        """It has no mismatches, or no more than were judged to be allowed."""
        judged = self.limits.get("max_mismatches")
        return self.mismatches <= ((judged.limit if judged else 0) or 0)

    def concluding(self, **conclusions: object) -> "Result":
        assert not conclusions.keys() & Readings.model_fields.keys(), "readings never change"
        return self.model_copy(update=conclusions)

    def explanation(self, limit: str) -> list[str]:
        lines = []
        for found in self.diagnosis if limit == self.diagnosed else ():
            lines += [f"Cause: {found.cause}. {found.evidence}", f"Fix: {found.fix}"]
        lines += self.remarks.get(limit, [])
        if self.rerun and limit == "max_mismatches":
            lines.append(f"Rerun: {self.rerun}")
        return lines
