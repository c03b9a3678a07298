"""A made-up design of any shape and speed, whose true rate the simulated board knows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness import Board, Lab

BOARD, DESIGN = "sim", "made-up"
CLOCK_HZ = 99_999_000  # what the dividers make of 100 MHz


class Shape(NamedTuple):
    fps: float
    input_bytes: int = 784
    latency_s: float | None = None
    outputs: int = 10
    """Scores of two bytes each."""
    images: int = 200
    kind: str = "finn"

    @property
    def cycles(self) -> int:
        return round(100e6 / self.fps)

    @property
    def true_fps(self) -> float:
        return CLOCK_HZ / self.cycles


def write_lab(folder: Path, shape: Shape) -> None:
    images = np.random.RandomState(0).randint(0, 256, (shape.images, shape.input_bytes), np.uint8)
    np.savez(folder / "data.npz", images=images)
    (folder / "ref.py").write_text(
        f"def infer(images):\n    return images[:, :{shape.outputs}].astype('int16')\n"
    )
    latency = shape.latency_s and f"simulation.latency_cycles = {round(shape.latency_s * 100e6)}\n"
    (folder / "boards.toml").write_text(
        f'dataset = "data.npz"\n[boards.{BOARD}]\nsimulated = true\npower = []\n'
        f'[designs.{DESIGN}]\nkind = "{shape.kind}"\ngolden = "ref.py:infer"\n'
        f"cycles_per_image = {shape.cycles}\n{latency or ''}"
    )


@contextmanager
def board_for(folder: Path, shape: Shape) -> Iterator[Board]:
    write_lab(folder, shape)
    with Lab(folder / "boards.toml").connect(BOARD) as board:
        yield board
