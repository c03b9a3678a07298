"""An asked clock on pynq's own `Clocks`, and on the hand-off file of a real base overlay."""

import json
import shlex
from contextlib import closing

import pytest

from harness.board.connection import BoardConnection
from harness.board.flashed import FlashedDesign
from harness.designs.clocking import why_not_following
from harness.designs.handoff import parse_handoff
from tests.conformance.real_pynq import VERSIONS, board_with_real_pynq
from tests.conformance.vivado_designs import add_finn_build
from tests.support.designs import Prepared
from tests.support.paths import ROOT, needs_shared
from tests.support.processes import wait_until
from tests.sweep.test_clocks import chips_mhz

# pynq's class for a Zynq-7000, on registers in memory: its PLL makes 20 times 50 MHz.
ON_A_ZYNQ_7000 = """
import json, sys, types
import numpy, pynq, pynq.mmio, pynq.ps

words = numpy.zeros(0x200 // 4, numpy.uint32)
words[0x108 // 4], words[0x170 // 4] = 20 << 12, 2 << 20 | 5 << 8
pynq.mmio.MMIO = lambda *_, **__: types.SimpleNamespace(array=words)
pynq.Clocks._real_instance = pynq.ps._ClocksZynq()
sys.path.insert(0, sys.argv[1])
from agent.clocks import DesignClocks

clocks = DesignClocks({"fclk0": 100}, {"fclk0": 160})
clocks.set()
made = clocks.read_back()["fclk0"]
clocks.restore()
print(json.dumps([made, pynq.Clocks.fclk0_mhz, *clocks.makeable_mhz[-5:]]))
"""


@needs_shared
@pytest.mark.parametrize("version", VERSIONS)
def test_both_families_of_zynq(lab, environments, version):
    add_finn_build(lab, "eeg")
    prepared = Prepared(lab, "eeg")
    with board_with_real_pynq(environments, version) as simulator:
        prepared.teach(simulator)
        with closing(BoardConnection("sim", simulator.address)) as board:
            command = shlex.join(["python3", "-B", "-c", ON_A_ZYNQ_7000, str(ROOT / "harness")])
            done = board.run(command, root=True)
            assert done.returncode == 0, done.stderr
            expected = [1000 / divider for divider in (7, 10, 5, 4, 3, 2, 1)]
            assert json.loads(done.stdout) == pytest.approx(expected, rel=1e-5)

            flashed = FlashedDesign(board, prepared.design, clock_mhz=200)
            assert flashed.clock_mhz == pytest.approx(187.498, abs=1e-3)
            assert flashed.makeable_mhz[-7] == pytest.approx(214.2836, abs=1e-3)
            assert prepared.mismatches(flashed.infer(prepared.pixels)) == 0
        wait_until(lambda: chips_mhz(simulator) == 20)


def test_the_base_overlay_has_too_many_clocks_to_be_given_one(environments):
    handoff = parse_handoff("base.hwh", (environments / "zcu104-base/base.hwh").read_bytes())
    assert len(handoff.clocks_mhz) == 4
    assert all(why_not_following(handoff, clock, has_dma=True) for clock in handoff.clocks_mhz)
