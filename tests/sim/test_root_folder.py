"""A simulated board leaves no folder, whoever is killed."""

import sys

import pytest

from harness.config.board import BoardConfig
from harness.sim.process import SimulatedBoard
from tests.support.labs import user_environment
from tests.support.processes import Background, is_alive, wait_until

OWNER = """
import signal
from harness.board.connection import BoardConnection
from harness.config.board import BoardConfig
from harness.sim.process import SimulatedBoard

simulator = SimulatedBoard("sim", BoardConfig(simulated=True))
board = BoardConnection("sim", simulator.address)
print(simulator.root, "is served", flush=True)
signal.pause()
"""


def start_owner(folder):
    return Background([sys.executable, "-c", OWNER], folder, user_environment())


def root_of(owner, tmp_path):
    owner.wait_for(" is served")
    root = tmp_path / owner.output.partition(" is served")[0]
    assert root.is_dir()
    return root


def kill_at_once(processes):
    for process in processes:
        process.suspend()
    for process in processes:
        process.kill()


@pytest.mark.parametrize(
    "killed",
    [*(pytest.param(who, marks=pytest.mark.long) for who in ("owner", "simulator")), "both"],
)
def test_nothing_is_left_after_kill_9(tmp_path, killed):
    with start_owner(tmp_path) as owner:
        root, family = root_of(owner, tmp_path), owner.process.children(recursive=True)
        (simulator,) = owner.process.children()
        victims = {"owner": [owner.process], "simulator": [simulator]}
        kill_at_once(victims.get(killed, [simulator, owner.process]))
        wait_until(lambda: not any(map(is_alive, family)))
    assert not list(root.parent.glob(f"{root.name}*"))


@pytest.mark.long
def test_the_next_simulator_removes_what_a_cancelled_job_left(tmp_path, simulator):
    with start_owner(tmp_path) as owner:
        root, family = root_of(owner, tmp_path), owner.process.children(recursive=True)
        kill_at_once([*reversed(family), owner.process])
        wait_until(lambda: not any(map(is_alive, family)))
    SimulatedBoard("next", BoardConfig(simulated=True)).stop()
    assert (root.exists(), simulator.key_file.exists()) == (False, True)
