"""Designs prepared and flashed through the library, which is quicker than a whole run."""

import numpy as np

from harness.board.flashed import FlashedDesign
from harness.config.lab import LabConfig
from harness.data.choose import open_dataset
from harness.designs.prepare import prepare_design
from harness.sim.describe import describe


class Prepared:
    def __init__(self, lab, name, *settings, images=None):
        """Each setting is a key of the design's table, as in --set."""
        config = LabConfig(
            lab.path / "boards.toml", [f"designs.{name}.{text}" for text in settings]
        )
        self.dataset = open_dataset(config.dataset, synthetic_by_default=True)
        if images:
            self.dataset = self.dataset.subset(images)
        self.design = prepare_design(name, config.design(name), self.dataset)
        self.pixels = self.design.golden.pixels(self.dataset)

    @property
    def expected(self):
        return self.design.golden.reference.answers(self.dataset, self.pixels)

    def teach(self, simulator):
        simulator.teach(describe(self.design, lambda: (self.pixels, self.expected)))

    def flash(self, simulator, board):
        self.teach(simulator)
        return FlashedDesign(board, self.design)

    def mismatches(self, outputs):
        images = np.arange(len(outputs))
        return int((~self.design.comparison.agrees(outputs, self.expected, images)).sum())
