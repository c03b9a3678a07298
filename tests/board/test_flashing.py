import shlex
import threading
from contextlib import closing

import pytest

from harness.agent import flashing
from harness.agent.protocol import AgentError
from harness.board.agent_link import IntruderError
from harness.board.connection import BoardConnection
from harness.designs.design import Design
from harness.designs.stand_in import Block, axi_dma, stand_in_bitstream, stand_in_handoff
from harness.errors import DesignError, RigError, UsageError
from tests.support.board_state import (
    flash_as_someone_else,
    shut_down_before_flash,
    with_processor_in_a_hierarchy,
    written_since_sync,
)
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.labs import SMALL_SHAPE
from tests.support.processes import wait_until

FITTING = io_shape_dict("UINT8", SMALL_SHAPE, 3, "UINT8", 5, 1)


@pytest.mark.parametrize(
    ("built_for", "runs_at"), [(20, 19.9998), (187.5, 187.498), (200, 187.498)]
)
def test_the_clock_is_never_above_the_hwhs(lab, simulator, connected, built_for, runs_at):
    write_deploy(lab.path / "deploy", FITTING, clock_mhz=built_for)
    accelerator = Prepared(lab, "finn", "package=deploy").flash(simulator, connected)
    assert accelerator.clock_mhz == pytest.approx(runs_at, abs=1e-3)


def test_uploads_are_skipped_mended_and_pruned(lab, simulator, connected):
    store = simulator.root / "var/cache/pynq-harness"

    def flash(night):
        (lab.path / "it's $(top).bit").write_bytes(
            content := stand_in_bitstream(b"night %d" % night)
        )
        (lab.path / "it's $(top).hwh").write_bytes(stand_in_handoff([axi_dma(8, 16)]))
        Prepared(lab, "dma", "bitstream=it's $(top).bit").flash(simulator, connected)
        (uploaded,) = (file for file in store.glob("*/*.bit") if file.read_bytes() == content)
        return uploaded

    uploaded = flash(0)
    written = uploaded.stat().st_mtime_ns
    assert flash(0).stat().st_mtime_ns == written
    uploaded.write_bytes(b"damaged")
    assert flash(0) == uploaded
    for night in range(1, 12):
        flash(night)
    assert (len(list(store.iterdir())), uploaded.exists()) == (8, False)
    assert [file.name for file in (simulator.root / "lib/firmware").glob("pynq*")] == [
        "pynq-harness.bin"
    ]


def test_a_new_hwh_beside_the_same_bitstream_is_not_taken_from_pynqs_cache(
    lab, simulator, connected
):
    (lab.path / "top.bit").write_bytes(stand_in_bitstream(b"same"))
    lab.write(
        "hooks.py", "def go(overlay):\n    assert list(overlay.ip_dict) == [open('name').read()]"
    )
    for name in ("first", "second"):
        lab.write("name", name)
        (lab.path / "top.hwh").write_bytes(stand_in_handoff([axi_dma(8, 16, name=name)]))
        prepared = Prepared(lab, "dma", "bitstream=top.bit", "setup=hooks.py:go", 'files=["name"]')
        assert (
            prepared.mismatches(prepared.flash(simulator, connected).infer(prepared.pixels[:5]))
            == 0
        )


def test_a_failed_flash_names_the_fpga_managers_state(lab, simulator, connected):
    hwh = stand_in_handoff([axi_dma(8, 16)]).replace(b"xczu7ev", b"xczu9eg")
    (lab.path / "top.hwh").write_bytes(hwh)
    (lab.path / "top.bit").write_bytes(stand_in_bitstream(b"", part="xczu9eg"))
    prepared = Prepared(lab, "dma", "bitstream=top.bit")
    with pytest.raises(UsageError, match="is for xczu9eg, and sim has xczu7ev"):
        connected.require_suitable(prepared.design)
    with pytest.raises(RigError, match="state is 'write error'"):
        prepared.flash(simulator, connected)


@pytest.mark.parametrize("flashed_by", ["us", "another", "another who has deleted it"])
def test_the_loaded_design_is_shut_down_before_a_flash(lab, simulator, connected, flashed_by):
    guard = Block("guard", "dfx_axi_shutdown_manager")
    deploy = write_deploy(lab.path / "deploy", FITTING, blocks=[guard])
    guarded, bitstream = Prepared(lab, "finn", "package=deploy"), deploy / "bitfile/finn-accel.bit"
    if flashed_by == "us":
        guarded.flash(simulator, connected)
    else:
        guarded.teach(simulator)
        flash_as_someone_else(connected, bitstream)
    if flashed_by == "another who has deleted it":
        bitstream.unlink()
    Prepared(lab, "dma").flash(simulator, connected)
    assert shut_down_before_flash(simulator) == {"guard": True}


def test_a_damaged_state_file_of_pynqs_does_not_stop_a_flash(lab, simulator, connected):
    prepared = Prepared(lab, "finn")
    prepared.flash(simulator, connected)
    (simulator.root / "run/global_pl_state.json").write_text("")
    assert prepared.mismatches(prepared.flash(simulator, connected).infer(prepared.pixels[:5])) == 0


def test_a_flash_leaves_nothing_to_write_back(lab, simulator, connected):
    Prepared(lab, "finn").flash(simulator, connected)
    on_card = written_since_sync(simulator, "lib/firmware", "var/cache")
    assert {"pynq-harness.bin", "pynq-harness.bit"} <= set(on_card)
    assert not any(on_card.values())


def test_an_exception_over_one_hwh_is_that_designs_failure(lab, simulator, connected):
    (lab.path / "top.bit").write_bytes(stand_in_bitstream(b"hierarchy"))
    hwh = with_processor_in_a_hierarchy(stand_in_handoff([axi_dma(8, 16)]))
    (lab.path / "top.hwh").write_bytes(hwh)
    with pytest.raises(DesignError, match=r"raised KeyError .*cpu_zynq_ps"):
        Prepared(lab, "dma", "bitstream=top.bit").flash(simulator, connected)
    prepared = Prepared(lab, "finn")
    assert prepared.mismatches(prepared.flash(simulator, connected).infer(prepared.pixels[:5])) == 0


def test_a_stand_in_never_goes_to_a_board_that_does_not_say_it_is_simulated(lab, connected):
    connected.identity.simulated = False
    with pytest.raises(UsageError, match="is a stand-in, and sim is a real board"):
        connected.require_suitable(Prepared(lab, "finn").design)


@pytest.mark.parametrize(
    "meddling", ["pynq.PL.reset(); pynq.Overlay('{}/theirs.bit')", "pynq.Clocks.fclk0_mhz = 50"]
)
def test_someone_elses_flash_is_the_rigs_trouble(lab, simulator, connected, monkeypatch, meddling):
    prepared = Prepared(lab, "finn", "timeout_s=1")
    accelerator = prepared.flash(simulator, connected)
    (lab.path / "theirs.bit").write_bytes(prepared.design.bitstream.content)
    (lab.path / "theirs.hwh").write_bytes(prepared.design.handoff.content)

    pack, statuses = Design.pack, []

    def meddle_and_pack(design, images):
        """The stream cannot end before its last images come, however slow the other one is."""
        if len(images) == 1:
            with closing(BoardConnection("notebook", simulator.address)) as other:
                source = f"import pynq; {meddling.format(lab.path)}; pynq.Clocks.fclk0_mhz"
                statuses.append(
                    other.run(f"python3 -c {shlex.quote(source)}", root=True).returncode
                )
        return pack(design, images)

    expected = accelerator.batch_time
    monkeypatch.setattr(Design, "pack", meddle_and_pack)
    monkeypatch.setattr("harness.board.flashed._CHUNK_BYTES", 299 * 432)
    with pytest.raises(IntruderError, match="Someone else flashed the board"):
        accelerator.stream(prepared.pixels, 100, lambda _: None, expected=expected)
    wait_until(lambda: statuses)
    assert statuses == [0]


@pytest.mark.parametrize(
    ("file", "raised"),
    [("pynqmetadata/views/runtime/view.py", AgentError), ("pynq/pl_server/xrt.py", RuntimeError)],
)
def test_a_runtime_error_is_the_designs_if_it_comes_from_reading_the_hwh(file, raised):
    with pytest.raises(raised), flashing._blaming_design("load it"):
        exec(compile("raise RuntimeError('refused')", f"/site-packages/{file}", "exec"))


def test_flashing_waits_for_the_boot_script(lab, simulator, connected):
    command = simulator.root / "proc/321/cmdline"
    command.parent.mkdir()
    command.write_text("python3\0/boot/boot.py\0")
    prepared = Prepared(lab, "finn")
    ending = threading.Timer(0.5, command.unlink)
    ending.start()
    prepared.flash(simulator, connected)
    assert not command.exists()
    command.parent.rmdir()
