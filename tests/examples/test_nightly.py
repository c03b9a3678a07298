"""The systemd example's own commands, in a lab, with a stand-in for systemctl."""

import os
import shlex
import subprocess
import sys

import pytest

from tests.support.labs import user_environment
from tests.support.paths import ROOT

UNIT = (ROOT / "examples/nightly/harness-nightly.service").read_text().replace("\\\n", " ")
LAB = """
[boards.rack-1]
host = "rack-1.example"

[designs.finn]
kind = "finn"
model = "small.onnx"
package = "${FINN_OUT}/deploy"
"""


def values(key):
    return [line.partition("=")[2] for line in UNIT.splitlines() if line.startswith(f"{key}=")]


def run_night(lab, *, build_failed, pytest_script):
    """Yesterday's run is green. Each command of the unit runs as systemd would run it."""
    lab.write("results/yesterday/junit.xml", "green")
    (lab.path / "results/latest").symlink_to("yesterday")
    lab.write("bin/systemctl", f"#!/bin/sh\nexit {0 if build_failed else 1}\n").chmod(0o755)
    lab.write(".venv/bin/pytest", f"#!/bin/sh\n{pytest_script}\n").chmod(0o755)
    more = {"PATH": f"{lab.path}/bin:{os.environ['PATH']}", "FINN_OUT": "tonight"}
    for command in (*values("ExecStartPre"), *values("ExecStart")):
        words = shlex.split(command.replace("/srv/fpga", str(lab.path)))
        done = subprocess.run(
            words, cwd=lab.path, env=user_environment(more), capture_output=True, timeout=240
        )
    return done


def test_a_failed_build_does_not_keep_the_unit_from_starting():
    assert "bitstream-build.service" in values("Wants")
    assert values("Requires") == []


def test_after_a_failed_build_the_latest_run_is_red(lab):
    lab.write("boards.toml", f'dataset = "data.npz"\n{LAB}')
    script = f'exec {sys.executable} -m pytest -p no:labgrid "$@"'
    assert run_night(lab, build_failed=True, pytest_script=script).returncode == 4
    assert "${FINN_OUT}/deploy" in (lab.path / "results/latest/junit.xml").read_text()


@pytest.mark.parametrize("status", [0, 127])
def test_a_good_build_is_tested_and_yesterday_is_never_the_latest(lab, status):
    done = run_night(lab, build_failed=False, pytest_script=f'echo "$FINN_OUT"; exit {status}')
    assert (done.returncode, done.stdout) == (status, b"tonight\n")
    assert not (lab.path / "results/latest").exists()
