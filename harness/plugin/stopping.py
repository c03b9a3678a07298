"""Ctrl-C and SIGTERM."""

import signal
import threading
import time
from functools import partial
from types import FrameType
from typing import Any

import pytest

_ECHO_S = 3


class StopSignals:
    """Both interrupt the run as Ctrl-C does, so that it frees its boards and writes its reports.

    A second one soon after would only cut that short. It comes from an impatient user, and to a
    worker from both the terminal and its controller.
    """

    def __init__(self, config: pytest.Config) -> None:
        self.received, self._deaf_until = False, 0.0
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                config.add_cleanup(
                    partial(self._restore, number, signal.signal(number, self._interrupt))
                )

    def ignore(self) -> None:
        """For the end of a run, in which every wait has a short deadline."""
        self._deaf_until = float("inf")

    def _interrupt(self, _number: int, _frame: FrameType | None) -> None:
        if time.monotonic() > self._deaf_until:
            self.received, self._deaf_until = True, time.monotonic() + _ECHO_S
            raise KeyboardInterrupt

    def _restore(self, number: int, handler: Any) -> None:
        signal.signal(number, signal.SIG_IGN if self.received else handler or signal.SIG_DFL)
