"""`clock_mhz` and `batch` as a design's settings."""

import json
import re
import sys
from contextlib import closing
from multiprocessing.connection import Client
from xml.etree import ElementTree

import pytest

from harness import Lab
from harness.board.agent_link import HangError
from harness.board.connection import BoardConnection
from harness.board.flashed import FlashedDesign
from harness.designs.clocking import why_not_following
from harness.designs.handoff import parse_handoff
from harness.errors import SetupError, UsageError
from harness.sim.rootfs import HARDWARE_SOCKET
from tests.support.board_state import flash_as_someone_else
from tests.support.builds import io_shape_dict, write_deploy
from tests.support.designs import Prepared
from tests.support.labs import SMALL_SHAPE, user_environment
from tests.support.paths import SAMPLES, needs_shared
from tests.support.processes import Background, wait_until

REAL_FINN = SAMPLES / "finn/zcu104_eeg_a/finn-accel.hwh"
PL_CLK0 = "zynq_ps_pl_clk0"


def chips_mhz(simulator):
    """From the chip's own register, and not from the agent."""
    with Client(str(simulator.root / HARDWARE_SOCKET), "AF_UNIX") as chip:
        chip.send_bytes(json.dumps(["read", True, [0xFF5E00C0, 0]]).encode())
        _, (word, _) = json.loads(chip.recv_bytes())
    return round(1500 / (word >> 8 & 63) / (word >> 16 & 63), 1)


def flash(lab, simulator, board, clock_mhz, *settings):
    prepared = Prepared(lab, "finn", *settings)
    prepared.teach(simulator)
    return prepared, FlashedDesign(board, prepared.design, clock_mhz=clock_mhz)


def test_the_clock_is_the_highest_at_or_below_and_is_restored(lab, simulator, connected):
    for asked, made in ((200, 187.5), (7.03, 1500 / 215), (299.999, 300)):
        _, flashed = flash(lab, simulator, connected, asked)
        assert flashed.clock_mhz == pytest.approx(made, rel=1e-4)
    assert chips_mhz(simulator) == 300
    connected.close()
    wait_until(lambda: chips_mhz(simulator) == 100)


def test_it_is_restored_after_a_hang_and_a_lost_link(lab, simulator, connected):
    limit = "simulation.fails_above_mhz=120", "timeout_s=0.2"
    prepared, flashed = flash(lab, simulator, connected, 250, *limit)
    with pytest.raises(HangError):
        flashed.infer(prepared.pixels, batch=8)
    connected._transport.sock.close()
    connected._transport.close()
    wait_until(lambda: chips_mhz(simulator) == 100)


def test_the_clock_of_someone_elses_design_is_left_alone(lab, simulator, connected):
    flash(lab, simulator, connected, 250)
    shapes = io_shape_dict("UINT8", SMALL_SHAPE, 3, "INT16", 5, 1)
    write_deploy(lab.path / "theirs", shapes, clock_mhz=50)
    flash_as_someone_else(connected, next((lab.path / "theirs").rglob("*.bit")))
    assert connected.try_lock("first") is None
    connected.close()
    with closing(BoardConnection("sim", simulator.address)) as later:
        wait_until(lambda: later.try_lock("second") is None)
    assert chips_mhz(simulator) == 50


@pytest.mark.parametrize(
    ("asked", "hooks_mhz", "said"),
    [(None, 150, "To overclock, set"), (150, 100, "that `clock_mhz` asks for")],
)
def test_a_hook_may_not_overclock_or_overrule(lab, simulator, connected, asked, hooks_mhz, said):
    lab.write("hook.py", f"import pynq\ndef go(_):\n    pynq.Clocks.fclk0_mhz = {hooks_mhz}\n")
    with pytest.raises(SetupError, match=said):
        flash(lab, simulator, connected, asked, "setup=hook.py:go")
    connected.close()
    wait_until(lambda: chips_mhz(simulator) == 100)


HOLDER = """
import time
from harness import Lab

with Lab("boards.toml").connect("served") as board:
    print("flashing", flush=True)
    board.flash("finn", clock_mhz=250)
    time.sleep(600)
"""


@pytest.mark.long
@pytest.mark.parametrize("hook", ["pass", "import time; time.sleep(600)"])
def test_it_is_restored_when_the_host_is_killed(lab, simulator, hook):
    """Also where the agent is stuck in the user's code."""
    lab.write("hook.py", f"def go(_):\n    {hook}\n")
    Prepared(lab, "finn").teach(simulator)
    address = simulator.address
    lab.add(
        f'setup = "hook.py:go"\n[boards.served]\nhost = "127.0.0.1"\nport = {address.port}\n'
        f'host_key = "{address.pinned_key}"\npassword_env = "SERVED"\nsimulated = true\n'
    )
    env = user_environment({"SERVED": address.password})
    with Background([sys.executable, "-c", HOLDER], lab.path, env) as host:
        wait_until(lambda: chips_mhz(simulator) == 250 or host.process.poll() is not None)
        assert host.process.poll() is None
        host.process.kill()
    wait_until(lambda: chips_mhz(simulator) == 100)


@pytest.mark.long
def test_both_settings_in_pytest(lab):
    keys = {"dma": ["clock_mhz=50"], "finn": ["clock_mhz=150", "batch=1"]}
    settings = [f"--set=designs.{name}.{key}" for name in keys for key in keys[name]]
    settings += [f"--set=designs.{name}.limits.min_fps=1900" for name in keys]
    settings.append("--set=designs.finn.simulation.latency_cycles=500000")
    run = lab.pytest("suites/test_throughput.py", "--board=sim", "--seconds=0", *settings)
    slow, fast = run.result("dma"), run.result("finn")
    assert (slow["clock_mhz"], fast["clock_mhz"]) == pytest.approx((50, 150), rel=1e-4)
    assert fast["settings"] == {"clock_mhz": 150, "batch": 1}
    assert "50 MHz, as `clock_mhz` asks, and was built for 100" in run.message("test_fps[sim/dma]")
    assert "The batch may explain it" in run.message("test_fps[sim/finn]")
    assert re.findall(r"OVERCLOCKED: (\S+)", run.text) == ["sim/finn"]


def with_block(hwh, name, kind, ports):
    root = ElementTree.fromstring(hwh)
    module = ElementTree.SubElement(root.find("MODULES"), "MODULE", INSTANCE=name, MODTYPE=kind)
    listed = ElementTree.SubElement(module, "PORTS")
    for port, net in ports.items():
        clock = {"SIGIS": "clk", "SIGNAME": net} if net else {}
        ElementTree.SubElement(listed, "PORT", clock, NAME=port, DIR="I")
    return ElementTree.tostring(root)


@needs_shared
def test_real_builds_follow_the_processors_clock():
    builds = sorted(SAMPLES.rglob("*.hwh"))
    assert len(builds) >= 5
    for path in builds:
        handoff = parse_handoff(path.name, path.read_bytes())
        assert why_not_following(handoff, "fclk0", has_dma=True) is None, path


@needs_shared
@pytest.mark.parametrize(
    ("kind", "ports", "said"),
    [
        ("clk_wiz", {"clk_in1": PL_CLK0}, "the clocking wizard extra"),
        ("core", {"ap_clk": "clk_wiz_0_clk_out1", "in0_V_TDATA": None}, "extra runs on another"),
        ("core", {"ap_clk": "second", "in0_V_TDATA": None}, "extra runs on fclk1"),
        ("core", {"s_axi_lite_aclk": "second", "aclk": PL_CLK0, "s_axis_tdata": None}, None),
    ],
)
def test_a_block_without_an_address_counts_too(kind, ports, said):
    root = ElementTree.fromstring(with_block(REAL_FINN.read_bytes(), "extra", kind, ports))
    second = {"NAME": "pl_clk1", "CLKFREQUENCY": "250000000", "SIGNAME": "second"}
    ElementTree.SubElement(root.find(".//MODULE[@INSTANCE='zynq_ps']/PORTS"), "PORT", second)
    handoff = parse_handoff("top.hwh", ElementTree.tostring(root))
    why = why_not_following(handoff, "fclk0", has_dma=True)
    assert said in why if said else why is None


def test_a_sweep_behind_a_wizard_is_refused_before_it_starts(lab):
    write_deploy(lab.path / "deploy", io_shape_dict("UINT8", SMALL_SHAPE, 3, "INT16", 5, 1))
    hwh = next((lab.path / "deploy").rglob("*.hwh"))
    hwh.write_bytes(with_block(hwh.read_bytes(), "clk_wiz_0", "clk_wiz", {"clk_in1": PL_CLK0}))
    own = Lab(lab.path / "boards.toml", set={"designs.finn.package": "deploy"})
    with pytest.raises(UsageError, match="the clocking wizard clk_wiz_0"):
        own.sweep("finn", "sim", clock_mhz=[50])
    assert not own.results_dir.exists()
