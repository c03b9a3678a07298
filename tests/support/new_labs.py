"""Labs that `harness init` has written."""

from dataclasses import dataclass
from pathlib import Path

from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

from harness import Lab
from harness.config.lab import LabConfig
from harness.data.choose import open_dataset

BOARD = "zcu104-01"


@dataclass
class NewLab:
    folder: Path
    text: str
    """What the command printed, with its lines joined."""

    @property
    def boards_file(self):
        return self.folder / "boards.toml"

    @property
    def name(self):
        return self.boards_file.read_text().partition("[designs.")[2].partition("]")[0]

    @property
    def config(self):
        return LabConfig(self.boards_file).design(self.name)

    @property
    def dataset(self):
        return open_dataset(LabConfig(self.boards_file).dataset, synthetic_by_default=False)

    def connect(self, *settings):
        return Lab(self.boards_file, set=[f"boards.{BOARD}.power=[]", *settings]).connect(BOARD)

    def measure(self, *settings):
        with self.connect(*settings) as board:
            return board.flash(self.name).measure(seconds=0)


def initialised(harness, folder, *options):
    printed = harness("init", folder, *options)
    assert printed.status == 0, printed.err
    return NewLab(folder, " ".join(printed.out.split()))


def marked(path, datatype):
    """Gives the model's input FINN's annotation."""
    if datatype:
        model = ModelWrapper(str(path))
        model.set_tensor_datatype("x", DataType[datatype])
        model.save(str(path))
    return path
