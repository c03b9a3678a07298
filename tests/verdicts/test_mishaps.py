"""Interruptions, a full disk and damaged files lose no measurement, and show no traceback."""

import csv
import io
import os
import shutil
import signal

import pytest

from tests.support.labs import LabFolder
from tests.support.processes import wait_until
from tests.verdicts.labs import (
    REFERENCES,
    SECOND_BOARD,
    add_design,
    assert_no_traceback,
    faults,
)

AGREEMENT = ("suites/test_agreement.py", "--seconds=0")

# Only the diagnosis asks about other images once a table of results is there.
STALLING_REFERENCE = f"""{REFERENCES}
import os
import time
from pathlib import Path

known = {{image.tobytes() for image in np.load("data.npz")["images"]}}

def stalling(images):
    is_known = all(np.uint8(image).tobytes() in known for image in images)
    if not is_known and list(Path("results/latest").glob("*/*/images.csv")):
        Path(f"diagnosing-{{os.getpid()}}").touch()
        time.sleep(60)
    return right(images)
"""

FILE_IN_THE_TESTBENCHS_PLACE = """
from pathlib import Path

def pytest_runtest_setup(item):
    folder = Path("results/latest") / item.name.partition("[")[2].rstrip("]")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "testbench").touch()
"""

SECOND_CTRL_C = """
import os
import signal

import pytest

@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput"):
        os.killpg(0, signal.SIGINT)
    return (yield)
"""

MISHAPS = {
    "full": "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))",
    "unwritable": "shutil.rmtree('results'); open('results', 'w').close()",
    "deleted": "shutil.rmtree('results')",
}


@pytest.fixture(params=["sim", "sim,b"])
def boards(lab, request):
    lab.add(SECOND_BOARD)
    return request.param.split(",")


def on_faulty(boards):
    stuck = [faults("stuck-output-bit", board=board) for board in boards]
    return [*AGREEMENT, "--board", ",".join(boards), *stuck]


def boards_with_mismatches(run):
    return sorted(result["board"] for result in run.record["results"] if result["mismatches"])


@pytest.mark.long
def test_ctrl_c_during_the_diagnosis_keeps_the_result(lab, boards):
    add_design(lab, "net", "stalling")
    lab.write("ref.py", STALLING_REFERENCE)
    with lab.start(*on_faulty(boards), "--design=net") as started:
        wait_until(lambda: len(list(lab.path.glob("diagnosing-*"))) >= len(boards))
        os.killpg(started.process.pid, signal.SIGINT)
        run = lab.latest(started)
    assert boards_with_mismatches(run) == sorted(boards)
    assert run.status != 0 and run.record["status"] in ("interrupted", "failed")
    assert_no_traceback(run)


@pytest.mark.long
def test_an_error_during_the_diagnosis_keeps_the_result(lab, boards):
    lab.write("conftest.py", FILE_IN_THE_TESTBENCHS_PLACE)
    run = lab.pytest(*on_faulty(boards), "--design=dma")
    assert boards_with_mismatches(run) == sorted(boards)
    assert (run.status, run.record["status"]) == (1, "failed")
    assert_no_traceback(run)


@pytest.mark.long
def test_a_second_ctrl_c_while_the_run_ends(lab, boards):
    lab.write("conftest.py", SECOND_CTRL_C)
    slow = "--set=designs.dma.cycles_per_image=100000000"
    with lab.start(*AGREEMENT, "--board", ",".join(boards), "--design=dma", slow) as started:
        started.wait_for("(simulated): latency", times=len(boards))
        os.killpg(started.process.pid, signal.SIGINT)
        run = lab.latest(started)
    assert_no_traceback(run)
    assert (run.status != 0, run.record["status"]) == (True, "interrupted")


@pytest.mark.long
@pytest.mark.parametrize("mishap", MISHAPS)
def test_results_that_cannot_be_kept_are_red_and_explained(lab, mishap):
    lab.write(
        "suites/test_a.py",
        f"import resource, shutil\n\ndef test_it(measurement):\n    {MISHAPS[mishap]}\n",
    )
    # Under a limit on the size of files, Python would leave cut .pyc files behind.
    run = lab.pytest(
        "suites/test_a.py",
        *AGREEMENT,
        *("--board=sim", "--design=dma"),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert_no_traceback(run)
    assert run.status != 0
    assert "Fix:" in run.text and "PASSED in" not in run.text


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    lab = LabFolder(tmp_path_factory.mktemp("lab"))
    power = '--set=boards.sim.power=["onboard"]'
    return lab.pytest(*on_faulty(["sim"]), "--design=dma", "--seconds=1", power).folder


def with_cells(text, value):
    """In the first rows, one column after another gets this value."""
    header, *rows = csv.reader(text.splitlines())
    for number, row in enumerate(rows[: len(header)]):
        row[number % len(row)] = value
    csv.writer(damaged := io.StringIO()).writerows([header, *rows])
    return damaged.getvalue()


def damaged_forms(name, text):
    if name.endswith(".json"):
        forms = ["[1]", "null", '{"x": "y"}', '{"-999": 1}', '{"0": {}}']
    else:
        forms = [with_cells(text, value) for value in ("x", "", "nan", "inf", "1.5", "-9")]
    return [*forms, "", "\0" * 100, text[: len(text) // 2]]


@pytest.mark.xdist_group("damaged-run")
@pytest.mark.parametrize("name", ["images.csv", "power.csv", "latency.csv", "gallery.json"])
def test_a_report_is_built_around_a_damaged_file(stored, tmp_path, harness, name):
    folder = shutil.copytree(stored, tmp_path / "results" / stored.name)
    file = folder / "sim/dma" / name
    for damaged in damaged_forms(name, file.read_text()):
        file.write_text(damaged)
        (folder / "report.html").unlink(missing_ok=True)
        printed = harness("report", folder)  # it is in this process, so a traceback would raise
        is_built = printed.status == 0 and (folder / "report.html").exists()
        assert is_built or (name in printed.err and "Fix:" in printed.err)
