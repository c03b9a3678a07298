"""The agent on pynq's own device code, from PyPI. `beneath_pynq` fakes the kernel and XRT."""

import dataclasses
import re
import shlex
import shutil
from contextlib import ExitStack, closing

import pytest

from harness.board.connection import BoardConnection
from harness.designs.bitstream import parse_bitstream
from harness.designs.handoff import parse_handoff
from harness.errors import DesignError, RigError
from harness.sim.describe import describe
from tests.conformance.real_pynq import VERSIONS, board_with_real_pynq
from tests.conformance.vivado_designs import add_axi_dma_build, add_finn_build
from tests.support.board_state import (
    cma_taken,
    flash_as_someone_else,
    free_cma_bytes,
    shut_down_before_flash,
    with_processor_in_a_hierarchy,
    written_since_sync,
)
from tests.support.designs import Prepared
from tests.support.paths import needs_shared

pytestmark = needs_shared
on_each_version = pytest.mark.parametrize("version", VERSIONS)

BASE_MANAGERS = ["shutdown_HP0_FPD", "shutdown_HP2_FPD", "shutdown_LPD"]


@pytest.fixture
def start(environments, version):
    with ExitStack() as cleanup:

        def start(**options):
            simulator = cleanup.enter_context(
                board_with_real_pynq(environments, version, **options)
            )
            return simulator, cleanup.enter_context(
                closing(BoardConnection("sim", simulator.address))
            )

        yield start


def agrees(prepared, accelerator, batch=7):
    return prepared.mismatches(accelerator.infer(prepared.pixels, batch=batch)) == 0


def with_an_unknown_port_width(hwh):
    """Every version raises KeyError on it, after the FPGA has been flashed."""
    return re.sub(rb'(NAME="C_SAXIGP2_DATA_WIDTH" VALUE=")\d+', rb"\g<1>256", hwh)


@on_each_version
def test_a_finn_build(lab, start, version):
    add_finn_build(lab, "eeg")
    add_finn_build(
        lab, "fast", lambda hwh: hwh.replace(b'FREQUENCY="20000000', b'FREQUENCY="200000000')
    )
    simulator, board = start()
    assert board.identity.pynq.startswith(version)
    assert "simulated" not in board.identity.pynq

    prepared = Prepared(lab, "eeg")
    accelerator = prepared.flash(simulator, board)
    on_card = written_since_sync(simulator, "lib/firmware", "var/cache", "pl_server")
    assert {"pynq-harness.bin", "pynq-harness.bit"} <= set(on_card)
    assert not any(on_card.values())

    outputs = accelerator.infer(prepared.pixels, batch=7)
    assert (prepared.mismatches(outputs), outputs.min() < 0 < outputs.max()) == (0, True)
    assert accelerator.clock_mhz == pytest.approx(20, rel=1e-4)  # FINN's own driver sets 100
    recorded_mhz = board.agent.request("inventory")["clocks_mhz"]  # as `doctor --save` gets them
    assert recorded_mhz["fclk0"] == pytest.approx(20, rel=1e-4)
    fast = Prepared(lab, "fast").flash(simulator, board)
    assert fast.clock_mhz == pytest.approx(187.498, abs=1e-3)


@on_each_version
def test_an_axi_dma_by_our_driver_and_by_pynqs_and_neither_leaks(lab, start):
    add_axi_dma_build(lab)
    simulator, board = start()
    ours, own = Prepared(lab, "ours"), Prepared(lab, "own")
    accelerator = ours.flash(simulator, board)
    after_flash = free_cma_bytes(simulator)
    assert agrees(ours, accelerator)
    after_a_run = free_cma_bytes(simulator)
    assert all(agrees(ours, accelerator, batch) for batch in (15, accelerator.capacity, 7))
    assert free_cma_bytes(simulator) == after_a_run

    assert agrees(own, own.flash(simulator, board), 32)
    ours.flash(simulator, board)
    assert free_cma_bytes(simulator) == after_flash


@on_each_version
def test_the_largest_batch_is_what_could_be_allocated_and_stays_so(lab, start):
    add_finn_build(lab, "eeg")
    simulator, board = start(simulator={"cma_mib": 16})
    prepared = Prepared(lab, "eeg")
    with cma_taken(simulator, 13 << 20):
        accelerator = prepared.flash(simulator, board)
        assert accelerator.capacity == (2 << 20) // prepared.design.input.frame_bytes // 2
        with cma_taken(simulator, free_cma_bytes(simulator)):
            assert agrees(prepared, accelerator, 7)
            assert agrees(prepared, accelerator, accelerator.capacity)


@on_each_version
def test_small_buffers_on_a_board_with_4_gib(lab, start):
    part = "xczu9eg-ffvc1156-2-e"
    add_finn_build(lab, "eeg", lambda hwh: hwh.replace(b"xczu7ev", b"xczu9eg"), part=part)
    simulator, board = start(part=part)
    prepared = Prepared(lab, "eeg")
    assert agrees(prepared, prepared.flash(simulator, board), 1)


@on_each_version
def test_the_base_overlay_is_shut_down_before_a_flash(lab, start, environments):
    add_finn_build(lab, "eeg")
    add_finn_build(lab, "bad", with_an_unknown_port_width)
    simulator, board = start()
    prepared = Prepared(lab, "eeg")
    base = shutil.copytree(environments / "zcu104-base", simulator.root / "home/xilinx/base")
    simulator.teach(
        dataclasses.replace(
            describe(prepared.design, lambda: (prepared.pixels, prepared.expected)),
            bitstream_sha256=parse_bitstream("base", (base / "base.bit").read_bytes()).sha256,
            handoff=parse_handoff("base", (base / "base.hwh").read_bytes()),
            interface=None,
        )
    )
    flash_as_someone_else(board, "/home/xilinx/base/base.bit")
    (base / "base.bit").unlink()  # without it, pynq 3.0.1 cannot load its state

    # This flash ends half-way, and the next one must not look for the managers that it replaced.
    with pytest.raises(DesignError):
        Prepared(lab, "bad").flash(simulator, board)
    assert shut_down_before_flash(simulator) == dict.fromkeys(BASE_MANAGERS, True)
    assert agrees(prepared, prepared.flash(simulator, board))


@pytest.mark.parametrize(
    ("version", "edit"),
    [
        ("3.0.1", with_processor_in_a_hierarchy),
        *((v, with_an_unknown_port_width) for v in VERSIONS),
    ],
)
def test_an_exception_over_one_hwh_is_that_designs_failure(lab, start, edit):
    add_finn_build(lab, "eeg")
    add_finn_build(lab, "bad", edit)
    simulator, board = start()
    with pytest.raises(DesignError, match=r"raised KeyError at embedded_device\.py"):
        Prepared(lab, "bad").flash(simulator, board)
    prepared = Prepared(lab, "eeg")
    assert agrees(prepared, prepared.flash(simulator, board))


@on_each_version
def test_a_flash_that_the_fpga_refuses_is_the_rigs_trouble(lab, start):
    add_finn_build(lab, "eeg")
    simulator, board = start(faults=["flash-failure"])
    with pytest.raises(RigError, match="state is 'write error'"):
        Prepared(lab, "eeg").flash(simulator, board)


@pytest.mark.parametrize("version", ["3.0.1", "4.0"])  # numpy 2 is not for 2.7's Python
def test_numpy_2_on_the_board_is_named(lab, start):
    add_axi_dma_build(lab)
    simulator, board = start(packages=["numpy-2"])
    with pytest.raises(RigError, match="pynq needs numpy below 2"):
        Prepared(lab, "ours").flash(simulator, board)


@pytest.mark.parametrize("version", ["4.0"])
def test_the_boards_python_has_none_of_the_hosts_hardware(start):
    simulator, board = start()
    source = """
import os, pynq
print(os.path.isfile("/dev/mem"), os.access(pynq.__file__, os.W_OK))
print(os.stat("/sys").st_ino, os.stat("/lib/firmware").st_ino)
"""
    printed = board.run(f"python3 -c {shlex.quote(source)}", root=True).stdout.split()
    inodes = [str((simulator.root / folder).stat().st_ino) for folder in ("sys", "lib/firmware")]
    assert printed == ["True", "False", *inodes]
