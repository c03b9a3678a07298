"""A user's driver on a simulated board that has no model of the design's registers.

The driver runs for as long as it needs nothing that the board lacks. From its first access to the
design, or its first import of a package that only a real board has, the simulator answers in its
place, and says so in its status files.
"""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator

import numpy as np

from . import chip


class RehearsedDriver:
    def __init__(self, make_driver: Callable[[], Any], output_type: str) -> None:
        self._output_type = output_type
        self._driver: Any = None
        with self._as_far_as_it_gets():
            self._driver = make_driver()
        if hasattr(self._driver, "max_batch"):
            self.max_batch = self._driver.max_batch

    def infer(self, images: Any) -> Any:
        frames = images.tobytes()  # the driver may write to its images before it gives up
        if self._driver is not None:
            with self._as_far_as_it_gets():
                return self._driver.infer(images)
        answers = chip.call("answer", payload=frames)
        return np.frombuffer(answers, self._output_type).reshape(len(images), -1)

    @contextmanager
    def _as_far_as_it_gets(self) -> Iterator[None]:
        try:
            with chip.without_a_model():
                yield
        except chip.NoModel:
            self._replace_driver("uses the design's registers")
        except Exception as error:
            missing = error if isinstance(error, ImportError) else error.__cause__
            if not isinstance(missing, ImportError):
                raise
            self._replace_driver(f"imports from {missing.name} what the simulated board lacks")

    def _replace_driver(self, reason: str) -> None:
        self._driver = None
        chip.call("replace_driver", reason)
