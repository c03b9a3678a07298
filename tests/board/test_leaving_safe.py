"""However a stream ends, its DMA comes to rest, or the next flash needs a reboot first."""

import signal
from contextlib import closing, suppress

import psutil
import pytest

from harness.board.agent_link import RebootNeededError
from harness.board.connection import BoardConnection
from harness.board.ssh.process import LinkLostError
from harness.errors import DesignError
from tests.support.designs import Prepared
from tests.support.processes import is_alive, wait_until


def agent_of(board, simulator):
    assert board.try_lock("token") is None
    return psutil.Process(int((simulator.root / "run/pynq-harness.lock").read_text().split()[0]))


def end_in_mid_stream(prepared, simulator, board, end):
    accelerator, agent = prepared.flash(simulator, board), agent_of(board, simulator)

    def once(_rows):
        with suppress(psutil.NoSuchProcess):
            end(agent)

    with pytest.raises(LinkLostError):
        accelerator.stream(prepared.pixels, 300, lambda _: None, seconds=600, on_rows=once)
    wait_until(lambda: not is_alive(agent))


@pytest.mark.parametrize(
    ("design", "how"), [("finn", "hang up"), ("dma", signal.SIGTERM), ("finn", signal.SIGHUP)]
)
def test_an_agent_that_is_told_to_end_lets_its_batch_finish(lab, simulator, connected, design, how):
    def end(agent):
        connected.close() if how == "hang up" else agent.send_signal(how)

    prepared = Prepared(lab, design)
    end_in_mid_stream(prepared, simulator, connected, end)
    with closing(BoardConnection("next", simulator.address)) as board:
        assert prepared.mismatches(prepared.flash(simulator, board).infer(prepared.pixels)) == 0


def test_after_a_kill_the_next_run_is_refused_a_flash(lab, simulator, connected):
    prepared = Prepared(lab, "finn")
    end_in_mid_stream(prepared, simulator, connected, psutil.Process.kill)
    with (
        closing(BoardConnection("next", simulator.address)) as board,
        pytest.raises(RebootNeededError),
    ):
        prepared.flash(simulator, board)


def test_a_dma_that_a_reset_brings_to_rest_needs_no_reboot(lab, simulator, connected):
    with pytest.raises(DesignError, match="TLAST"):
        Prepared(lab, "dma", "simulation.tlast=image").flash(simulator, connected).infer(lab.images)
    healthy = Prepared(lab, "dma")
    assert healthy.mismatches(healthy.flash(simulator, connected).infer(healthy.pixels)) == 0


HANGING = """
[designs.hangs]
kind = "python"
model = "small.onnx"
driver = "driver.py:Driver"
timeout_s = 0.5
"""
DRIVER = """
class Driver:
    def __init__(self, overlay):
        pass

    def infer(self, images):
        while True:
            pass
"""


@pytest.fixture
def hanging(lab):
    lab.add(HANGING)
    lab.write("driver.py", DRIVER)
    return lab


def test_after_a_hang_the_board_reboots_and_the_next_design_passes(hanging):
    run = hanging.agreement("--design=hangs,finn")
    assert list(run.outcomes.values()) == ["failed", "passed"]
    assert [(r["design"], r["remedy"]) for r in run.record["retries"]] == [("finn", "reboot")]
    assert "reboot: Restarting system" in (run.folder / "sim/console.log").read_text()


@pytest.mark.long
def test_a_hold_leaves_the_reboot_to_the_next_run(hanging):
    arguments = ("suites/test_agreement.py", "--board=served", "--seconds=0", "--hold-on-failure")
    with hanging.served() as entry:
        hanging.add(entry + "power = []\n")
        with hanging.start(*arguments, "--design=hangs,finn") as held:
            held.wait_for("Ctrl-C lets go")
            held.process.send_signal(signal.SIGINT)
            assert hanging.latest(held).record["retries"] == []
        run = hanging.pytest(*arguments, "--design=finn")
    assert (run.status, [retry["remedy"] for retry in run.record["retries"]]) == (0, ["reboot"])


@pytest.mark.long
def test_an_agent_whose_host_falls_silent_starts_no_more_batches(lab, simulator, connected):
    prepared = Prepared(lab, "finn")
    end_in_mid_stream(prepared, simulator, connected, lambda _: connected.agent._closed.set())
    with closing(BoardConnection("next", simulator.address)) as board:
        assert prepared.mismatches(prepared.flash(simulator, board).infer(prepared.pixels)) == 0
