"""The flashes that this process makes through pynq, which tells a hook's from an intruder's."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, NamedTuple


class Flash(NamedTuple):
    bitstream: Path
    is_partial: bool


_flashes: list[Flash] = []


@functools.lru_cache(maxsize=None)
def watch() -> None:
    """Every overlay's `download` ends in this one, also that of pynq_dpu's DpuOverlay."""
    import pynq

    download = pynq.Bitstream.download

    @functools.wraps(download)
    def download_and_note(bitstream: Any, *arguments: Any, **options: Any) -> Any:
        is_partial = bool(getattr(bitstream, "partial", False))
        _flashes.append(Flash(Path(bitstream.bitfile_name).absolute(), is_partial))
        return download(bitstream, *arguments, **options)

    pynq.Bitstream.download = download_and_note


def take() -> list[Flash]:
    """Returns those since the last call."""
    flashes = _flashes[:]
    del _flashes[: len(flashes)]
    return flashes
