"""What a run will do. Making a plan reads the boards file and nothing else."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.config.document import split_assignment
from harness.config.lab import LabConfig
from harness.config.selection import select_boards, select_targets
from harness.errors import Problems, UsageError
from harness.record.run import DEFAULT_SECONDS, DEFAULT_SERIES

DEFAULT_LOCK_TIMEOUT_S = 600.0


@dataclass(frozen=True)
class Options:
    boards_file: Path
    boards: Sequence[str] = ()
    designs: Sequence[str] = ()
    settings: Sequence[str] = ()
    dataset: str | None = None
    images: int | None = None
    only_images: Path | None = None
    seconds: float = DEFAULT_SECONDS
    labels: Sequence[str] = ()
    require_hardware: bool = False
    hold_on_failure: bool = False
    lock_timeout_s: float = DEFAULT_LOCK_TIMEOUT_S
    series: str = DEFAULT_SERIES
    baseline: str | None = None
    require_baseline: bool = False


class Plan:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.lab = LabConfig(options.boards_file, options.settings)
        self.labels = dict(split_assignment("--label", label) for label in options.labels)
        self.boards = select_boards(self.lab, options.boards)
        self.targets = select_targets(self.lab, self.boards, options.designs)
        self.require_hardware = options.require_hardware or self.lab.require_hardware
        problems = Problems()
        for name in self.boards:
            with problems.gathering():
                self.check_simulated(name, simulated=self.lab.board(name).simulated)
        for option, seconds in (
            ("--seconds", options.seconds),
            ("--lock-timeout", options.lock_timeout_s),
        ):
            if not 0 <= seconds < math.inf:
                problems.add(
                    f"{option} cannot be {seconds:g}.", "Give a number of seconds from 0 up."
                )
        if options.images is not None and options.images < 1:
            problems.add(f"--images cannot be {options.images}.", "Give a number from 1 up.")
        problems.raise_any()

    @property
    def design_names(self) -> list[str]:
        return list(dict.fromkeys(target.design for target in self.targets if target.design))

    def check_simulated(self, board: str, *, simulated: bool) -> None:
        if simulated:
            self.refuse_stand_in(f"{board} is a simulated board", "Name a real board.")

    def refuse_stand_in(self, what: str, fix: str) -> None:
        if self.require_hardware:
            source = "--require-hardware" if self.options.require_hardware else "`require_hardware`"
            raise UsageError(f"{what}, which {source} rules out.", fix)


def dataset_name(lab: LabConfig, given: str | None) -> str | None:
    return given or os.environ.get("HARNESS_DATASET") or lab.dataset
