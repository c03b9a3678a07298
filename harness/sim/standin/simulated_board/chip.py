"""The calls that pynq makes of the chip, each at what it is assumed to cost a Cortex-A53."""

from __future__ import annotations

import os
from contextlib import contextmanager
from typing import Any, Iterator

from . import connection
from .clock import working

CALL_S = 10e-6
COPY_BYTES_A_SECOND = 400e6
"""Into or out of DMA memory. It is charged where a copy takes effect: at flush and invalidate."""

_steady: dict[int, tuple[int, float]] = {}
"""By address, a word and the time until which it cannot change. Polling then needs no socket."""
_may_use = False
_has_model = True
_PROCESSORS_REGISTERS = range(0xF800_0000, 1 << 32)


class NoModel(BaseException):
    """It is no Exception, so that it passes the handlers in a user's driver."""


@contextmanager
def without_a_model() -> Iterator[None]:
    """Within it, an access to the design's registers raises NoModel."""
    global _has_model
    _has_model = False
    try:
        yield
    finally:
        _has_model = True


def require_model(address: int) -> None:
    if not _has_model and address not in _PROCESSORS_REGISTERS:
        raise NoModel


def read(address: int) -> int:
    require_model(address)
    with working(CALL_S) as now:
        word, until = _steady.get(address, (0, 0))
        if now >= until:
            _require_access()
            word, until = _steady[address] = connection.call("read", address, now)
    return word


def write(address: int, data: bytes) -> None:
    require_model(address)
    with working(CALL_S + len(data) / COPY_BYTES_A_SECOND) as now:
        _require_access()
        _steady.clear()
        connection.post("write", address, now, payload=data)


def flush(address: int, data: Any) -> None:
    with working(CALL_S + data.nbytes / COPY_BYTES_A_SECOND):
        connection.post("flush", address, payload=data.tobytes())


def invalidate(address: int, size: int) -> bytes:
    with working(CALL_S + size / COPY_BYTES_A_SECOND):
        return connection.call("invalidate", address, size) or b""


def call(op: str, *arguments: Any, payload: bytes = b"") -> Any:
    with working(CALL_S):
        _require_access()
        _steady.clear()
        return connection.call(op, *arguments, payload=payload)


def _require_access() -> None:
    global _may_use
    if not _may_use:
        if "XILINX_XRT" not in os.environ:
            raise RuntimeError("No Devices Found")
        if os.environ.get("USER") != "root":
            raise OSError("Root permissions required.")
        _may_use = True
