"""A design as the agent needs it: the files to upload, and what to do with them."""

from typing import Any

from harness.designs.design import Design
from harness.designs.kinds.base import weights_file

# pynq leaves a 19 MB copy in /lib/firmware for each name that it sees, so all designs share one.
_STEM = "pynq-harness"


def files_to_upload(design: Design) -> dict[str, bytes]:
    if design.bitstream is None:
        return design.hooks.files
    files = {f"{_STEM}.bit": design.bitstream.content, f"{_STEM}.hwh": design.handoff.content}
    files |= {weights_file(name): content for name, content in design.weights.items()}
    if design.hooks.xclbin:
        files[f"{_STEM}.xclbin"] = design.hooks.xclbin
    return files | design.hooks.files


def flash_plan(design: Design, clock_mhz: float | None = None) -> dict[str, Any]:
    source = design.clock_source
    id_register = None
    if register := design.config.id_register:
        address = design.handoff.ip(register.ip).window.base + register.offset
        label = f"{register.ip}+{register.offset:#x}"
        id_register = {"label": label, "address": address, "value": register.value}
    return {
        "bitstream": f"{_STEM}.bit" if design.bitstream else None,
        "addresses": {dma.name: dma.window.base for dma in design.dmas},
        "clocks_mhz": design.handoff.clocks_mhz,
        "asked_mhz": {source[0]: clock_mhz} if source and clock_mhz else {},
        "id_register": id_register,
        "setup": design.hooks.setup,
        "driver": {
            "class": design.kind.agent_driver,
            "hook": design.hooks.driver,
            "uploaded_stem": _STEM,
            "input_bytes": design.input.frame_bytes,
            "output_bytes": design.output.frame_bytes,
            "reach": design.dmas[0].reach if design.dmas else (),
            **design.kind.driver_plan(design.interface, design.formats),
        },
    }
