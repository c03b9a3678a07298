"""For commands that hold something until the user stops them."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress

import typer


def wait_until_stopped(message: str, each_second: Callable[[], object] = lambda: None) -> None:
    """Returns at Ctrl-C or SIGTERM, so that the caller cleans up either way."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        typer.echo(message, err=True)
        while True:
            time.sleep(1)
            each_second()
    for number in (signal.SIGINT, signal.SIGTERM):  # a second one would cut the clean-up short
        signal.signal(number, signal.SIG_IGN)
