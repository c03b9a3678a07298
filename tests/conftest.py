import os
import sys
from dataclasses import dataclass

import pytest

from harness.board.connection import BoardConnection
from harness.cli.main import main
from harness.config.board import BoardConfig
from harness.sim.process import SimulatedBoard
from tests.support.labs import LabFolder


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """One for all workers, so that GTSRB is decoded once. The user's own settings stay out."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE", str(shared / "cache"))
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin in each new process
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        for name in ("HARNESS_DATASET", "SSH_AUTH_SOCK", "FORCE_COLOR", "PY_COLORS"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def lab(tmp_path):
    return LabFolder(tmp_path)


@pytest.fixture(scope="session")
def simulator():
    simulator = SimulatedBoard("sim", BoardConfig(simulated=True))
    yield simulator
    simulator.stop()


@pytest.fixture
def connected(simulator):
    board = BoardConnection("sim", simulator.address)
    yield board
    board.close()
    # Tests share this board, and one that hangs it should not cost the next a reboot.
    (simulator.root / "run/pynq-harness.dma").unlink(missing_ok=True)


@dataclass
class Printed:
    status: int
    out: str
    err: str


@pytest.fixture
def harness(monkeypatch, capsys):
    """The `harness` command, in this process."""

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["harness", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Printed(ended.value.code, *capsys.readouterr())

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome, report.longrepr = "failed", f"FORBID_SKIPS is set. {report.longrepr[2]}"
    return report
