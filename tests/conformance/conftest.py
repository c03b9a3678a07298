"""The board path against real software. These tests need root and `.ci/install-conformance`."""

import os
import shlex
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from harness.board.connection import BoardConnection
from harness.config.board import BoardConfig
from harness.sim.process import SimulatedBoard
from harness.sim.rootfs import STAND_IN_FOLDER


@pytest.fixture(scope="package", autouse=True)
def environments():
    if not (folder := os.environ.get("CONFORMANCE_ENVIRONMENTS")):
        pytest.skip("needs real software: run .ci/install-conformance, then `make conformance`")
    return Path(folder)


@pytest.fixture
def board_with(environments):
    """A simulated board whose Python is that of one of the environments."""
    with ExitStack() as cleanup:

        def start(name):
            simulator = SimulatedBoard("sim", BoardConfig(simulated=True))
            cleanup.callback(simulator.stop)
            words = [f"HARNESS_SYSROOT={simulator.root}", f"PYTHONPATH={STAND_IN_FOLDER}"]
            command = shlex.join(["env", *words, f"{environments}/{name}/bin/python"])
            python = simulator.root / "usr/local/share/pynq-venv/bin/python3"
            python.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            return simulator, cleanup.enter_context(
                closing(BoardConnection("sim", simulator.address))
            )

        yield start
