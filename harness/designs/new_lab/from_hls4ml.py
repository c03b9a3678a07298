"""A design from hls4ml's VivadoAccelerator backend: its project, or the package for the board.

That backend wraps the network in a core that takes one value in each beat, channels last. The core
passes the input's TLAST on to the end of that input's answer, and so raises it once in a batch.
"""

import re
from pathlib import Path

from harness.designs.bitstream import xclbin_refusal
from harness.designs.kinds.axi_dma import AxiDmaInterface
from harness.designs.new_lab.draft import Draft, Key, Sources, template
from harness.designs.new_lab.from_bitstream import draft_overlay
from harness.designs.new_lab.from_model import REHEARSAL
from harness.designs.packing import DataType
from harness.errors import UsageError
from harness.userfiles import read_user_text

_FLOAT_BITS = 32
_PREDICTIONS = "the .npy of `hls_model.predict` for the dataset, which is exact"


def is_hls4ml(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("hls4ml_config.yml", "axi_stream_driver.py"))


def draft_hls4ml(folder: Path, sources: Sources) -> Draft:
    is_project = (folder / "hls4ml_config.yml").is_file()
    types = _built_types(folder) if is_project else None
    if bitstream := sources.bitstream or _find_bitstream(folder):
        draft, interface = draft_overlay("hls4ml", bitstream)
    else:
        draft, interface = Draft("hls4ml", {"kind": Key("axi-dma", REHEARSAL)}), None
    draft.keys |= types or _likely_types(interface)
    draft.keys |= {f"stream.{side}_per_beat": Key(1) for side in ("input", "output")}

    if sources.golden:
        return draft
    if sources.model:
        draft.keys["model"] = Key(
            sources.model,
            "hls4ml rounds at every layer and this model does not, so a board will differ from "
            f"it. A run says which `compare.atol` would pass. Or set `golden` to {_PREDICTIONS}.",
        )
    elif is_project:
        _add_c_simulation(draft, folder)
    else:
        draft.keys["golden"] = Key(
            "y_hls.npy", f"Fill in `golden`: {_PREDICTIONS}.", is_example=True
        )
    return draft


def _find_bitstream(folder: Path) -> Path | None:
    if xclbin := next(folder.glob("**/*.xclbin"), None):
        raise xclbin_refusal(str(xclbin))
    built = sorted(folder.glob("*_vivado_accelerator/*.runs/impl_1/*.bit"))
    found = built or sorted(folder.glob("*.bit")) or sorted(folder.glob("**/*.bit"))
    if len(found) > 1:
        raise UsageError(
            f"{folder} has {len(found)} .bit files.",
            f"Pick one with --bitstream: {', '.join(map(str, found))}.",
        )
    return found[0] if found else None


def _built_types(project: Path) -> dict[str, Key]:
    """From the wrapper's header. hls4ml_config.yml has the widths before they are rounded up."""
    header = next(project.glob("firmware/*_axi.h"), None)
    text = read_user_text(header, "header") if header else ""
    found = {side: name for name, side in re.findall(r"typedef\s+([^;{]+?)\s+T_(in|out);", text)}
    if len(found) < 2:
        raise UsageError(
            f"The hls4ml project {project} has no wrapper with AXI streams in firmware/.",
            "Convert with backend='VivadoAccelerator' and interface='axi_stream'. For a block "
            "design of your own, name its .bit with --bitstream and leave --package out.",
        )
    return {f"stream.{side}put": Key(_stream_type(found[side], project)) for side in ("in", "out")}


def _stream_type(name: str, project: Path) -> str:
    try:
        return DataType.named("FLOAT32" if name == "float" else name).name
    except UsageError as error:
        raise UsageError(
            f"The hls4ml project {project} streams the type {name}, which the harness cannot pack.",
            "Convert with `input_type` and `output_type` set to float or an ap_fixed type.",
        ) from error


def _likely_types(interface: AxiDmaInterface | None) -> dict[str, Key]:
    """The package for the board holds no record of the types."""
    widths = [_FLOAT_BITS] * 2
    if interface:
        widths = [interface.send.stream_bits, interface.receive.stream_bits]
    sent, received = (
        "FLOAT32" if bits == _FLOAT_BITS else f"ap_fixed<{bits},6>" for bits in widths
    )
    note = (
        "Check `stream.input` and `stream.output` against the `input_type` and `output_type` that "
        f"you gave hls4ml. {sent} and {received} are only suggested by the streams' widths."
    )
    return {"stream.input": Key(sent, note), "stream.output": Key(received)}


def _add_c_simulation(draft: Draft, project: Path) -> None:
    note = "The reference is hls4ml's own C simulation, which `hls_model.predict` runs too."
    if not any(project.glob("firmware/*.so")):
        note += f" It is not compiled yet: run `bash build_lib.sh` in {project}."
    draft.files["golden.py"] = template("hls4ml_golden.py")
    draft.links["build/firmware"] = project / "firmware"
    draft.keys["golden"] = Key("golden.py:predict", note)
