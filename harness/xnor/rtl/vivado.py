"""The Vivado script that builds a bitstream around an accelerator, and where its results go."""

from importlib.resources import files
from pathlib import PurePath
from string import Template

from harness.xnor.rtl.blueprint import Blueprint
from harness.xnor.rtl.pipeline import CLOCK_MHZ
from harness.xnor.rtl.top import TOP

SCRIPT = "build.tcl"
_BUILD_FOLDER = "vivado"
BITSTREAM = PurePath(_BUILD_FOLDER, f"{TOP}.bit")
REPORTS = PurePath(_BUILD_FOLDER, "reports")


class _TclTemplate(Template):
    delimiter = "@"


def build_script(blueprint: Blueprint) -> str:
    """It finds its files beside itself, so it holds no name or path of the user's."""
    return _TclTemplate(files("harness.xnor.rtl").joinpath(SCRIPT).read_text()).substitute(
        clock_mhz=CLOCK_MHZ,
        input_bits=blueprint.input.beat_bits,
        output_bits=blueprint.output.beat_bits,
        top=TOP,
        build_folder=_BUILD_FOLDER,
    )
