"""A lab whose designs answer each input with itself, on any hardware that a test describes."""

import numpy as np

from harness.designs.stand_in import ZCU104_PART, stand_in_bitstream, stand_in_handoff

_DESIGN = """
[designs.{name}]
kind = "{kind}"
bitstream = "{name}.bit"
golden = "echo.py:infer"
stream.output = "UINT8"
cycles_per_image = 1000
"""


def write_echo_data(lab, values=48, images=200):
    rows = np.random.RandomState(0).randint(0, 256, (images, values), np.uint8)
    np.savez(lab.path / "data.npz", images=rows)
    lab.write("echo.py", "def infer(images):\n    return images.astype(int)\n")


def add_echo(lab, name, *blocks, hwh=None, driver=None, keys="", part=ZCU104_PART):
    """With the source of a `driver`, it is a `python` design."""
    (lab.path / f"{name}.bit").write_bytes(stand_in_bitstream(name.encode(), part=part))
    (lab.path / f"{name}.hwh").write_bytes(hwh or stand_in_handoff(blocks))
    lab.add(_DESIGN.format(name=name, kind="python" if driver else "axi-dma") + keys + "\n")
    if driver:
        lab.write(f"{name}/driver.py", driver)
        lab.add(f'driver = "{name}/driver.py:Driver"\n')


def pynq_driver(sender="axi_dma_0", receiver="axi_dma_0"):
    return f"""
import pynq

class Driver:
    max_batch = 100

    def __init__(self, overlay):
        self.send, self.receive = overlay.{sender}.sendchannel, overlay.{receiver}.recvchannel

    def infer(self, images):
        source, target = (pynq.allocate(images.shape, "u1") for _ in range(2))
        source[:] = images
        self.receive.transfer(target)
        self.send.transfer(source)
        self.send.wait()
        self.receive.wait()
        return target.copy()
"""
