"""Verilog compiled into a program, with the testbench. Weights are read when that starts."""

import re
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from harness.cache import cache_folder, content_key, files_key, writing_entry
from harness.errors import UsageError
from harness.xnor.rtl.folder import put_files
from harness.xnor.rtl.tools import require_tools, run_tool
from harness.xnor.rtl.top import TOP, Sources

_OLDEST_MAJOR_VERSION = 5
_OPTIONS = [
    *("--cc", "--exe", "--top-module", TOP, "--Mdir", "objects", "-o", "simulation"),
    *("--default-language", "1364-2005", "-Wall", "-Wno-fatal"),
    *("--x-assign", "fast", "--x-initial", "unique", "--unroll-count", "1024"),
    # Flat, the neurons of an idle layer share one test of their enable.
    *("-O3", "--inline-mult", "0", "--output-split", "0", "--output-split-cfuncs", "500"),
]
# The top module's wires, and those of the stages in it. The neurons would take gigabytes.
_TRACE = ["--trace", "--trace-depth", "2", "--trace-max-width", "65536", "--no-trace-params"]
_MAKE = ["make", "-f", f"V{TOP}.mk", "OPT_FAST=-O1", "OPT_GLOBAL=-O1"]


class Model(NamedTuple):
    program: Path
    verilator: str
    """Its version."""
    lint_warnings: list[str]
    """With all warnings on."""


def require_verilator() -> str:
    """Its version."""
    require_tools("verilator", "make", "g++")
    found = re.search(r"(\d+)\.\d+", run_tool(["verilator", "--version"]))
    if found is None or int(found[1]) < _OLDEST_MAJOR_VERSION:
        raise UsageError(
            f"The verilator on the PATH is older than version {_OLDEST_MAJOR_VERSION}.",
            "Run `conda install -c conda-forge verilator`.",
        )
    return found[0]


def compile_model(sources: Sources, *, traced: bool = False) -> Model:
    """From the cache, if the same Verilog was compiled before. A traced one writes a waveform."""
    version, options = require_verilator(), _OPTIONS + _TRACE if traced else _OPTIONS
    code = {name: text for name, text in sources.items() if name.endswith(".v")}
    code["testbench.cpp"] = files("harness.xnor.rtl").joinpath("testbench.cpp").read_bytes()
    toolchain = content_key(version, run_tool(["g++", "--version"]), *options, *_MAKE)
    shelf = cache_folder().absolute() / "verilator" / toolchain[:16]
    program = shelf / files_key(code)
    log = program.with_suffix(".log")
    with writing_entry(program):
        if not (program.exists() and log.exists()):
            log.write_text(_compile(code, options, program))
        return Model(program, version, re.findall(r"^%Warning.*", log.read_text(), re.MULTILINE))


def _compile(code: Sources, options: list[str], program: Path) -> str:
    # Not in the cache itself, because Verilator's makefile refuses a path with a space.
    with tempfile.TemporaryDirectory(prefix="harness-verilator-") as name:
        folder, objects = Path(name), Path(name, "objects")
        put_files(folder, code)
        log = run_tool(["verilator", *options, *(f"./{file}" for file in code)], folder)
        # Verilator's own library takes longer to compile than a small network does.
        for kept in program.parent.glob("verilated*.o"):
            shutil.copyfile(kept, objects / kept.name)
        run_tool(_MAKE, objects)
        for made in objects.glob("verilated*.o"):
            _keep(made, program.with_name(made.name), draft=program.with_suffix(".draft"))
        _keep(objects / "simulation", program, draft=program.with_suffix(".draft"))
    return log


def _keep(made: Path, path: Path, draft: Path) -> None:
    shutil.copy(made, draft)
    draft.replace(path)
