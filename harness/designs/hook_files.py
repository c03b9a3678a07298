"""The user's files that go to the board: the `setup` hook, the `driver`, and their data."""

import ast
import os
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from harness.config.design import DesignConfig
from harness.config.values import Hook
from harness.errors import UsageError
from harness.usercode import source_files
from harness.userfiles import read_user_file


@dataclass(frozen=True)
class HookFiles:
    files: dict[str, bytes]
    """By their paths on the board, where they lie towards each other as they do here."""
    setup: tuple[str, str] | None
    driver: tuple[str, str] | None
    xclbin: bytes | None
    """The one beside the bitstream of a design with a `driver`. pynq loads it with the .bit."""

    def with_file_beside_driver(self, name: str, content: bytes) -> "HookFiles":
        assert self.driver is not None
        path = PurePosixPath(self.driver[0]).with_name(name)
        return replace(self, files=self.files | {str(path): content})


def read_hook_files(config: DesignConfig) -> HookFiles:
    hooks = [hook for hook in (config.setup, config.driver) if hook]
    paths = [*config.files, *(file for hook in hooks for file in source_files(hook))]
    for hook in hooks:
        _require_defined(hook)
    root = os.path.commonpath([os.path.abspath(path.parent) for path in paths] or ["."])

    def on_board(path: Path) -> str:
        return f"hooks/{Path(os.path.relpath(path, root)).as_posix()}"

    setup, driver = (
        hook and (on_board(hook.file), hook.name) for hook in (config.setup, config.driver)
    )
    files = {on_board(path): read_user_file(path, "file") for path in paths}
    return HookFiles(files, setup, driver, _xclbin(config))


def _xclbin(config: DesignConfig) -> bytes | None:
    if not (config.driver and config.bitstream):
        return None
    path = config.bitstream.with_suffix(".xclbin")
    return read_user_file(path, "file") if path.exists() else None


def _require_defined(hook: Hook) -> None:
    """The file imports pynq, so the host can only read it."""
    nodes = ast.walk(ast.parse(hook.file.read_bytes()))
    names = {getattr(node, field, None) for node in nodes for field in ("name", "asname", "id")}
    if hook.name not in names:
        raise UsageError(
            f"{hook.file} defines no {hook.name}.", "Correct the name after the colon."
        )
