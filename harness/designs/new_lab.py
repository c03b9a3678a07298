"""A new lab's folder: the suites, and either the shipped designs or the user's own."""

import json
import os
from pathlib import Path

import harness
from harness.designs.bitstream import parse_bitstream, same_part
from harness.designs.finn_package import FinnPackage
from harness.designs.stand_in import ZCU104_PART
from harness.errors import UsageError

# A wheel carries the shipped lab inside the package; in a checkout it is the checkout.
_PACKAGE = Path(harness.__file__).parent
SHIPPED = _PACKAGE / "lab" if (_PACKAGE / "lab").is_dir() else _PACKAGE.parent

# The last stage whose operators the golden engine runs comes first: its thresholds are hardware's.
_FINN_STAGES = ("step_streamline.onnx", "step_tidy_up.onnx", "step_qonnx_to_finn.onnx")

_PYTEST_INI = "[pytest]\ntestpaths = suites\n"
_OWN_LAB = """\
# dataset = "data/test.zip"  # GTSRB, a folder of class folders, or an .npz

[boards.zcu104-01]
simulated = true
{part}
# [boards.rack-1]
# host = "rack-1.lab.example"
# password_env = "ZCU104_PASSWORD"

[designs.finn]
kind = "finn"
package = {package}
{reports}model = {model}
preprocess = "none"  # only a resize; or "clahe-y", or "file.py:function"
{input_range}
# After a good run, `harness limits` proposes the limits. Until then only agreement is judged.
"""


def create_lab(folder: Path, package: Path | None, model: Path | None) -> list[Path]:
    """The files written. Nothing is written if any of them exists."""
    files = {path.relative_to(SHIPPED): path.read_bytes() for path in SHIPPED.glob("suites/*.py")}
    files |= {
        Path("pytest.ini"): _PYTEST_INI.encode(),
        Path(".gitignore"): b"/results/\n__pycache__/\n",
    }
    if package:
        files[Path("boards.toml")] = _describe_package(folder, package, model).encode()
    elif model:
        raise UsageError("--model belongs to a deploy folder.", "Name that with --package.")
    else:
        shipped = [SHIPPED / "boards.toml", *filter(Path.is_file, SHIPPED.glob("fixtures/**/*"))]
        shipped = [path for path in shipped if path.suffix != ".pyc"]  # pip compiles the driver
        files |= {path.relative_to(SHIPPED): path.read_bytes() for path in shipped}
    for optional, theirs in {
        ".gitignore": [],
        "pytest.ini": ["pyproject.toml", "setup.cfg", "tox.ini"],
    }.items():
        if any((folder / name).exists() for name in (optional, *theirs)):
            del files[Path(optional)]
    if existing := [name for name in files if (folder / name).exists()]:
        raise UsageError(f"{folder / existing[0]} exists already.", "Name a new or empty folder.")
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except OSError as error:
        raise UsageError(f"{folder} cannot be written: {error}", "Name another folder.") from error
    return sorted(files)


def _describe_package(folder: Path, package: Path, model: Path | None) -> str:
    def quoted(path: Path) -> str:
        relative = Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
        return json.dumps(relative.replace("${", "$${"), ensure_ascii=False)

    contents = FinnPackage(package)
    _ = contents.shapes  # refuses a folder whose driver cannot be read
    file, _ = contents.bitstream_and_handoff()
    part = parse_bitstream(str(file), file.read()).part
    build = package.resolve().parent
    stages = (build / "intermediate_models" / name for name in _FINN_STAGES)
    found = model or next(filter(Path.is_file, stages), None)
    if found is None or not found.is_file():
        raise UsageError(
            f"The model {model} does not exist."
            if model
            else f"{build} has no intermediate_models.",
            "A deploy folder holds no model: name the QONNX file that it was built from "
            "with --model.",
        )
    is_stage = found.name in _FINN_STAGES
    return _OWN_LAB.format(
        part="" if same_part(part, ZCU104_PART) else f"part = {json.dumps(part)}\n",
        package=quoted(package),
        reports=f"reports = {quoted(build / 'report')}\n" if (build / "report").is_dir() else "",
        model=quoted(found),
        input_range="# input_range = [0, 1]  # if the model wants other values than the board\n"
        if is_stage
        else "input_range = [0, 1]  # what the model expects: check it\n",
    )
