"""A new lab's folder: the suites, and either the shipped designs or the user's own."""

import os
from pathlib import Path
from typing import NamedTuple

import harness
from harness.config.lab import LabConfig
from harness.data.choose import open_dataset
from harness.data.dataset import Dataset
from harness.designs.new_lab.draft import Draft, Key, Sources, dataset_line, path_from
from harness.designs.new_lab.from_bitstream import draft_bitstream
from harness.designs.new_lab.from_finn import draft_finn
from harness.designs.new_lab.from_hls4ml import draft_hls4ml, is_hls4ml
from harness.designs.new_lab.from_model import draft_rehearsal
from harness.designs.new_lab.scale import add_scale
from harness.designs.prepare import prepare_design
from harness.errors import UsageError
from harness.golden.model import OnnxModel

# A wheel carries the shipped lab inside the package; in a checkout it is the checkout.
_PACKAGE = Path(harness.__file__).parent
SHIPPED = _PACKAGE / "lab" if (_PACKAGE / "lab").is_dir() else _PACKAGE.parent

_BOARDS_FILE = "boards.toml"
_PYTEST_INI = "[pytest]\ntestpaths = suites\n"

_Contents = dict[str, bytes | Path]
"""By its place in the lab, a file's content or a link's target."""


class NewLab(NamedTuple):
    files: list[str]
    notes: list[str]
    """What was decided and why, and what the owner has to fill in."""
    refusal: UsageError | None = None
    """What a run would say of the lab as it is."""


def create_lab(folder: Path, sources: Sources) -> NewLab:
    """Nothing is written if a source cannot be read, or if any of the lab's files exists."""
    dataset = open_dataset(sources.dataset, synthetic_by_default=False) if sources.dataset else None
    draft = _draft(sources, dataset)
    if draft is None:
        return NewLab(_create(folder, _shipped_designs(folder, sources.dataset)), [])

    files = _create(folder, _contents_of(draft, folder, sources.dataset))
    # The scale is found with the lab as a run reads it, so the lab is written first without it.
    refusal = None
    try:
        add_scale(draft, LabConfig(folder / _BOARDS_FILE).design(draft.name), dataset)
        contents = _contents_of(draft, folder, sources.dataset)
        _refuse_existing(folder, [name for name in contents if name not in files])
        _write(folder, {n: each for n, each in contents.items() if isinstance(each, bytes)})
        files = sorted({*files, *contents})
        if dataset:
            prepare_design(draft.name, LabConfig(folder / _BOARDS_FILE).design(draft.name), dataset)
    except UsageError as error:
        refusal = error
    return NewLab(files, draft.notes, refusal)


def _draft(sources: Sources, dataset: Dataset | None) -> Draft | None:
    if sources.package and is_hls4ml(sources.package):
        draft = draft_hls4ml(sources.package, sources)
    elif sources.package:
        draft = draft_finn(sources.package, sources, dataset)
    elif sources.bitstream:
        draft = draft_bitstream(sources.bitstream, sources, dataset)
    elif sources.model:
        draft = draft_rehearsal(OnnxModel(sources.model), dataset)
    elif sources.golden:
        raise UsageError("--golden belongs to a build.", "Name that with --package or --bitstream.")
    else:
        return None
    _add_reference(draft, sources)
    return draft


def _add_reference(draft: Draft, sources: Sources) -> None:
    if sources.model:
        draft.keys.setdefault("model", Key(sources.model))
    if sources.golden:
        draft.keys["golden"] = Key(Path(sources.golden))
    if not draft.keys.keys() & {"model", "golden"}:
        note = (
            "Fill in the reference that the board's answers are held to: `model`, an ONNX file, "
            'or `golden`, a "file.py:function" or a .npy or .csv of expected outputs. If it wants '
            "other values than the board gets, such as 0 to 1, set `input_range` too."
        )
        draft.keys["model"] = Key("model.onnx", note, is_example=True)


def _contents_of(draft: Draft, folder: Path, dataset: str | None) -> _Contents:
    texts = draft.files | {_BOARDS_FILE: draft.boards_file(folder, dataset)}
    return {**{name: text.encode() for name, text in texts.items()}, **draft.links}


def _shipped_designs(folder: Path, dataset: str | None) -> _Contents:
    boards = (SHIPPED / _BOARDS_FILE).read_bytes()
    if dataset:
        boards = f"{dataset_line(folder, dataset)}\n\n".encode() + boards
    return _shipped("fixtures/**/*") | {_BOARDS_FILE: boards}


def _shipped(pattern: str) -> _Contents:
    # pip compiles the shipped driver, and its .pyc is no part of a lab.
    files = (path for path in SHIPPED.glob(pattern) if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(SHIPPED).as_posix(): path.read_bytes() for path in files}


def _create(folder: Path, own: _Contents) -> list[str]:
    """Writes these files, and those that every lab has."""
    contents = _shipped("suites/*.py") | own
    if not (folder / ".gitignore").exists():
        contents[".gitignore"] = b"/results/\n__pycache__/\n"
    pytest_settings = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
    if not any((folder / name).exists() for name in pytest_settings):
        contents["pytest.ini"] = _PYTEST_INI.encode()
    _refuse_existing(folder, list(contents))
    _write(folder, contents)
    return sorted(contents)


def _refuse_existing(folder: Path, names: list[str]) -> None:
    for name in names:
        if os.path.lexists(folder / name):
            raise UsageError(f"{folder / name} exists already.", "Name a new or empty folder.")


def _write(folder: Path, contents: _Contents) -> None:
    try:
        for name, content in contents.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(path_from(path.parent, content))
            else:
                path.write_bytes(content)
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error}", "Name another folder.") from error
