"""The classes of a few image files, by a design's network."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from harness.config.lab import LabConfig
from harness.data.choose import open_dataset
from harness.data.class_folders import loose_images
from harness.data.signs import SIGN_NAMES
from harness.designs.evaluation import classifier
from harness.designs.host_side import HostSide, host_side
from harness.errors import UsageError
from harness.xnor.binary import BinaryNetwork


class Classified(NamedTuple):
    design: str
    simulated: bool
    classes: list[int]
    names: list[str]


def classify_files(
    files: Sequence[Path],
    boards_file: Path,
    settings: Sequence[str],
    design: str | None,
    board: str | None,
) -> Classified:
    lab, images = LabConfig(boards_file, settings), loose_images(files)
    candidates = (board and lab.board(board).designs) or lab.design_names
    if not (design := design or next(iter(candidates), None)):
        raise UsageError(f"{lab.path} has no design.", "Add a [designs.NAME] table to it.")
    golden, simulated = host_side(lab.design(design), images), False
    if board:
        from harness.session.lab import Lab  # SSH takes a while to load

        with (
            closing(Lab(boards_file, set=settings, dataset=images)) as own,
            own.connect(board) as it,
        ):
            classes, simulated = (
                it.flash(design).classify(own.pixels(design)).tolist(),
                it.simulated,
            )
    else:
        engine = classifier(
            golden, "xnor" if isinstance(golden.network, BinaryNetwork) else "golden"
        )
        classes = engine(golden.pixels(images, cache=False)).tolist()
    known = dict(enumerate(_class_names(lab, golden)))
    return Classified(design, simulated, classes, [known.get(n, "unnamed") for n in classes])


def _class_names(lab: LabConfig, golden: HostSide) -> Sequence[str]:
    if lab.dataset not in (None, "gtsrb", "synthetic"):
        return open_dataset(lab.dataset, synthetic_by_default=False).class_names
    scores = golden.probe.scores
    # AMD's example has a 44th score, for "not a sign".
    return SIGN_NAMES if scores is not None and scores.shape[1] in (43, 44) else ()
