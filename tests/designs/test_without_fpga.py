"""A design with `fpga = false`, and the shipped driver that runs a network on the processor."""

import json
import runpy
import shutil

import numpy as np
import pytest

from harness import Lab
from harness.errors import DesignError, UsageError
from tests.rtl import designs
from tests.support.paths import ROOT

CPU = """
[designs.cpu]
kind = "python"
fpga = false
driver = "driver.py:Network"
network_file = "network.npz"
model = "small.onnx"
"""
LAST_FLASH = """python3 -c 'import os
print(os.stat(os.environ["HARNESS_SYSROOT"] + "/lib/firmware/pynq-harness.bin").st_mtime_ns)'
"""
MISBEHAVING = """
import pynq

class Flashing:
    def __init__(self, overlay):
        pynq.Overlay({bitstream!r})

class Lacking:
    def __init__(self, overlay):
        import package_that_is_absent
"""


def add_cpu(lab):
    shutil.copy(ROOT / "fixtures/cpu/driver.py", lab.path)
    lab.add(CPU)


def assert_is_exact(lab, monkeypatch, folder):
    design = lab.design("cpu")
    (folder / "network.npz").write_bytes(design.hooks.files["hooks/network.npz"])
    monkeypatch.chdir(folder)
    network = runpy.run_path(str(ROOT / "fixtures/cpu/driver.py"))["Network"](None)
    images = np.frombuffer(design.pack(lab.pixels("cpu")), design.input.type.container)
    scores = network.infer(images.reshape(-1, *design.input.shape))
    assert np.array_equal(scores, lab.golden("cpu").answers.result().scores)


def test_the_shipped_design_gives_the_golden_scores(monkeypatch, tmp_path):
    lab = Lab(ROOT / "boards.toml", dataset="synthetic", images=86)
    assert_is_exact(lab, monkeypatch, tmp_path)


@pytest.mark.parametrize("layout", ["hwc", "chw"])
def test_the_driver_takes_other_networks(lab, monkeypatch, layout):
    net, shape = designs.oblong_with_two_pools()
    net.save(lab.path / "small.onnx")
    designs.write_noise(lab, shape)
    add_cpu(lab)
    lab.add(f'stream.layout = "{layout}"\n')
    assert_is_exact(Lab(lab.path / "boards.toml"), monkeypatch, lab.path)


def test_it_leaves_the_fpga_alone_and_claims_nothing_of_it(lab, harness, monkeypatch):
    add_cpu(lab)
    monkeypatch.chdir(lab.path)
    opened = Lab("boards.toml", images=40)
    with opened.connect("sim") as board:
        board.flash("dma")
        before = int(board.run(LAST_FLASH, root=True).stdout)
        assert board.flash("cpu").measure(seconds=0).mismatches == 0
        assert int(board.run(LAST_FLASH, root=True).stdout) == before
        with pytest.raises(UsageError, match="no clock to set"):
            board.flash("cpu", clock_mhz=100)

    run = lab.path / "results/latest"
    record = json.loads((run / "run.json").read_text())
    result, build = record["results"][0], record["designs"]["cpu"]
    absent = ("clock_mhz", "built_for_mhz", "fabric", "paced_fps", "rehearsal_gap")
    assert {result[key] for key in absent} == {build["bitstream"], build["part"]} == {None}
    assert not {"bitstream", "hwh"} & {*result["hashes"]}
    assert "hooks/network.npz" in result["hashes"]
    assert "no bitstream" in (run / "report.html").read_text()
    assert "bitstream.sha256" not in (run / "junit.xml").read_text()
    assert "uses no FPGA" in harness("table", "latest").out


@pytest.mark.long
def test_a_driver_that_flashes_or_cannot_run_fails(lab):
    design = Lab(lab.path / "boards.toml").design("dma")
    (lab.path / "top.bit").write_bytes(design.bitstream.content)
    (lab.path / "top.hwh").write_bytes(design.handoff.content)
    lab.write("bad.py", MISBEHAVING.format(bitstream="top.bit"))
    lab.write("idle.py", "class Idle:\n    def __init__(self, overlay): overlay.core.read(0)\n")
    for name in ("Flashing", "Lacking"):
        entry = CPU.replace("cpu", name).replace("driver.py:Network", f"bad.py:{name}")
        lab.add(entry + 'files = ["top.bit", "top.hwh"]\n')
    lab.add('[designs.idle]\nkind = "python"\ndriver = "idle.py:Idle"\nmodel = "small.onnx"\n')
    lab.add('simulation.blocks = ["core"]\n')
    with Lab(lab.path / "boards.toml").connect("sim") as board:
        # The simulator answers in the place of this driver, and must not do so for the next.
        board.flash("idle")
        with pytest.raises(DesignError, match="package_that_is_absent"):
            board.flash("Lacking")
        board.flash("dma")
        with pytest.raises(DesignError, match="has `fpga = false`"):
            board.flash("Flashing")


@pytest.mark.parametrize("key", ['bitstream = "top.bit"', "clock_mhz = 100", 'reports = "."'])
def test_it_takes_no_key_of_hardware(lab, key):
    add_cpu(lab)
    lab.add(key)
    with pytest.raises(UsageError, match=f"takes no `{key.split()[0]}`"):
        Lab(lab.path / "boards.toml").design("cpu")
