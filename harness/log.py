"""harness.log. Every module logs through `logging`, below the logger named "harness".

INFO has each step, command and retry, and DEBUG each exchange with the agent or an instrument.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from harness.record.text import printable

FILE_NAME = "harness.log"

_LOGGER = logging.getLogger("harness")
_FORMAT = logging.Formatter(
    "%(asctime)s.%(msecs)03dZ %(levelname)-7s %(message)s", "%Y-%m-%dT%H:%M:%S"
)
_FORMAT.converter = time.gmtime


class _Lines(logging.Handler):
    def __init__(self, write: Callable[[str], object], level: int) -> None:
        super().__init__(level)
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # the run's record reports a full disk, and does so once
            self._write(printable(_FORMAT.format(record)))


class _ToRoot(logging.Handler):
    """Our file wants every level, and the program's own handlers only the level that it set.

    They get the text with its secrets masked, as the file does.
    """

    def emit(self, record: logging.LogRecord) -> None:
        if logging.root.isEnabledFor(record.levelno):
            text = printable(self.format(record))
            masked = {"msg": text, "args": None, "exc_info": None, "exc_text": None}
            logging.root.handle(logging.makeLogRecord(vars(record) | masked))


_LOGGER.setLevel(logging.DEBUG)
_LOGGER.addHandler(_ToRoot())
# With `propagate = False` instead, pytest would add its own handler here, and print every line
# below each failed test.
_LOGGER.parent = None


@contextmanager
def _handling(handler: logging.Handler) -> Iterator[None]:
    _LOGGER.addHandler(handler)
    try:
        yield
    finally:
        _LOGGER.removeHandler(handler)


def shown(write: Callable[[str], object], verbosity: int) -> AbstractContextManager[None]:
    """Warnings are always shown, the steps with -v, and everything with -vv."""
    return _handling(_Lines(write, logging.WARNING - 10 * min(max(verbosity, 0), 2)))


def written_to(folder: Path) -> AbstractContextManager[None]:
    """Whole lines are appended, so the processes of several boards can share the file."""

    def append(line: str) -> None:
        with (folder / FILE_NAME).open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")

    return _handling(_Lines(append, logging.DEBUG))
