"""Synthesis for UltraScale+ by Yosys, as an estimate of what Vivado would need."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from harness.xnor.rtl.folder import put_files
from harness.xnor.rtl.netlist import LogicPath, Usage, longest_path, usage_of
from harness.xnor.rtl.tools import require_tools, run_tool
from harness.xnor.rtl.top import TOP, Sources

_NETLIST = "netlist.json"
_SCRIPT = [
    "read_verilog -defer ./*.v",
    f"hierarchy -check -top {TOP}",
    # Vivado's word for a ROM of LUTs means LUT RAM to Yosys.
    'setattr -set rom_style "logic" a:rom_style=distributed',
    # With wide LUTs, ABC builds adders from trees of multiplexers, which are larger and deeper.
    # Flattened only afterwards, so that a layer's many neurons are synthesised once.
    f"synth_xilinx -family xcup -top {TOP} -noiopad -noclkbuf -nowidelut",
    "flatten",
    "opt_clean -purge",
    f"write_json {_NETLIST}",
]


class Estimate(NamedTuple):
    yosys: str
    """Its version."""
    usage: Usage
    longest_path: LogicPath


def estimate(sources: Sources) -> Estimate:
    require_tools("yosys")
    with tempfile.TemporaryDirectory(prefix="harness-yosys-") as name:
        put_files(Path(name), sources)
        run_tool(["yosys", "-q", "-p", "; ".join(_SCRIPT)], Path(name))
        netlist = json.loads(Path(name, _NETLIST).read_bytes())
    top = netlist["modules"][TOP]
    return Estimate(netlist["creator"].split()[1], usage_of(top), longest_path(top))
