"""A design's accelerator, generated: Verilog, the Vivado script, and its boards file entry."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.config.design import DesignConfig, SimulationConfig
from harness.config.lab import LabConfig
from harness.config.values import Hook, Table
from harness.data.dataset import Dataset
from harness.designs.design import Design
from harness.designs.prepare import prepare_design
from harness.xnor.generated import blueprint_of, require_style
from harness.xnor.rtl import vivado
from harness.xnor.rtl.blueprint import Blueprint
from harness.xnor.rtl.folder import write_folder
from harness.xnor.rtl.top import verilog_sources

ENTRY = "boards-entry.toml"

# What belongs to some other build than the one that is yet to be made.
_OF_A_BUILD = {
    **dict.fromkeys(("bitstream", "sha256", "max_age", "id_register", "cycles_per_image", "setup")),
    "reports": (),
    "files": (),
    "simulation": SimulationConfig(),
}
_LONGEST_NAME = 64


def unbuilt_design(name: str, config: DesignConfig, dataset: Dataset) -> Design:
    """Its table may name a bitstream that is yet to be built. The data's labels play no part."""
    require_style(name, config)
    stream = config.stream.model_copy(update={"dma": ()})
    unbuilt = config.model_copy(update=_OF_A_BUILD | {"stream": stream})
    return prepare_design(name, unbuilt, replace(dataset, class_names=()))


def generate(lab: LabConfig, name: str, dataset: Dataset, out: Path) -> Blueprint:
    design = unbuilt_design(name, lab.design(name).model_copy(update={"rtl": None}), dataset)
    blueprint = blueprint_of(design)
    is_built = lab.design(name).bitstream is not None
    built_name = name if is_built else f"{name}-zcu104"[-_LONGEST_NAME:].lstrip(".-")
    texts = {
        vivado.SCRIPT: vivado.build_script(blueprint),
        ENTRY: _entry(built_name, design.config, out, lab.path.parent),
    }
    write_folder(out, verilog_sources(blueprint) | {k: text.encode() for k, text in texts.items()})
    return blueprint


def _entry(name: str, config: DesignConfig, out: Path, lab_folder: Path) -> str:
    def written(value: Any) -> str:
        if isinstance(value, Hook):
            value = f"{os.path.relpath(value.file.resolve(), lab_folder.resolve())}:{value.name}"
        elif isinstance(value, Path):
            value = os.path.relpath(value.resolve(), lab_folder.resolve())
        if isinstance(value, Table):
            value = value.model_dump(exclude_defaults=True)
        if isinstance(value, dict):
            pairs = ", ".join(f"{_key(key)} = {written(each)}" for key, each in value.items())
            return f"{{ {pairs} }}"
        return json.dumps(value, ensure_ascii=False).replace("${", "$${")

    keys = {key: value for key, value in config if value != DesignConfig.model_fields[key].default}
    keys |= {"rtl": out, "bitstream": out / vivado.BITSTREAM, "reports": out / vivado.REPORTS}
    lines = [
        f"# For the boards file, once {vivado.SCRIPT} has run. Paths start from its folder.",
        f"[designs.{_key(name)}]",
        *(f"{key} = {written(value)}" for key, value in keys.items()),
    ]
    return "\n".join(lines) + "\n"


def _key(text: str) -> str:
    is_bare = text.isascii() and text.replace("-", "").replace("_", "").isalnum()
    return text if is_bare else json.dumps(text, ensure_ascii=False)
