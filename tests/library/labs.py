"""Labs for the library's tests, whose designs need no network and so start quickly."""

import json
from xml.etree import ElementTree

from harness import Lab
from tests.support.labs import LabFolder
from tests.verdicts.labs import add_design, red_cases, write_labels

SIMULATED = 'dataset = "data.npz"\n[boards.sim]\nsimulated = true\npower = []\n'


def plain_lab(path):
    """Its designs `one` and `two` run at 2,000 fps, and give different answers."""
    folder = LabFolder(path)
    folder.write("boards.toml", SIMULATED)
    write_labels(folder)
    add_design(folder, "one")
    add_design(folder, "two", "guessing", "min_accuracy = 0")
    return folder


def open_lab(folder, settings=(), **keywords):
    return Lab(folder.path / "boards.toml", set=settings, **{"seconds": 0} | keywords)


def stored(folder):
    return json.loads((folder / "run.json").read_text())


def assert_stored_as(status, folder):
    """run.json, junit.xml, metrics.txt, the report and the log give the same verdict."""
    assert stored(folder)["status"] == status
    assert bool(red_cases(ElementTree.parse(folder / "junit.xml"))) == (status != "passed")
    metrics = (folder / "metrics.txt").read_text().splitlines()
    (line,) = (line for line in metrics if line.startswith("harness_run_passed"))
    assert float(line.split()[-1]) == (status == "passed")
    assert status.upper() in (folder / "report.html").read_text().upper()
    assert f"has ended: {status}." in (folder / "harness.log").read_text()
