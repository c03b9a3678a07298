"""A `python` design whose hardware has no model, and whose driver may load the overlay itself."""

import numpy as np
import pytest

from harness.designs.stand_in import Block, stand_in_bitstream, stand_in_handoff
from harness.errors import DesignError
from tests.support.designs import Prepared
from tests.support.echo import add_echo, write_echo_data

DRIVER = """
import pynq

class Driver:
    max_batch = 20

    def __init__(self, overlay):
        self.overlay = overlay
        {init}

    def infer(self, images):
        {infer}
        return images
"""


@pytest.fixture
def flash(lab, simulator, connected):
    write_echo_data(lab, images=20)

    def flash(init="", infer="", keys=""):
        hwh = stand_in_handoff([Block("core")], clock_mhz=200)
        add_echo(lab, "dpu", hwh=hwh, driver=DRIVER.format(init=init, infer=infer), keys=keys)
        prepared = Prepared(lab, "dpu")
        return prepared.flash(simulator, connected), prepared.pixels

    return flash


@pytest.mark.parametrize(
    "init",
    [
        "pynq.Overlay(overlay.bitfile_name)",
        "overlay.download()",
        "pynq.Overlay('dpu.bit'); assert open('dpu.xclbin').read() == 'xclbin2'",
    ],
)
def test_a_driver_loads_the_overlay_and_the_clock_stays_within_the_builds(lab, flash, init):
    lab.write("dpu.xclbin", "xclbin2")
    accelerator, pixels = flash(init)
    assert np.array_equal(accelerator.infer(pixels, batch=20), pixels)
    assert accelerator.clock_mhz == pytest.approx(187.5, rel=1e-4)  # pynq itself makes it 214
    assert accelerator.rehearsal_gap.driver_replaced is None


def test_it_may_not_load_another_bitstream(lab, flash):
    (lab.path / "other.bit").write_bytes(stand_in_bitstream(b"other"))
    (lab.path / "other.hwh").write_bytes(stand_in_handoff([]))
    with pytest.raises(DesignError, match=r"other\.bit, which is not the design's `bitstream`"):
        flash("pynq.Overlay('../other.bit')", keys='files = ["other.bit", "other.hwh"]')


def test_it_may_not_undo_the_setup(lab, flash):
    lab.write("hooks.py", "def setup(overlay):\n    overlay.core.write(0, 0x81)\n")
    with pytest.raises(DesignError, match="undid what `setup` had done"):
        flash("overlay.download()", keys='setup = "hooks.py:setup"')


def test_a_load_inside_infer_is_the_designs_fault_and_no_intruders(flash):
    accelerator, pixels = flash(infer="self.overlay.download()")
    with pytest.raises(DesignError, match="Load the overlay in the driver's __init__"):
        accelerator.infer(pixels)


@pytest.mark.parametrize(
    ("init", "infer", "reason"),
    [
        ("", "images[:] = 0\n        while not self.overlay.core.read(0): pass", "registers"),
        ("overlay.core.register_map.CTRL.AP_START = 1", "", "registers"),
        ("import pynq_dpu", "", "imports from pynq_dpu"),
    ],
)
def test_the_simulator_answers_for_a_driver_that_needs_the_hardware(flash, init, infer, reason):
    accelerator, pixels = flash(init, infer)
    assert np.array_equal(accelerator.infer(pixels, batch=20), pixels)
    assert reason in accelerator.rehearsal_gap.driver_replaced


def test_a_mistake_in_a_driver_that_can_run_is_not_covered_up(flash):
    accelerator, pixels = flash(infer="images = images[:, ::-1]")
    assert np.array_equal(accelerator.infer(pixels, batch=20), pixels[:, ::-1])
