"""What the tests of verdicts share: a lab whose accuracy they choose, and a run's outputs."""

import json
import re
from xml.etree import ElementTree

import numpy as np
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from tests.support.labs import SMALL_CLASSES

PYTEST_JUNIT = "pytest.xml"
SECOND_BOARD = "[boards.b]\nsimulated = true\npower = []\n"

# The first value of an image gives its true class, so that a test needs no run to know it.
REFERENCES = f"""
import numpy as np

def scores(classes):
    return 100 * np.eye({SMALL_CLASSES}, dtype=np.int16)[classes % {SMALL_CLASSES}]

def right(images):
    return scores(images[:, 0, 0, 0].astype(int))

def wrong(images):
    return scores(images[:, 0, 0, 0].astype(int) + 1)

def guessing(images):
    return scores(images[:, 1, 1, 1].astype(int))
"""


def write_labels(lab, mislabelled=()):
    """The reference `right` gets every image right but those that are mislabelled."""
    labels = lab.images[:, 0, 0, 0].astype(int)
    labels[list(mislabelled)] += 2
    np.savez(lab.path / "data.npz", images=lab.images, labels=labels % SMALL_CLASSES)


def add_design(lab, name, reference="right", limits=""):
    lab.write("ref.py", REFERENCES)
    lab.add(
        f'[designs.{name}]\nkind = "axi-dma"\ngolden = "ref.py:{reference}"\n'
        f"image_size = [12, 12]\ncycles_per_image = 50000\nlimits = {{ {limits} }}\n"
    )


def faults(*names, board="sim"):
    return f"--set=boards.{board}.faults={json.dumps(names)}"


def red_cases(junit):
    """The names of the cases that have a failure or an error."""
    cases = junit.iter("testcase")
    return {c.get("name") for c in cases if any(part.tag in ("failure", "error") for part in c)}


def pytests_own_junit(lab):
    return ElementTree.parse(lab.path / PYTEST_JUNIT).getroot()


def assert_no_traceback(run):
    assert "Traceback" not in run.output and "INTERNALERROR" not in run.output


def assert_one_verdict(lab, run, harness):
    """The exit status, the summary, run.json, junit.xml, metrics.txt and the history agree."""
    record = run.record
    status, outcomes = record["status"], [test["outcome"] for test in record["tests"]]
    has_passed = status == "passed"
    assert (run.status == 0) == has_passed
    assert re.findall(r"^([A-Z]+) in \d+ s", run.output, re.MULTILINE)[-1] == status.upper()
    assert ("failed" in outcomes) == (status == "failed")
    assert bool(red_cases(run.junit)) == (not has_passed)
    assert len(run.junit.findall(".//testcase/failure")) == outcomes.count("failed")

    families = text_string_to_metric_families((run.folder / "metrics.txt").read_text())
    metrics = {family.name: family.samples for family in families}
    assert [sample.value for sample in metrics["harness_run_passed"]] == [has_passed]
    listed = json.loads(harness("history", "--json", "--results-dir", lab.path / "results").out)
    history = {
        (row["board"], row["design"]): row["passed"]
        for row in listed["runs"]
        if row["run"] == record["id"]
    }
    assert history == {
        (sample.labels["board"], sample.labels["design"]): sample.value
        for sample in metrics.get("harness_passed", ())
    }
    red = {
        (t["board"], t["design"]) for t in record["tests"] if t["outcome"] in ("failed", "error")
    }
    for result in record["results"]:
        place = (result["board"], result["design"])
        assert history[place] == (place not in red)
