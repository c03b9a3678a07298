"""The simulated DMA's registers and descriptors under pynq's own driver, and ours on real pynq."""

from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

from harness.board.connection import BoardConnection
from tests.conformance.real_pynq import VERSIONS, board_with_real_pynq
from tests.support.designs import Prepared
from tests.support.echo import add_echo, pynq_driver, write_echo_data
from tests.support.paths import SAMPLES, needs_shared

pytestmark = needs_shared

FIRST = "PYNQ_wrapper_blocks/console_io/axi_dma_console_io"
SECOND = "PYNQ_wrapper_blocks/continuous_monitoring_system_blocks/axi_dma_0"

# pynq counts on descriptors in uncached memory. Here they have to be fetched, with `invalidate`.
STATUS_CHECKS = """
class Driver(Driver):
    max_batch = 1000

    def __init__(self, overlay):
        super().__init__(overlay)
        if pynq.__version__.startswith("2."):  # it takes every bus for 6 bytes wide
            self.send._align = self.receive._align = 4
        buffers = [pynq.allocate((48 * 700,), "u1") for _ in range(2)]
        self.begin(buffers)
        for channel in (self.send, self.receive):
            channel._descr.invalidate()
            channel.wait()
            assert channel.transferred == 48 * 700

        self.begin(buffers)
        self.send._mmio.write(0x10, self.send._mmio.read(0x10))
        try:
            self.send.wait()
            raise AssertionError("a completed descriptor was taken again")
        except RuntimeError as error:
            assert "re-used completed descriptor" in str(error), error
        self.send._mmio.write(0, 4)

    def begin(self, buffers):
        self.receive.transfer(buffers[0])
        self.send.transfer(buffers[1])
        while not (self.send.idle and self.receive.idle):
            assert not (self.send.error or self.receive.error)
"""

RELOADING = """
class Driver(Driver):
    def __init__(self, overlay):
        class OwnOverlay(pynq.Overlay):
            def download(self):
                super().download()

        super().__init__(OwnOverlay("reloading.bit"))
"""


def vivado_hwh(first_sg=False, first_receives=True):
    """A real design with a two-way DMA and a receiving one, whose stream is made narrower."""
    root = ElementTree.parse(SAMPLES / "axi_dma/zcu104/imported_design.hwh").getroot()
    first, second = (root.find(f".//MODULE[@FULLNAME='/{name}']") for name in (FIRST, SECOND))
    second.find(".//PORT[@NAME='s_axis_s2mm_tdata']").set("LEFT", "7")
    values = {"c_include_sg": first_sg, "c_include_s2mm": first_receives}
    for parameter in first.iter("PARAMETER"):
        if (name := parameter.get("NAME").lower()) in values:
            parameter.set("VALUE", str(int(values[name])))
    if first_sg:
        memory = first.find("MEMORYMAP")
        ElementTree.SubElement(memory, "MEMRANGE", memory[0].attrib, MASTERBUSINTERFACE="M_AXI_SG")
    return ElementTree.tostring(root)


def add_forms(lab):
    one, two = f'stream.dma = "{FIRST}"', f'stream.dma = ["{FIRST}", "{SECOND}"]'
    first, second = (name.replace("/", ".") for name in (FIRST, SECOND))
    sg, pair = vivado_hwh(first_sg=True), vivado_hwh(first_receives=False)
    add_echo(lab, "sg_by_pynq", hwh=sg, keys=one, driver=pynq_driver(first, first) + STATUS_CHECKS)
    add_echo(lab, "sg", hwh=sg, keys=one)
    add_echo(lab, "sg_per_image", hwh=sg, keys=f'{one}\nstream.tlast = "image"')
    add_echo(lab, "pair_by_pynq", hwh=pair, keys=two, driver=pynq_driver(first, second))
    add_echo(lab, "pair", hwh=pair, keys=two)
    add_echo(lab, "reloading", hwh=pair, keys=two, driver=pynq_driver(first, second) + RELOADING)
    return ["sg_by_pynq", "sg", "sg_per_image", "pair_by_pynq", "pair", "reloading"]


@pytest.mark.parametrize("version", VERSIONS)
def test_scatter_gather_and_a_pair_by_pynqs_driver_and_by_ours(lab, environments, version):
    write_echo_data(lab, values=48, images=1500)
    with (
        board_with_real_pynq(environments, version) as simulator,
        closing(BoardConnection("sim", simulator.address)) as board,
    ):
        for name in add_forms(lab):
            prepared = Prepared(lab, name, "cycles_per_image=5000")
            accelerator = prepared.flash(simulator, board)
            outputs = accelerator.infer(prepared.pixels, batch=min(400, accelerator.capacity))
            assert np.array_equal(outputs, prepared.pixels), name
            assert accelerator.rehearsal_gap is None
