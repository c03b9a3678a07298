"""The agent on what PYNQ 2.7 has: Python 3.8 and numpy 1.20."""

from concurrent.futures import Future

from harness.measure.agreement import Agreement
from harness.measure.onboard import OnboardMeter
from harness.measure.phases import run_phases
from tests.board.test_drivers import DMA_DRIVER
from tests.support.designs import Prepared


def test_every_request_and_driver(lab, board_with):
    simulator, board = board_with("python-3.8")
    assert (board.identity.python[:4], board.identity.numpy[:5]) == ("3.8.", "1.20.")
    assert board.try_lock("token") is None
    assert 13 < board.read_sensors().values["12V"] < 15

    lab.write("driver.py", DMA_DRIVER + "\ndef setup(overlay):\n    overlay.axi_dma_0.read(4)\n")
    lab.add('[designs.own]\nkind = "python"\nmodel = "small.onnx"\ndriver = "driver.py:Driver"\n')
    for design in (
        ["own"],
        ["dma", "setup=driver.py:setup"],
        ["dma", "stream.tlast=image"],
        ["finn"],
    ):
        prepared = Prepared(lab, *design)
        accelerator = prepared.flash(simulator, board)
        assert prepared.mismatches(accelerator.infer(prepared.pixels)) == 0

    expected = Future()
    expected.set_result(prepared.expected)
    agreement, meter = Agreement(prepared.design, prepared.dataset, expected), OnboardMeter(board)
    phases = run_phases(accelerator, prepared.pixels, 1, agreement, [meter], lambda _status: None)
    assert (agreement.mismatches(), phases.load.seconds >= 1) == ([], True)
    assert len(meter.reading().trace.values) > 50
