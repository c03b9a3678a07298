"""Deploy folders as FINN writes them, around stand-in bitstreams."""

import json
import math
from datetime import datetime

from harness.designs.packing import DataType
from harness.designs.stand_in import ZCU104_PART, finn_dmas, stand_in_bitstream, stand_in_handoff


def io_shape_dict(input_type, input_shape, simd, output_type, outputs, pe):
    """`outputs` is a number of scores, or the shape of a feature map."""
    entries = {}
    for side, name, shape, lanes in (
        ("i", input_type, input_shape, simd),
        ("o", output_type, outputs if isinstance(outputs, tuple) else (outputs,), pe),
    ):
        folded = (1, *shape[:-1], shape[-1] // lanes, lanes)
        entries[f"{side}dt"] = name
        entries[f"{side}shape_normal"] = (1, *shape)
        entries[f"{side}shape_folded"] = folded
        entries[f"{side}shape_packed"] = (
            *folded[:-1],
            math.ceil(lanes * DataType.named(name).bits / 8),
        )
    return entries


def from_transcription(path):
    """The samples' io_shape_dict.json, back in the form that `driver_source` takes."""
    entries = json.loads(path.read_text())["io_shape_dict"]
    wanted = {key: value for key, value in entries.items() if key[1:3] in ("dt", "sh")}
    if isinstance(wanted["idt"], list):
        wanted = {key: value[0] for key, value in wanted.items()}
    return {
        key: tuple(value)
        if isinstance(value, list)
        else value.removeprefix("DataType").strip(".[']")
        for key, value in wanted.items()
    }


def driver_source(entries, dialect="v0.10", **more):
    def spelled(key, value):
        if dialect in ("v0.5", "v0.6"):
            return f"DataType.{value}" if key.endswith("dt") else repr(value)
        return f"[DataType['{value}']]" if key.endswith("dt") else repr([value])

    names = {"v0.5": {}, "v0.6": {"input_dma_name": "idma0"}}
    more = names.get(dialect, {"input_dma_name": ["idma0"], "output_dma_name": ["odma0"]}) | more
    lines = [f'    "{key}" : {spelled(key, value)},' for key, value in entries.items()]
    lines += [f'    "{key}": {value!r},' for key, value in more.items()]
    return "\n".join(
        ["raise SystemExit('the driver was executed')", "io_shape_dict = {", *lines, "}\n"]
    )


def write_deploy(
    folder, entries, *, hwh=None, blocks=(), part=ZCU104_PART, built=None, clock_mhz=100, **more
):
    (folder / "bitfile").mkdir(parents=True)
    (folder / "driver/runtime_weights").mkdir(parents=True)
    widths = (8 * entries[f"{side}shape_packed"][-1] for side in "io")
    hwh = hwh or stand_in_handoff([*finn_dmas(*widths), *blocks], clock_mhz=clock_mhz)
    bitstream = stand_in_bitstream(str(folder).encode(), part=part, built=built or datetime.now())
    (folder / "bitfile/finn-accel.bit").write_bytes(bitstream)
    (folder / "bitfile/finn-accel.hwh").write_bytes(hwh)
    (folder / "driver/driver.py").write_text(driver_source(entries, **more))
    return folder
