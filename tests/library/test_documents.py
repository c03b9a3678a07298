"""The library's page, its notebook and its types, as a user gets them."""

import re
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from nbclient import NotebookClient

from harness.history.frame import load_history
from tests.support import gtsrb
from tests.support.labs import user_environment
from tests.support.paths import ROOT

pytestmark = pytest.mark.long

EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)


@pytest.fixture
def new_lab(tmp_path, harness):
    assert harness("init", tmp_path / "lab").status == 0
    return tmp_path / "lab"


def python(folder, *arguments, env=None):
    command, env = [sys.executable, *arguments], user_environment(env)
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=600)


def test_the_examples_of_the_page(new_lab):
    gtsrb.write_zip(new_lab / "test.zip", gtsrb.official_images() | gtsrb.official_labels())
    done = python(new_lab, "-c", "\n".join(EXAMPLES))
    assert (done.returncode, done.stderr) == (0, "")
    passed, fps, mismatches = done.stdout.splitlines()[0].split()
    # The images are noise, so the accuracy misses the paper's.
    assert (passed, float(fps), mismatches) == ("False", pytest.approx(637, rel=0.02), "0")
    assert "below the limit of 900.0 fps" in done.stdout
    assert list(load_history(new_lab / "results")["settings"]) == ["", "100MHz", "150MHz"]


def test_the_notebook(new_lab):
    path = shutil.copy(ROOT / "examples/notebook/measure.ipynb", new_lab)
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=300).execute(cwd=new_lab, env=user_environment())
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    history = load_history(new_lab / "results")
    assert (list(history["settings"]), all(history["passed"])) == (["100MHz", "150MHz"], True)
    assert history["fps"][1] == pytest.approx(1.5 * history["fps"][0], rel=0.02)


def test_mypy_sees_the_types_in_the_wheel(tmp_path):
    built = python(ROOT, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path)
    assert built.returncode == 0, built.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    # mypy takes what is on PYTHONPATH as installed, and so only with its py.typed.
    script = [*EXAMPLES, "reveal_type((board, accelerator, result, result.fps))", "board.flush()"]
    (tmp_path / "script.py").write_text("\n".join(script))
    env = {"PYTHONPATH": str(tmp_path / "site")}
    said = python(tmp_path, "-m", "mypy", "--strict", "script.py", env=env).stdout
    assert "board.Board, harness.session.accelerator.Accelerator, " in said
    assert "measurement.Measurement, " in said and "float | None" in said
    assert '"Board" has no attribute "flush"' in said and "Found 1 error" in said
