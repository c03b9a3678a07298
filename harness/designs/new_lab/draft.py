"""What `harness init` was given, and the design that it drafts from that."""

import json
import os
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.designs.bitstream import same_part
from harness.designs.input_range import format_range
from harness.designs.stand_in import ZCU104_PART

BOARD = "zcu104-01"

Value = str | int | Path | list[str] | tuple[float, float]

_WIDTH = 100
_BOARDS_FILE = """\
{dataset}

[boards.{board}]
simulated = true
{part}
# [boards.rack-1]
# host = "rack-1.lab.example"
# password_env = "ZCU104_PASSWORD"

[designs.{design}]
{keys}

# After a good run, `harness limits` proposes the limits. Until then only agreement is judged.
"""


class Sources(NamedTuple):
    """The options of `harness init`."""

    package: Path | None = None
    bitstream: Path | None = None
    model: Path | None = None
    golden: str | None = None
    dataset: str | None = None


class Key(NamedTuple):
    """A line of the design's table."""

    value: Value
    note: str = ""
    """What the owner should know. It stands above the line, and is printed too."""
    is_example: bool = False
    """The line is written as a comment."""


@dataclass
class Draft:
    name: str
    keys: dict[str, Key]
    """A key of an inner table has a dot, as in `stream.input`."""
    part: str = ZCU104_PART
    files: dict[str, str] = field(default_factory=dict)
    """Python files for the lab, by their names."""
    links: dict[str, Path] = field(default_factory=dict)
    """Links in the lab to the build's files. Copies would go on testing an old build."""

    @property
    def notes(self) -> list[str]:
        return [key.note for key in self.keys.values() if key.note]

    def boards_file(self, folder: Path, dataset: str | None) -> str:
        lines = []
        for name, key in self.keys.items():
            lines += [f"# {line}" for line in textwrap.wrap(key.note, _WIDTH - 2)]
            lines.append(f"{'# ' if key.is_example else ''}{name} = {_toml(key.value, folder)}")
        is_zcu104 = same_part(self.part, ZCU104_PART)
        return _BOARDS_FILE.format(
            dataset=dataset_line(folder, dataset),
            board=BOARD,
            part="" if is_zcu104 else f"part = {_toml(self.part, folder)}\n",
            design=self.name,
            keys="\n".join(lines),
        )


def dataset_line(folder: Path, dataset: str | None) -> str:
    if dataset is None:
        return '# dataset = "data/test.zip"  # images, arrays or rows, with or without labels'
    is_name = dataset in ("gtsrb", "synthetic")
    return f"dataset = {_toml(dataset if is_name else Path(dataset), folder)}"


def template(name: str) -> str:
    return (Path(__file__).with_name("templates") / name).read_text()


def path_from(folder: Path, path: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _toml(value: Value, folder: Path) -> str:
    if isinstance(value, tuple):
        return format_range(value)
    if isinstance(value, Path):
        value = path_from(folder, value.expanduser())
    return json.dumps(value, ensure_ascii=False).replace("${", "$${")
