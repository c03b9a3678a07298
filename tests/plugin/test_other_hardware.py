"""Whole runs on hardware that is not the usual DMA on a ZCU104, and what a hang is told with."""

import json
import re
import signal

import pytest

from harness.designs.stand_in import Block, axi_dma, stand_in_handoff
from tests.board.test_dma_forms import SCATTER_GATHER, pair
from tests.board.test_own_overlay import DRIVER
from tests.support.echo import add_echo, write_echo_data

PART = "xczu3eg-sbva484-1-e"


def for_the_other_part(*blocks):
    hwh = stand_in_handoff(blocks).replace(b"xczu7ev", b"xczu3eg").replace(b"ffvc1156", b"sbva484")
    return {"hwh": hwh, "part": PART}


def test_a_rehearsal_of_each_form_on_another_part(lab):
    write_echo_data(lab)
    lab.add(f'[boards.other]\nsimulated = true\npart = "{PART}"\n')
    add_echo(lab, "sg", **for_the_other_part(SCATTER_GATHER), keys='stream.tlast = "image"')
    add_echo(lab, "pair", **for_the_other_part(*pair(send_sg=1, length_bits=26)))
    for name, infer in (("runs", ""), ("polls", "self.overlay.core.read(0)")):
        driver = DRIVER.format(init="", infer=infer)
        add_echo(lab, name, **for_the_other_part(Block("core")), driver=driver)
    run = lab.agreement("--design=sg,pair,runs,polls", board="other")
    assert (run.status, set(run.outcomes.values())) == (0, {"passed"})

    for name in ("sg", "pair"):
        result = run.result(name)
        assert 0.995 * result["paced_fps"] < result["fps"] <= result["paced_fps"]
        assert (result["fps_is_lower_bound"], result["rehearsal_gap"]) == (False, None)
    assert run.result("runs")["rehearsal_gap"] == {"driver_replaced": None}
    assert run.result("polls")["rehearsal_gap"]["driver_replaced"]
    page = (run.folder / "report.html").read_text()
    for text in (run.text, page):
        assert "runs: the rehearsal did not test the hardware" in text
        assert "polls: the rehearsal did not test the hardware or the driver" in text

    assert "ZCU104" not in run.text + page + json.dumps(run.record)
    assert not any(result["power"] or result["troubles"] for result in run.record["results"])


def test_doctor_names_the_suspects(lab, harness):
    write_echo_data(lab)
    narrow = b'<PARAMETERS><PARAMETER NAME="C_SAXIGP2_DATA_WIDTH" VALUE="32"/></PARAMETERS><PORTS>'
    hwh = stand_in_handoff([axi_dma(8, 8), Block("hls_core")]).replace(b"<PORTS>", narrow, 1)
    add_echo(lab, "d", hwh=hwh)
    printed = harness("doctor", "--boards-file", lab.path / "boards.toml", "--design=d", "--json")
    notes = {
        f["step"]: f["text"] for f in json.loads(printed.out)["findings"] if f["status"] == "note"
    }
    assert printed.status == 0
    assert "S_AXI_HP0_FPD is only 32 bits wide" in notes["HP port"]
    assert "hls_core may never have been started" in notes["cores"]


@pytest.fixture
def hanging(lab):
    write_echo_data(lab)
    add_echo(lab, "d", axi_dma(8, 8), Block("hls_core"), keys="timeout_s = 0.5")
    return lab


def remedies(run):
    return [retry["remedy"] for retry in run.record["retries"]]


# A file in the board's /tmp outlives a reboot of the simulated board.
HANGS_FOR_GOOD = """
import pathlib, tempfile

class Driver:
    def __init__(self, overlay):
        pass

    def infer(self, images):
        broken = pathlib.Path(tempfile.gettempdir(), "broken")
        while len(images) > 1 or broken.exists():
            broken.touch()
        return images
"""


@pytest.mark.long
def test_a_hang_is_tried_again_with_one_image_and_the_next_design_finds_a_safe_board(hanging):
    add_echo(hanging, "for_good", Block("core"), driver=HANGS_FOR_GOOD, keys="timeout_s = 0.5")
    add_echo(hanging, "healthy", Block("core"), driver=DRIVER.format(init="", infer=""))
    run = hanging.agreement("--design=d,for_good,healthy", '--set=boards.sim.faults=["dma-hang"]')
    assert (run.status, list(run.outcomes.values())) == (1, ["failed", "failed", "passed"])
    assert re.search(
        r"hung: .* a single image does not hang\..* hls_core may never have been started",
        run.message("test_agreement[sim/d]"),
    )
    assert "new flash, a single image hangs too" in run.message("test_agreement[sim/for_good]")
    assert [retry["design"] for retry in run.record["retries"]] == ["d", "for_good", "healthy"]
    assert remedies(run) == ["reboot"] * 3


@pytest.mark.long
def test_a_hang_stays_a_failure_if_the_board_does_not_come_back(hanging):
    board = ['faults=["dma-hang", "boot-failure"]', "boot_timeout_s=2"]
    run = hanging.agreement("--design=d", *(f"--set=boards.sim.{key}" for key in board))
    assert (run.status, list(run.outcomes.values())) == (1, ["failed"])
    assert "Whether a single image hangs too is not known" in run.message("test_agreement[sim/d]")


@pytest.mark.long
def test_a_held_board_is_left_as_it_hung(hanging):
    arguments = ("suites/test_agreement.py", "--board=sim", "--design=d", "--seconds=0")
    with hanging.start(
        *arguments, "--hold-on-failure", '--set=boards.sim.faults=["dma-hang"]'
    ) as held:
        held.wait_for("Ctrl-C lets go")
        held.process.send_signal(signal.SIGINT)
        run = hanging.latest(held)
    assert remedies(run) == []
    assert "not tried again with a single image" in run.message("test_agreement[sim/d]")
