"""The lab that a boards file describes, and all that can be made for it on the host."""

import json
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from harness.config.document import split_assignment
from harness.config.lab import LabConfig
from harness.config.selection import select_boards, select_targets
from harness.config.values import require_seconds
from harness.data.choose import open_dataset
from harness.data.dataset import Dataset
from harness.designs.bitstream import Bitstream
from harness.designs.build import check_board
from harness.designs.design import Design
from harness.designs.prepare import prepare_design
from harness.designs.stand_in import ZCU104_PART
from harness.errors import Problems, UsageError
from harness.hidden import keep_visible
from harness.judge.metrics import check_metrics
from harness.record.run import DEFAULT_SECONDS, DEFAULT_SERIES
from harness.record.target import Target
from harness.session.board import Board
from harness.session.golden import Golden
from harness.session.lease import check_access
from harness.session.sweep.sweep import Sweep
from harness.sim.describe import require_simulable
from harness.userfiles import read_user_text

_Path = str | os.PathLike[str]
_Names = str | Sequence[str]


class Lab:
    """The boards, designs and data of one boards file.

    The keywords are pytest's options. `set` and `label` take a mapping or "KEY=VALUE" texts.
    Making a lab reads the boards file and nothing else: data, designs and golden answers are
    made when they are first asked for, and no board is touched before `connect`.
    """

    def __init__(
        self,
        boards_file: _Path = "boards.toml",
        *,
        board: _Names = (),
        design: _Names = (),
        set: Mapping[str, object] | _Names = (),
        label: Mapping[str, object] | _Names = (),
        dataset: _Path | Dataset | None = None,
        images: int | None = None,
        only_images: _Path | None = None,
        seconds: float = DEFAULT_SECONDS,
        series: str = DEFAULT_SERIES,
        baseline: str | None = None,
        require_baseline: bool = False,
        require_hardware: bool = False,
        hold_on_failure: bool = False,
        lock_timeout: float = 600,
        results_dir: _Path | None = None,
    ) -> None:
        keep_visible(series)
        self.settings = _assignments(set)
        self.config = LabConfig(Path(boards_file).expanduser().absolute(), self.settings)
        self.labels = dict(split_assignment("--label", each) for each in _assignments(label))
        self.results_dir = (
            Path(results_dir or self.config.path.parent / "results").expanduser().absolute()
        )
        self.given_dataset, self.images, self.only_images = dataset, images, only_images
        self.seconds, self.lock_timeout = seconds, lock_timeout
        self.series, self.baseline, self.require_baseline = series, baseline, require_baseline
        self.hold_on_failure, self._require_hardware = hold_on_failure, require_hardware
        self.boards = select_boards(self.config, _listed(board)) if board else []
        self.targets = select_targets(self.config, self.boards, _listed(design)) if board else []
        """The boards that `board` names, and each of them with each of its designs."""
        self._designs: dict[str, Design] = {}
        self._pixels: dict[str, NDArray[Any]] = {}
        self._goldens: dict[str, Golden] = {}

        problems = Problems()
        for name in self.boards:
            with problems.gathering():
                self.check_simulated(name, simulated=self.config.board(name).simulated)
        for option, value in (("--seconds", seconds), ("--lock-timeout", lock_timeout)):
            with problems.gathering():
                require_seconds(option, value)
        if images is not None and images < 1:
            problems.add(f"--images cannot be {images}.", "Give a number from 1 up.")
        problems.raise_any()

    def __repr__(self) -> str:
        boards, designs = (
            ", ".join(n) for n in (self.config.board_names, self.config.design_names)
        )
        return f"<Lab {self.config.path}: boards {boards}; designs {designs}>"

    def connect(self, board: str) -> Board:
        """Logs in to a board and locks it, until the `with` block ends or it is closed.

        Designs are read from their files again after this, so a new build is the one flashed.
        """
        self.check_simulated(board, simulated=self.config.board(board).simulated)
        check_access(self.config, board)
        self._designs, self._pixels, self._goldens = {}, {}, {}
        return Board.open(self, board)

    def sweep(
        self,
        design: _Names,
        board: _Names = (),
        *,
        clock_mhz: Iterable[float] = (),
        batch: Iterable[int] = (),
        repeats: int = 1,
    ) -> Sweep:
        """Measures designs over clocks, batches and repeats as one run. Boards share the points.

        A point that fails or hangs is in `points` with its outcome, and raises nothing.
        """
        lab = self.choosing(design, board)
        return Sweep.of_points(lab, clock_mhz, batch, repeats, ["python", *sys.argv[:1]]).run()

    def find_max_clock(
        self, design: str, board: _Names = (), *, up_to_mhz: float, batch: int | None = None
    ) -> Sweep:
        """Overclocks a design until an answer is wrong. The outcome is in `max_clock_mhz`."""
        lab = self.choosing(design, board)
        return Sweep.for_max_clock(lab, up_to_mhz, batch, ["python", *sys.argv[:1]]).run()

    def choosing(self, design: _Names, board: _Names = ()) -> "Lab":
        """This lab for other designs, and for other boards if any are named. It reads them anew."""
        lab = copy(self)
        lab.boards = select_boards(self.config, _listed(board) or self.boards)
        lab.targets = select_targets(self.config, lab.boards, _listed(design))
        lab._designs, lab._pixels, lab._goldens = {}, {}, {}
        for name in lab.boards:
            lab.check_simulated(name, simulated=self.config.board(name).simulated)
        return lab

    @cached_property
    def dataset(self) -> Dataset:
        """The images and their labels: `names`, `labels` and `class_names`."""
        dataset = self.given_dataset
        if not isinstance(dataset, Dataset):
            boards = self.boards or self.config.board_names
            dataset = open_dataset(
                self.config.dataset_name(dataset),
                synthetic_by_default=all(map(self.config.is_simulated, boards)),
            )
        if self.only_images:
            names = read_user_text(Path(self.only_images), "list of images").splitlines()
            dataset = dataset.named(names, str(self.only_images))
        if self.images:
            dataset = dataset.subset(self.images)
        if dataset.synthetic:
            self._refuse_stand_in(
                "The dataset is synthetic", "Run `harness fetch`, or name a dataset."
            )
        if dataset.partial:
            self._refuse_stand_in(
                "--images or --only-images makes this a partial run", "Leave it out."
            )
        return dataset

    def design(self, name: str) -> Design:
        """A design's files, read and checked: `config`, `bitstream`, `handoff` and `reports`."""
        if name not in self._designs:
            boards = [target.board for target in self.targets if target.design == name]
            self._designs[name] = prepare_for_boards(self.config, name, boards, self.dataset)
        return self._designs[name]

    def pixels(self, design: str) -> NDArray[Any]:
        """The dataset after a design's preprocessing, as the accelerator takes it. Read-only."""
        golden = self.design(design).golden
        key = f"{golden.preprocess.key} {golden.input_type}"  # designs often share them
        if key not in self._pixels:
            self._pixels[key] = golden.pixels(self.dataset)
            self._pixels[key].flags.writeable = False
        return self._pixels[key]

    def golden(self, design: str) -> Golden:
        """A design's reference answers. The first call starts to compute them in the background."""
        if design not in self._goldens:
            self._goldens[design] = Golden(self.design(design), self.dataset, self.pixels(design))
        return self._goldens[design]

    def check(self, targets: Collection[Target]) -> None:
        """Makes all that these boards and designs need, and raises every problem at once."""
        problems = Problems()
        for board in dict.fromkeys(target.board for target in targets):
            with problems.gathering():
                check_access(self.config, board)
        for name in dict.fromkeys(target.design for target in targets if target.design):
            with problems.gathering():
                self.design(name).check_settings(self.config.settings(name))
                if not problems:
                    self.pixels(name)
        problems.raise_any()

    def check_simulated(self, board: str, *, simulated: bool) -> None:
        if simulated:
            self._refuse_stand_in(f"{board} is a simulated board", "Name a real board.")

    def close(self) -> None:
        """Stops the golden answers that are still being computed."""
        for golden in self._goldens.values():
            golden.cancel()
        self._goldens = {}

    def _refuse_stand_in(self, what: str, fix: str) -> None:
        if self._require_hardware or self.config.require_hardware:
            source = "--require-hardware" if self._require_hardware else "`require_hardware`"
            raise UsageError(f"{what}, which {source} rules out.", fix)


def prepare_for_boards(
    config: LabConfig, name: str, boards: Sequence[str], dataset: Dataset
) -> Design:
    """Checks it against what the file says of each board. A flash asks the board itself."""

    def check(bitstream: Bitstream, problems: Problems) -> None:
        for board_name in boards:
            board = config.board(board_name)
            if not (board.is_remote and bitstream.is_stand_in):
                part = board.part or (None if board.is_remote else ZCU104_PART)
                check_board(
                    bitstream, board_name, part, simulated=board.simulated, problems=problems
                )

    design = prepare_design(name, config.design(name), dataset, check)
    on_boards = (limit.key for board in boards for limit in config.limits(board, name).values())
    check_metrics(design, [*(design.config.limits.model_extra or ()), *on_boards])
    if any(map(config.is_simulated, boards)):
        require_simulable(design, map(config.board, boards))
    return design


def _listed(names: _Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _assignments(given: Mapping[str, object] | _Names) -> list[str]:
    if not isinstance(given, Mapping):
        return _listed(given)
    return [
        f"{key}={value if isinstance(value, str | Path) else _as_toml(value)}"
        for key, value in given.items()
    ]


def _as_toml(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_as_toml(k)} = {_as_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, default=str, ensure_ascii=False)
