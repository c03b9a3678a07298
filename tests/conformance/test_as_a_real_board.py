"""The branch that real boards take, from login to JUnit.

Real OpenSSH, sudo and pynq serve a board whose kernel does not say that it is simulated. That takes
root and a mount namespace: the harness has no setting for it.
"""

import shutil

import numpy as np
import pytest

from harness import Lab
from tests.conformance.openssh import PASSWORD, openssh_server
from tests.conformance.real_pynq import board_with_real_pynq
from tests.conformance.vivado_designs import add_finn_build
from tests.support.board_state import with_processor_in_a_hierarchy
from tests.support.designs import Prepared
from tests.support.paths import ROOT, needs_shared

pytestmark = needs_shared

BOARD = """
[boards.rack]
host = "127.0.0.1"
port = {port}
host_key = "{host_key}"
password_env = "BOARD_PASSWORD"
limits = {{ min_fps = 350, max_p90_ms = 50, max_watts = 16 }}
"""
IDENTITY = {
    "home/xilinx/REVISION": "Release 3.0.1\n",
    "proc/device-tree/model": "ZynqMP ZCU104 RevC\0",
    "proc/sys/kernel/osrelease": "5.15.19\n",
}


@pytest.fixture
def rack(lab, environments, tmp_path_factory):
    """A lab whose designs have the .bit of the ZCU104's base overlay, for its true header."""
    lab.write("boards.toml", 'dataset = "data.npz"\n')
    for deploy in (
        add_finn_build(lab, "bad", with_processor_in_a_hierarchy),
        add_finn_build(lab, "eeg"),
    ):
        shutil.copy(environments / "zcu104-base/base.bit", deploy / "bitfile/finn-accel.bit")
    with (
        board_with_real_pynq(
            environments, "3.0.1", seems_real=True, simulator={"cma_free_mib": 4}
        ) as simulator,
        openssh_server(tmp_path_factory.mktemp("sshd"), simulator.root) as server,
    ):
        for name, text in IDENTITY.items():
            (simulator.root / name).write_text(text)
        lab.add(BOARD.format(port=server.port, host_key=server.fingerprint("ed25519")))
        Prepared(lab, "eeg").teach(simulator)
        yield lambda *more: lab.pytest(
            "suites/",
            *("--board", "rack", "--seconds", "1", "--require-hardware", *more),
            env={"BOARD_PASSWORD": PASSWORD},
        )


def test_the_main_job_passes(rack):
    run = rack("--design", "eeg")
    assert run.status == 0
    judged = ("agreement", "fps", "latency_p90", "power")
    assert {run.outcomes[f"test_{test}[rack/eeg]"] for test in judged} == {"passed"}
    result = run.result("eeg")
    assert (result["simulated"], result["fabric"], result["paced_fps"]) == (False, None, None)
    assert run.record["boards"]["rack"]["free_cma_bytes"] == 4 << 20

    flags = {p.get("value") for p in run.junit.iter("property") if p.get("name") == "simulated"}
    assert {flag.lower() for flag in flags} == {"false"}
    assert not list(run.junit.iter("failure")) + list(run.junit.iter("error"))
    assert "simulated" not in run.output.lower()


def test_the_processor_alone_gives_a_green_run(rack, lab):
    shipped = (ROOT / "boards.toml").read_text()
    lab.add(shipped[shipped.index("[designs.cpu]") :].replace("clahe-y", "none"))
    shutil.copytree(ROOT / "fixtures", lab.path / "fixtures")
    signs = Lab(ROOT / "boards.toml", dataset="synthetic", images=200)
    np.savez(lab.path / "signs.npz", images=signs.pixels("cpu"), labels=signs.dataset.labels)
    run = rack("--design=cpu", "--dataset=signs.npz", "--set=boards.rack.limits={min_fps = 1}")
    assert (run.status, run.outcomes["test_fps[rack/cpu]"]) == (0, "passed")
    result = run.result("cpu")
    assert (result["simulated"], result["clock_mhz"], result["mismatches"]) == (False, None, 0)
    assert "simulated" not in run.output.lower()


def test_a_design_that_pynq_cannot_take_costs_only_itself(rack):
    run = rack()
    agreements = [item for item in run.outcomes.items() if item[0].startswith("test_agreement[")]
    assert agreements == [
        ("test_agreement[rack/bad]", "failed"),
        ("test_agreement[rack/eeg]", "passed"),
    ]
    assert "KeyError" in run.message("test_agreement[rack/bad]")
    assert (run.status, run.record["retries"]) == (1, [])
