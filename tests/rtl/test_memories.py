"""No variable of the Verilog is larger than Vivado takes."""

import json
import subprocess

import numpy as np
import pytest

from harness.errors import UsageError
from harness.xnor.rtl.memories import rom_files
from tests.rtl.designs import Chain, settings, write_noise
from tests.support.paths import ROOT

VIVADOS_LIMIT_BITS = 1_000_000


def memory_bits(folder):
    """The size of each array, as Yosys elaborates the Verilog."""
    script = "read_verilog -defer *.v; hierarchy -top xnor_accelerator; proc; write_json all.json"
    subprocess.run(["yosys", "-q", "-p", script], cwd=folder, check=True, timeout=200)
    modules = json.loads((folder / "all.json").read_text())["modules"].values()
    memories = (each for module in modules for each in module.get("memories", {}).values())
    return [memory["width"] * memory["size"] for memory in memories]


@pytest.mark.usefixtures("tools")
@pytest.mark.parametrize("design", ["custom", "custom-fast"])
def test_the_shipped_designs(figures, tmp_path, design):
    figures("generate", design, "--out", tmp_path, "--boards-file", ROOT / "boards.toml")
    sizes = memory_bits(tmp_path)
    assert max(sizes) <= VIVADOS_LIMIT_BITS and sum(sizes) > 3200 * 512


@pytest.mark.usefixtures("tools")
def test_a_large_feature_map_is_cut_and_still_exact(figures, lab):
    net = Chain(3, 150, 150).then("Sub", 128.0).conv(2, 3, (5, 5), (29, 29)).sign(2)
    net.dense(2 * 6 * 6, 4).save(lab.path / "small.onnx")
    write_noise(lab, (150, 150, 3), count=3)
    keys = settings("fast", "target_fps=1000")
    figures("generate", "fast", "--out", "out", *keys)
    assert max(memory_bits(lab.path / "out")) <= VIVADOS_LIMIT_BITS
    found = figures("verify", "fast", *keys)
    assert (found["mismatches"], found["lint_warnings"]) == (0, 0)


def test_a_slow_target_gives_no_rom_too_deep_to_cut(figures, lab):
    Chain(3, 12, 12).then("Sub", 128.0).dense(432, 2400).sign(2400).dense(2400, 5).save(
        lab.path / "small.onnx"
    )
    figures("generate", "fast", "--out", "out", *settings("fast", "target_fps=1"))
    parts = (lab.path / "out").glob("part*_dense1_weights.mem")
    assert [len(part.read_text().split()) for part in parts] == [432 * 1200] * 2


@pytest.mark.parametrize(
    ("shape", "complaint"),
    [((1_000_001, 1), "1,000,001 words"), ((500_001, 101), "more than the chip's memory")],
)
def test_a_table_that_cannot_be_cut_is_refused(shape, complaint):
    with pytest.raises(UsageError, match=complaint):
        rom_files("it.mem", np.zeros(shape, np.uint8))
