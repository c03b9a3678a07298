"""How the plugin turns a run down."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from harness.errors import HarnessError
from harness.record.text import printable


@contextmanager
def refusing() -> Iterator[None]:
    """pytest prints its own UsageError without a traceback, and exits with 4."""
    try:
        yield
    except HarnessError as error:
        raise pytest.UsageError(printable(str(error))) from None
