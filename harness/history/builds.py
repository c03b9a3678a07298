"""Since when a design has had its bitstream."""

from contextlib import suppress
from pathlib import Path

from harness.record.folder import RunFolder, stored_runs


def unchanged_since(history: Path, before: str, design: str, sha256: str) -> str | None:
    """The first run of the unbroken row, up to the run `before`, that had this bitstream."""
    for path in (path for path in reversed(stored_runs(history)) if path.name < before):
        with suppress(OSError, ValueError):  # a damaged run must not stop tonight's
            record = RunFolder(path).read()
            if build := record.designs.get(design):
                is_same = build.hashes.get("bitstream") == sha256
                return (build.unchanged_since or record.id) if is_same else None
    return None
