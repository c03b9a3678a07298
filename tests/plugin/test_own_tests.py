"""Users' own tests on the fixtures, and what becomes of them in the reports."""

import pytest
import xmlschema

from tests.support.labs import LabFolder
from tests.support.paths import SAMPLES, needs_shared

pytestmark = pytest.mark.xdist_group("own")

OWN = r"""
import numpy as np
import pytest

def test_accelerator(accelerator, golden, dataset, design):
    images = dataset.pixels(design.preprocess)[:10, ::-1]
    assert np.array_equal(accelerator.infer(images), golden.infer(images))

def test_command(board):
    assert board.run("echo out; echo err >&2; exit 3") == (3, "out\n", "err\n")
    assert 13 < board.sensors()["12V"] < 15

def test_on_the_host(dataset):
    assert len(dataset) == 300

def test_measurement(measurement, golden):
    assert np.array_equal(measurement.classes, golden.classes)

def test_awkward_text(board):
    print("\x1b[31mred\x1b[0m \x00 \ufffe ]]> <b>")
    raise ValueError("[bold]\ud800</failure>")

@pytest.mark.xfail
def test_rig_trouble(board):
    board.run("sleep 5", timeout_s=0.2)

@pytest.fixture
def leaky():
    yield
    raise RuntimeError("in teardown")

def test_teardown(leaky):
    assert leaky is None
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    lab = LabFolder(tmp_path_factory.mktemp("lab"))
    lab.write("suites/test_own.py", OWN)
    lab.write(
        "conftest.py",
        "def pytest_collection_modifyitems(items):\n    items.sort(key=lambda item: item.name)",
    )
    # A path among the options moves pytest's root folder, and must not move the ids.
    return lab.pytest(
        "suites/",
        "--board",
        "sim",
        "--seconds",
        "0",
        "--dataset",
        lab.path / "data.npz",
        "--label",
        lab.path.parent.with_name("a=b").name,
    )


def test_outcomes(run):
    own = {test["id"]: test["outcome"] for test in run.record["tests"] if "test_own" in test["id"]}
    assert {
        name.removeprefix("suites/test_own.py::test_"): outcome for name, outcome in own.items()
    } == {
        "accelerator[sim/dma]": "passed",
        "accelerator[sim/finn]": "passed",
        "measurement[sim/dma]": "passed",
        "measurement[sim/finn]": "passed",
        "command[sim]": "passed",
        "on_the_host": "passed",
        "awkward_text[sim]": "failed",
        "rig_trouble[sim]": "error",
        "teardown": "error",
    }
    assert run.status == 1


def test_a_design_is_flashed_once_in_any_order_of_tests(run):
    assert run.output.count("flashing") == 4  # test_stability asks for a second flash of each


def test_a_limit_that_is_not_set_is_not_judged(run):
    assert run.outcomes["test_fps[sim/finn]"] == "skipped"
    assert (
        run.message("test_fps[sim/finn]") == "not judged: no min_fps is set in designs.finn.limits"
    )
    assert run.result("finn")["limits"]["min_fps"]["verdict"] == "not judged"


def test_one_pass_runs_each_image_once(run):
    assert sum(window["images"] for window in run.result("dma")["windows"]) == 300


def test_junit_has_them_as_text(run):
    assert [suite.get("name") for suite in run.junit] == [
        "host",
        "sim (simulated)",
        "sim/dma (simulated)",
        "sim/finn (simulated)",
    ]
    case = run.junit.find(".//testcase[@name='test_awkward_text[sim]']")
    assert case.find("failure").get("message") == r"ValueError: [bold]\ud800</failure>"
    assert case.find("system-out").text == "red \\x00 \\ufffe ]]> <b>\n"
    assert (
        "did not end within 0.2 s"
        in run.junit.find(".//testcase[@name='test_rig_trouble[sim]']/error").text
    )
    assert r"ValueError: [bold]\ud800</failure>" in run.output.partition("hardware in the loop")[2]


@needs_shared
def test_junit_is_valid(run):
    assert (
        list(xmlschema.XMLSchema(SAMPLES / "junit-10.xsd").iter_errors(run.folder / "junit.xml"))
        == []
    )
