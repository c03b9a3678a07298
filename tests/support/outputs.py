"""A lab for designs that differ in their outputs, which are measured through the library."""

import numpy as np

from harness import Lab

BOARD = 'dataset = "data.npz"\n[boards.sim]\nsimulated = true\npower = []\n'


def start_lab(lab, **arrays):
    np.savez(lab.path / "data.npz", **arrays)
    lab.write("boards.toml", BOARD)


def add(lab, name, *keys, kind="axi-dma"):
    lines = [f"[designs.{name}]", f'kind = "{kind}"', "cycles_per_image = 500", *keys, ""]
    lab.add("\n".join(lines))


def measure_each(lab, *names, **options):
    with Lab(lab.path / "boards.toml", seconds=0, **options).connect("sim") as board:
        return {name: board.flash(name).measure() for name in names}


def causes(measurement):
    return [each.cause for each in measurement.result.diagnosis]


def message(measurement):
    return "\n".join(measurement.failures)
