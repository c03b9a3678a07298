"""Everything that a run needs on the host, made and checked before any board is touched."""

import threading
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.config.lab import LabConfig
from harness.config.selection import Target
from harness.data.choose import open_dataset
from harness.data.dataset import Dataset
from harness.designs.bitstream import Bitstream
from harness.designs.build import check_board
from harness.designs.design import Design
from harness.designs.prepare import prepare_design
from harness.designs.stand_in import ZCU104_PART
from harness.errors import Problems
from harness.golden.answers import Answers
from harness.record.run import DatasetRecord
from harness.record.text import printable
from harness.session.access import check_access
from harness.session.plan import Plan, dataset_name
from harness.sim.describe import require_simulable
from harness.userfiles import read_user_text


class Golden:
    """A design's reference answers for the dataset. Asking for them waits until they are there."""

    def __init__(self, design: Design, dataset: Dataset, answers: Future[Answers]) -> None:
        self._design, self._dataset, self.answers = design, dataset, answers

    def __repr__(self) -> str:
        return f"<Golden {self._design.golden.reference.label}>"

    @property
    def classes(self) -> NDArray[np.int64]:
        return self.answers.result().classes

    @property
    def scores(self) -> NDArray[np.float64] | None:
        """In the board's own units."""
        return self.answers.result().scores

    @property
    def accuracy(self) -> float | None:
        return self._dataset.accuracy_of(self.classes)

    def infer(self, images: NDArray[Any]) -> NDArray[Any]:
        """What `accelerator.infer` should return for these preprocessed images, less padding."""
        answers = self._design.golden.reference.infer(np.asarray(images))
        gives_class = answers.scores is None or self._design.comparison.scores is None
        return answers.classes[:, None] if gives_class else np.asarray(answers.scores)


class Materials:
    """Each piece is made when it is first asked for."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.designs: dict[str, Design] = {}
        self.dataset_record: DatasetRecord | None = None
        self._pixels: dict[str, NDArray[Any]] = {}
        self._goldens: dict[str, Golden] = {}
        self._cancelled = threading.Event()
        self._computing: list[threading.Thread] = []

    def check(self, targets: Collection[Target]) -> None:
        """Makes all that these need, and lists every problem."""
        problems = Problems()
        for board in dict.fromkeys(target.board for target in targets):
            with problems.gathering():
                check_access(self._plan.lab, board)
        for name in dict.fromkeys(target.design for target in targets if target.design):
            with problems.gathering():
                self.design(name)
                if not problems:
                    self.pixels(name)
        problems.raise_any()

    @cached_property
    def dataset(self) -> Dataset:
        return self._open_dataset()

    def design(self, name: str) -> Design:
        if name not in self.designs:
            boards = [target.board for target in self._plan.targets if target.design == name]
            self.designs[name] = prepare_for_boards(self._plan.lab, name, boards, self.dataset)
        return self.designs[name]

    def pixels(self, name: str) -> NDArray[Any]:
        golden = self.design(name).golden
        key = f"{golden.preprocess.key} {golden.input_type}"  # designs often share them
        if key not in self._pixels:
            self._pixels[key] = golden.pixels(self.dataset)
            self._pixels[key].flags.writeable = False
        return self._pixels[key]

    def golden(self, name: str) -> Golden:
        """The first call starts the work, in the background."""
        if name not in self._goldens:
            design, dataset, pixels = self.design(name), self.dataset, self.pixels(name)
            answers = Future[Answers]()

            def compute() -> None:
                try:
                    answers.set_result(
                        design.golden.reference.answers(dataset, pixels, self._cancelled)
                    )
                except BaseException as error:
                    answers.set_exception(error)

            # A daemon, since it may be waiting for another process's work when the run is stopped.
            self._computing.append(threading.Thread(target=compute, daemon=True))
            self._computing[-1].start()
            self._goldens[name] = Golden(design, dataset, answers)
        return self._goldens[name]

    def close(self) -> None:
        self._cancelled.set()
        for thread in self._computing:
            thread.join(1)

    def _open_dataset(self) -> Dataset:
        plan = self._plan
        name = dataset_name(plan.lab, plan.options.dataset)
        only_simulated = all(map(plan.lab.is_simulated, plan.boards))
        dataset = open_dataset(name, synthetic_by_default=only_simulated)
        if path := plan.options.only_images:
            dataset = dataset.named(read_user_text(path, "list of images").splitlines(), str(path))
        if plan.options.images:
            dataset = dataset.subset(plan.options.images)
        if dataset.synthetic:
            plan.refuse_stand_in(
                "The dataset is synthetic", "Run `harness fetch`, or name a dataset."
            )
        if dataset.partial:
            plan.refuse_stand_in(
                "--images or --only-images makes this a partial run", "Leave it out."
            )
        self.dataset_record = DatasetRecord(
            name=dataset.name,
            images=len(dataset),
            synthetic=dataset.synthetic,
            partial=dataset.partial,
            sha256=dataset.sha256,
            class_names=list(map(printable, dataset.class_names)),
        )
        return dataset


def prepare_for_boards(
    lab: LabConfig, name: str, boards: Sequence[str], dataset: Dataset
) -> Design:
    """As far as the file tells. A board with a host is checked again by what it says itself."""

    def check(bitstream: Bitstream, problems: Problems) -> None:
        for board_name in boards:
            board = lab.board(board_name)
            if not (board.is_remote and bitstream.is_stand_in):
                part = board.part or (None if board.is_remote else ZCU104_PART)
                check_board(
                    bitstream, board_name, part, simulated=board.simulated, problems=problems
                )

    design = prepare_design(name, lab.design(name), dataset, check)
    if any(map(lab.is_simulated, boards)):
        require_simulable(design, map(lab.board, boards))
    return design
