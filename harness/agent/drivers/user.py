"""The user's own driver class: `Class(overlay).infer(images)` returns a row for each image."""

from __future__ import annotations

import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..hooks import blaming_user, load_hook
from ..protocol import SIMULATOR_FOLDER
from ..schedule import Batch
from ..system import read_text
from .base import Progress

_LARGEST_BATCH_BYTES = 8 << 20
_MOST_INPUT_BYTES = 64 << 20


class UserDriver:
    runs_alone, blocks, dawdle_s = False, True, 0.0

    def __init__(self, spec: dict[str, Any], folder: Path, overlay: Any) -> None:
        self._spec, self._folder = spec, folder
        self._label = "{}:{}".format(*spec["hook"])
        if spec["own_stem"]:
            _link_build(
                folder / spec["uploaded_stem"], (folder / spec["hook"][0]).parent, spec["own_stem"]
            )
        self.input_bytes = spec["input_bytes"]
        fitting = max(1, _LARGEST_BATCH_BYTES // self.input_bytes)

        def make_driver() -> Any:
            driver_class = load_hook(folder, *spec["hook"])
            with blaming_user(self._label, folder):
                return driver_class(overlay)

        if overlay is not None and read_text(f"{SIMULATOR_FOLDER}/register_model") == "none":
            rehearsal = importlib.import_module("simulated_board.rehearsal")
            self._driver = rehearsal.RehearsedDriver(make_driver, spec["output_type"])
        else:
            self._driver = make_driver()
        with blaming_user(self._label, folder):
            self.largest_batch = max(
                1, min(fitting, int(getattr(self._driver, "max_batch", fitting)))
            )
        self._slots: dict[int, bytes] = {}
        self._images: Any = None
        self._answers: Any = None
        self._is_inferring = False

    def reserve(self, batch: int, slots: int) -> int:
        self._slots.clear()
        return max(2, min(slots, _MOST_INPUT_BYTES // (batch * self.input_bytes)))

    def load(self, slot: int, images: bytes) -> None:
        self._slots[slot] = images

    def prepare(self, batch: Batch) -> None:
        """Each run gets a copy, since the user's code may write to what it is given."""
        values = np.frombuffer(bytearray(self._slots[batch.slot]), self._spec["input_type"])
        self._images = values.reshape(-1, *self._spec["input_shape"])

    def start(self, batch: Batch) -> None:
        self._is_inferring = True
        with blaming_user(self._label, self._folder):
            self._answers = self._driver.infer(self._images)
        self._is_inferring = False

    def poll(self) -> Progress:
        return Progress.FINISHED

    def collect(self, batch: Batch) -> bytes:
        with blaming_user(self._label, self._folder):
            return self._checked(np.asarray(self._answers), batch.images)

    def is_moving_data(self) -> bool:
        """Its DMAs are its own, and only a return from infer() says that they are done."""
        return self._is_inferring

    def state(self) -> str:
        return f"{self._label} has not returned from infer()"

    def _checked(self, answers: Any, images: int) -> bytes:
        expected = self._spec["outputs"]
        if answers.shape[:1] != (images,) or answers.size != images * expected:
            raise ValueError(f"infer() returned the shape {answers.shape}, not {images, expected}")
        typed = answers.astype(self._spec["output_type"])
        if typed.dtype.kind != "f" and not np.array_equal(typed, answers):
            raise ValueError(
                f"infer() returned values that the stream's output, {typed.dtype}, lacks"
            )
        return bytes(typed.tobytes())


def _link_build(uploaded: Path, folder: Path, stem: str) -> None:
    """A driver that loads the overlay itself finds the build beside it, under the user's name.

    The name matters to a DPU, whose runtime looks for dpu.xclbin.
    """
    for suffix in (".bit", ".hwh", ".xclbin"):
        source, link = uploaded.with_suffix(suffix), folder / f"{stem}{suffix}"
        if source.exists() and not link.exists():
            os.link(source, link)
