"""No value of a variable, and no password, is in anything that a run prints or stores."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.labs import Run, user_environment

PASSWORD, FOLDER, PIN = "tr0ub4dor&3", "Kept 7 apart", "93"

OWN_TEST = """
import os

def test_it(measurement):
    print("logging in with", os.environ["PDU_PASSWORD"])
    raise ValueError(os.environ["PDU_PASSWORD"])
"""


def everything(lab, run):
    files = (file for file in (lab.path / "results").rglob("*") if file.is_file())
    return run.text + "".join(file.read_text(errors="replace") for file in files)


def test_a_refused_run_keeps_no_secret(lab):
    run = lab.agreement(
        '--set=boards.sim.power_cycle={ command = "pdu admin:${PDU_PASSWORD}" }',
        "--set",
        "boards.sim.pasword=swordfish",
        env={"PDU_PASSWORD": PASSWORD},
    )
    assert (run.status, "There are 2 problems" in run.record["problem"]) == (4, True)
    shown = everything(lab, run)
    assert "tr0ub4dor" not in shown and "swordfish" not in shown


@pytest.mark.long
def test_a_red_run_on_two_boards_shows_the_names_and_its_rerun_works(lab):
    (lab.path / FOLDER).mkdir()
    for name in ("data.npz", "small.onnx"):
        (lab.path / name).rename(lab.path / FOLDER / name)
    lab.write("pdu.py", "import sys\nsys.exit(f'refused: {sys.argv[1:]}')\n")
    lab.write("suites/test_own.py", OWN_TEST)
    lab.add(
        '[boards.b]\nsimulated = true\npower = []\nfaults = ["flash-failure"]\n'
        f'power_cycle.command = ["{sys.executable}", "pdu.py", "${{PDU_PASSWORD}}", "${{PIN}}"]\n'
    )
    env = {"PDU_PASSWORD": PASSWORD, "OUT": str(lab.path / FOLDER), "PIN": PIN, "BRANCH": "fix/17"}
    run = lab.agreement(
        "suites/test_own.py",
        "--design=dma",
        "--set=designs.dma.model=${OUT}/small.onnx",
        "--set=designs.finn.model=${BRANCH}/small.onnx",
        '--set=boards.sim.faults=["stuck-output-bit"]',
        f"--dataset={env['OUT']}/data.npz",
        f"--label=login={PASSWORD}",
        "--series=fix/17",
        "--junitxml=results/pytest.xml",
        "--showlocals",
        board="sim,b",
        env=env,
    )
    shown = everything(lab, run)
    assert "tr0ub4dor" not in shown and FOLDER not in shown
    assert "refused: ['${PDU_PASSWORD}', '${PIN}']" in run.message("test_agreement[b/dma]")
    assert "ValueError: ${PDU_PASSWORD}" in run.message("test_it[sim/dma]")
    assert (run.record["labels"], run.record["series"]) == ({"login": "${PDU_PASSWORD}"}, "fix/17")
    assert "--set=designs.dma.model=${OUT}/small.onnx" in run.record["provenance"]["command"]

    path = f"{Path(sys.executable).parent}:{user_environment()['PATH']}"
    pasted = subprocess.run(
        run.result("dma")["rerun"],
        shell=True,
        cwd=lab.path,
        env=user_environment(env | {"PATH": path}),
        capture_output=True,
        text=True,
        timeout=240,
    )
    again = Run(pasted.returncode, pasted.stdout, (lab.path / "results/latest").resolve())
    assert (again.status, again.record["dataset"]["partial"]) == (1, True), pasted.stderr
    assert again.result("dma")["mismatches"]
