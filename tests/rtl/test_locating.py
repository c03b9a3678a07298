"""A bit flipped in a .mem file is traced back to that very file, line and bit."""

import numpy as np
import pytest

from harness import Lab
from tests.rtl import designs
from tests.rtl.designs import write_noise

pytestmark = pytest.mark.usefixtures("tools")


def flip(path, line, bit):
    lines = path.read_text().splitlines()
    lines[line - 1] = f"{int(lines[line - 1], 16) ^ 1 << bit:0{len(lines[0])}x}"
    path.write_text("\n".join([*lines, ""]))


@pytest.mark.parametrize(
    ("design", "network"),
    [("fast", designs.oblong_with_two_pools), ("paper", designs.dense_on_planes)],
)
def test_each_memory(harness, lab, design, network):
    net, shape = network()
    net.save(lab.path / "small.onnx")
    write_noise(lab, shape, count=400)
    assert harness("rtl", "generate", design, "--out", "out").status == 0
    text = (lab.path / "boards.toml").read_text()
    lab.write(
        "boards.toml", text.replace(f'style = "{design}"', f'style = "{design}"\nrtl = "out"')
    )
    random = np.random.RandomState(0)
    weights = sorted((lab.path / "out").glob("*_weights.mem"))
    for path in [*weights, min((lab.path / "out").glob("*_thresholds.mem"))]:
        lines = path.read_text().splitlines()
        line, bit = int(random.randint(len(lines))) + 1, int(random.randint(4 * len(lines[0]) - 3))
        cause, place = "wrong-weight", (path.name, line, bit)
        if path not in weights:  # a threshold is named by its lowest bit
            line, bit, cause, place = 1, 6, "wrong-threshold", (path.name, 1, 0)
        flip(path, line, bit)
        with Lab("boards.toml").connect("verilator") as board:
            found = board.flash(design).measure(seconds=0).result.diagnosis[0]
        flip(path, line, bit)
        assert found.cause == cause, (place, found)
        assert [(each.file, each.line, each.bit) for each in found.location.memories] == [place]
        assert f"{path.name}, line {line}" in found.evidence
